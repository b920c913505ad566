package snapshot

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const testRules = "rules"

// fileMap maps the relative path of each file in a tree to its content.
type fileMap map[string]string

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newTestPool(t *testing.T) Pool {
	t.Helper()
	pool := Pool{Root: t.TempDir(), Dir: t.TempDir()}
	lock, err := pool.Lock(t.Context())
	requireNoError(t, err)
	t.Cleanup(func() { _ = lock.Close() })
	return pool
}

// listEntries returns the sorted entries under root.
func listEntries(t *testing.T, root string) []Entry {
	t.Helper()
	var entries []Entry
	requireNoError(t, filepath.WalkDir(root, func(path string, child fs.DirEntry, err error) error {
		if err != nil || path == root {
			return err
		}
		entry := Entry{StatInfo: Lstat(path)}
		if child.IsDir() {
			entry = NewWatch(path)
		}
		entry.Path = strings.TrimPrefix(path, root+"/")
		entries = append(entries, entry)
		return nil
	}))
	SortEntries(entries)
	return entries
}

func readTree(t *testing.T, root string) fileMap {
	t.Helper()
	files := fileMap{}
	for _, e := range listEntries(t, root) {
		if e.IsFile() {
			data, err := os.ReadFile(filepath.Join(root, e.Path))
			requireNoError(t, err)
			files[e.Path] = string(data)
		}
	}
	return files
}

func assertTree(t *testing.T, slot *Slot, expected fileMap) {
	t.Helper()
	if actual := readTree(t, slot.TreeDir()); !maps.Equal(actual, expected) {
		t.Errorf("snapshot = %v, expected %v", actual, expected)
	}
}

// updateTo makes the work tree hold exactly files, without touching unchanged ones, and takes a snapshot.
func updateTo(t *testing.T, pool Pool, files fileMap) *Slot {
	t.Helper()
	existing := readTree(t, pool.Root)
	for name := range existing {
		if _, isKept := files[name]; !isKept {
			requireNoError(t, os.Remove(filepath.Join(pool.Root, name)))
		}
	}
	for name, content := range files {
		if path := filepath.Join(pool.Root, name); existing[name] != content {
			requireNoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
			requireNoError(t, os.WriteFile(path, []byte(content), 0o644))
		}
	}
	latest, err := pool.OpenLatest(testRules)
	requireNoError(t, err)
	desired := &Manifest{RulesDigest: testRules, Entries: listEntries(t, pool.Root), Watches: []Entry{NewWatch(pool.Root)}}
	slot, err := pool.Update(t.Context(), latest, desired, nil, nil)
	requireNoError(t, err)
	assertTree(t, slot, files)
	return slot
}

func TestUpdateReusesASlotUnlessItIsLeased(t *testing.T) {
	pool := newTestPool(t)
	first := updateTo(t, pool, fileMap{"a": "1", "b": "1"})
	if same := updateTo(t, pool, fileMap{"a": "1", "b": "1"}); same.Manifest.ID != first.Manifest.ID {
		t.Error("an unchanged work tree got a new snapshot ID")
	}
	leasedFiles := fileMap{"a": "2", "b/c": "1"}
	second := updateTo(t, pool, leasedFiles)
	if second.Name != first.Name || second.Manifest.ID == first.Manifest.ID {
		t.Error("a changed work tree did not get a new ID in the idle slot")
	}
	_, err := pool.AcquireLease("run/1", second, []byte("data\n"))
	requireNoError(t, err)
	updateTo(t, pool, fileMap{"a": "3"})
	_, err = pool.GC(nil, nil)
	requireNoError(t, err)

	lease, err := pool.LoadLease("run/1")
	requireNoError(t, err)
	assertTree(t, lease.Slot, leasedFiles)
	if string(lease.OwnerData) != "data\n" {
		t.Errorf("owner data = %q, expected %q", lease.OwnerData, "data\n")
	}
	requireNoError(t, lease.Release(false))
	if _, err := pool.LoadLease("run/1"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("reading a released lease returned %v, expected fs.ErrNotExist", err)
	}
}

func TestRestoreRebuildsOnlyRetainedSnapshots(t *testing.T) {
	for _, tc := range []struct {
		name                       string
		retain, keptByGC, restores bool
	}{
		{"retained", true, true, true},
		{"not retained", false, true, false},
		{"garbage-collected", true, false, false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			pool := newTestPool(t)
			files := fileMap{"edited": "1", "deleted": "1", "dir/edited-later": "1", "same": "1"}
			lease, err := pool.AcquireLease("run", updateTo(t, pool, files), nil)
			requireNoError(t, err)
			id := lease.Manifest.ID
			requireNoError(t, lease.Release(tc.retain))
			if tc.retain {
				requireNoError(t, os.Chtimes(pool.joinPath(retainedDir, id), time.Time{}, time.Now().Add(-time.Hour)))
			}
			updateTo(t, pool, fileMap{"edited": "2", "dir/edited-later": "1", "same": "1"})
			updateTo(t, pool, fileMap{"edited": "3", "dir/edited-later": "3", "same": "1"})
			var retainedIDs []string
			if tc.keptByGC {
				retainedIDs = []string{id}
			}
			_, err = pool.GC(retainedIDs, nil)
			requireNoError(t, err)

			slot, err := pool.Restore(t.Context(), id, nil)
			if tc.restores {
				requireNoError(t, err)
				assertTree(t, slot, files)
			} else if !errors.Is(err, ErrNotRetained) || len(pool.listNames(blobsDir)) > 0 {
				t.Errorf("error = %v with blobs %q, expected ErrNotRetained and no blobs", err, pool.listNames(blobsDir))
			}
		})
	}
}

func TestUpdateRepairsASlotAfterACrash(t *testing.T) {
	for name, simulateCrash := range map[string]func(*Slot) error{
		"interrupted update": func(s *Slot) error { return os.WriteFile(s.journalPath(), []byte("a\x00"), 0o600) },
		"corrupt manifest":   func(s *Slot) error { return os.WriteFile(s.manifestPath(), nil, 0o600) },
		"power failure": func(s *Slot) error {
			s.Manifest.bootID = "earlier"
			return s.Save()
		},
	} {
		t.Run(name, func(t *testing.T) {
			pool := newTestPool(t)
			files := fileMap{"a": "1", "b": "1"}
			slot := updateTo(t, pool, files)
			requireNoError(t, os.Truncate(slot.TreeDir()+"/a", 0))
			requireNoError(t, simulateCrash(slot))
			updateTo(t, pool, files)
		})
	}
}

func TestCheckClassifiesChanges(t *testing.T) {
	for _, tc := range []struct {
		name, writtenPath string
		needsRescan       bool
		editedCount       int
	}{
		{"no change", "", false, 0},
		{"edit of the same size", "dir/a", false, 1},
		{"edit of ignore rules", ".gitignore", true, 0},
		{"new file in the root", "new", true, 0},
		{"new file in a directory", "dir/new", true, 0},
	} {
		t.Run(tc.name, func(t *testing.T) {
			pool := newTestPool(t)
			slot := updateTo(t, pool, fileMap{".gitignore": "1", "dir/a": "1"})
			if tc.writtenPath != "" {
				requireNoError(t, os.WriteFile(filepath.Join(pool.Root, tc.writtenPath), []byte("2"), 0o644))
			}
			delta, err := slot.Manifest.Check(t.Context(), pool.Root)
			requireNoError(t, err)
			if delta.GitDirChanged || delta.NeedsRescan != tc.needsRescan || len(delta.Edited) != tc.editedCount {
				t.Errorf("delta = %+v, expected %+v", delta, tc)
			}
		})
	}
}
