package snapshot

import (
	"errors"
	"slices"
	"sync/atomic"
	"testing"
)

func TestUnderReturnsOnlyDescendants(t *testing.T) {
	manifest := &Manifest{}
	for _, path := range []string{"a0", "a/b/c", "a.txt", "a", "a/b", "a-b/c"} {
		manifest.Entries = append(manifest.Entries, Entry{Path: path})
	}
	SortEntries(manifest.Entries)
	for dir, expected := range map[string][]string{"a": {"a/b", "a/b/c"}, "a/b": {"a/b/c"}, "a0": nil, "z": nil} {
		var paths []string
		for _, e := range manifest.ListDescendants(dir) {
			paths = append(paths, e.Path)
		}
		if !slices.Equal(paths, expected) {
			t.Errorf("descendants of %q = %q, expected %q", dir, paths, expected)
		}
	}
}

func TestWithinReturnsTheInnermostDirectory(t *testing.T) {
	for path, expected := range map[string]string{"a": "a", "a/b/c": "a/b", "a/bc": "a", "ab": ""} {
		if dir, found := FindEnclosingDir([]string{"a/b", "a"}, path); dir != expected || found != (expected != "") {
			t.Errorf("directory of %q = %q, %t, expected %q", path, dir, found, expected)
		}
	}
}

func TestEachVisitsEveryIndexOnceAndReturnsErrors(t *testing.T) {
	for _, count := range []int{0, 1, 8, 9, 100} {
		visits := make([]atomic.Int32, count)
		err := ForEachParallel(t.Context(), count, 8, func(i int) error {
			visits[i].Add(1)
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		for i := range visits {
			if n := visits[i].Load(); n != 1 {
				t.Errorf("index %d of %d was visited %d times, expected 1", i, count, n)
			}
		}
	}
	expected := errors.New("failure")
	if err := ForEachParallel(t.Context(), 100, 8, func(int) error { return expected }); !errors.Is(err, expected) {
		t.Errorf("error = %v, expected %v", err, expected)
	}
}
