package fsutil

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestContainmentComparesWholeComponents(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		path, dir string
		expected  bool
	}{
		{"/a", "/a", true},
		{"/a/b", "/a", true},
		{"/a/..b", "/a", true},
		{"/a", "/", true},
		{"/ab", "/a", false},
		{"/", "/a", false},
		{"/a", "", false},
	} {
		if actual := IsWithin(test.path, test.dir); actual != test.expected {
			t.Errorf("IsWithin(%q, %q) = %t", test.path, test.dir, actual)
		}
		relative, actual := RelativeWithin(test.path, test.dir)
		if actual != test.expected || actual && filepath.Join(test.dir, relative) != test.path {
			t.Errorf("RelativeWithin(%q, %q) = %q, %t", test.path, test.dir, relative, actual)
		}
	}
}

func TestAtomicWriteLeavesNoTemporaryFile(t *testing.T) {
	t.Parallel()
	for name, writeFile := range map[string]func(string, []byte) error{"atomic": WriteFileAtomic, "sync": WriteFileSync} {
		dir := t.TempDir()
		path := filepath.Join(dir, "file")
		requireNoError(t, writeFile(path, []byte("longer content")))
		requireNoError(t, writeFile(path, []byte("new")))
		requireNoError(t, os.Mkdir(filepath.Join(dir, "directory"), 0o700))
		if err := writeFile(filepath.Join(dir, "directory"), nil); err == nil {
			t.Errorf("%s: replacing a directory succeeded", name)
		}
		content, _ := os.ReadFile(path)
		entries, _ := os.ReadDir(dir)
		if string(content) != "new" || len(entries) != 2 {
			t.Errorf("%s: content %q, entries %v", name, content, entries)
		}
	}
}

func TestRemoveAllRemovesDirectoriesWithoutPermissions(t *testing.T) {
	t.Parallel()
	root := filepath.Join(t.TempDir(), "root")
	requireNoError(t, os.MkdirAll(root+"/a/b", 0o700))
	requireNoError(t, os.Chmod(root+"/a", 0))
	requireNoError(t, RemoveAll(root))
	if _, err := os.Lstat(root); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Lstat returned %v, expected ErrNotExist", err)
	}
}

func TestCounterNonZeroMatchesTheWholeKey(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "memory.events")
	requireNoError(t, os.WriteFile(path, []byte("oom_kill 2\noom 0\nmax 10"), 0o600))
	for key, expected := range map[string]bool{"oom_kill": true, "oom": false, "max": true, "missing": false} {
		if actual := CounterNonZero(path, key); actual != expected {
			t.Errorf("CounterNonZero(%q) = %t", key, actual)
		}
	}
}
