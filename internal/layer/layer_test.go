package layer

import (
	"bytes"
	"encoding/gob"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// tree maps a path to a file's content, to dirMarker, or to symlinkPrefix and a target.
type tree map[string]string

const (
	dirMarker     = "<dir>"
	symlinkPrefix = "-> "
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeTree(t *testing.T, dir string, entries tree) {
	t.Helper()
	for name, content := range entries {
		path := filepath.Join(dir, name)
		requireNoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		switch target, isSymlink := strings.CutPrefix(content, symlinkPrefix); {
		case isSymlink:
			requireNoError(t, os.Symlink(target, path))
		case content == dirMarker:
			requireNoError(t, os.MkdirAll(path, 0o755))
		default:
			requireNoError(t, os.WriteFile(path, []byte(content), 0o644))
		}
	}
}

func readTree(t *testing.T, dir string) tree {
	t.Helper()
	entries := tree{}
	requireNoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == dir {
			return err
		}
		name := path[len(dir)+1:]
		switch entry.Type() {
		case fs.ModeDir:
			entries[name] = dirMarker
		case fs.ModeSymlink:
			target, err := os.Readlink(path)
			entries[name] = symlinkPrefix + target
			return err
		default:
			content, err := os.ReadFile(path)
			entries[name] = string(content)
			return err
		}
		return nil
	}))
	return entries
}

func assertTree(t *testing.T, dir string, expected tree) {
	t.Helper()
	if actual := readTree(t, dir); !maps.Equal(actual, expected) {
		t.Errorf("got %q, expected %q", actual, expected)
	}
}

// newUpper writes entries to a temporary directory and opens it.
func newUpper(t *testing.T, entries tree) (*Upper, string) {
	t.Helper()
	dir := t.TempDir()
	writeTree(t, dir, entries)
	upper, err := OpenUpper(dir)
	requireNoError(t, err)
	t.Cleanup(func() { _ = upper.Close() })
	return upper, dir
}

// listEntries returns "kind path" for each entry that reader visits when visit returns result.
func listEntries(t *testing.T, reader Reader, result error) (lines []string) {
	t.Helper()
	kindNames := [...]string{
		File: "file", Symlink: "symlink", Dir: "dir", OpaqueDir: "opaque", Deleted: "deleted", Special: "special",
	}
	requireNoError(t, reader.Walk(t.Context(), func(e Entry) error {
		lines = append(lines, kindNames[e.Kind]+" "+e.Path)
		return result
	}))
	return lines
}

func TestUpperWalk(t *testing.T) {
	upper, dir := newUpper(t, tree{"a/locked": "x", "a.txt": "x", "link": "-> a"})
	requireNoError(t, unix.Mkfifo(dir+"/pipe", 0o600))
	requireNoError(t, os.Chmod(dir+"/a", 0))
	for result, expected := range map[error][]string{
		nil:        {"dir a", "file a/locked", "file a.txt", "symlink link", "special pipe"},
		fs.SkipDir: {"dir a", "file a.txt", "symlink link", "special pipe"},
		fs.SkipAll: {"dir a"},
	} {
		if actual := listEntries(t, upper, result); !slices.Equal(actual, expected) {
			t.Errorf("visit returns %v: got %q, expected %q", result, actual, expected)
		}
	}
	requireNoError(t, os.Chmod(dir+"/a", 0o700))
}

func TestUpperOpensOnlyRegularFilesBeneathItsRoot(t *testing.T) {
	upper, dir := newUpper(t, tree{"dir/file": "x", "unreadable": "x", "to-dir": "-> dir", "to-file": "-> dir/file"})
	requireNoError(t, unix.Mkfifo(dir+"/pipe", 0o600))
	requireNoError(t, os.Chmod(dir+"/unreadable", 0))
	for name, expected := range map[string]error{
		"dir/file":        nil,
		"unreadable":      nil,
		"missing":         fs.ErrNotExist,
		"dir":             fs.ErrInvalid,
		"pipe":            fs.ErrInvalid,
		"to-file":         fs.ErrInvalid,
		"to-dir/file":     unix.ENOTDIR,
		"dir/../dir/file": fs.ErrInvalid,
		dir + "/dir/file": fs.ErrInvalid,
	} {
		file, err := upper.Open(t.Context(), name)
		if !errors.Is(err, expected) {
			t.Errorf("%s: got %v, expected %v", name, err, expected)
		}
		if err == nil {
			_ = file.Close()
		}
	}
}

func TestBaselineDiff(t *testing.T) {
	for _, test := range []struct {
		name     string
		remove   []string
		write    tree
		expected []string
	}{
		{name: "unchanged"},
		{"same size", nil, tree{"a/b/c": "2"}, []string{"dir a", "dir a/b", "file a/b/c"}},
		{"file deleted", []string{"a/b/c"}, nil, []string{"dir a", "dir a/b", "deleted a/b/c"}},
		{"tree deleted", []string{"a"}, nil, []string{"deleted a"}},
		{"directory replaced by a file", []string{"a"}, tree{"a": "x"}, []string{"file a"}},
		{"file replaced by a directory", []string{"f"}, tree{"f/g": "x"}, []string{"opaque f", "file f/g"}},
		{"depth-first order", nil, tree{"a.txt": "x", "a/z": "x"}, []string{"dir a", "file a/z", "file a.txt"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			initial := tree{"a/b/c": "1", "f": "1"}
			upper, dir := newUpper(t, initial)
			var encoded bytes.Buffer
			requireNoError(t, WriteBaseline(t.Context(), upper, &encoded))
			for _, name := range test.remove {
				requireNoError(t, os.RemoveAll(filepath.Join(dir, name)))
			}
			writeTree(t, dir, test.write)
			diff, err := OpenBaselineDiff(upper, &encoded)
			requireNoError(t, err)
			if actual := listEntries(t, diff, nil); !slices.Equal(actual, test.expected) {
				t.Errorf("got %q, expected %q", actual, test.expected)
			}

			// Applying the update to a copy of the initial tree reproduces dir.
			remove, add, _, err := diff.baseline.ComputeUpdate(t.Context(), upper)
			requireNoError(t, err)
			replica := t.TempDir()
			writeTree(t, replica, initial)
			archive := Pack(t.Context(), add, IncludeAll)
			defer archive.Close()
			requireNoError(t, Unpack(replica, remove, archive, nil))
			assertTree(t, replica, readTree(t, dir))
		})
	}
}

func TestBaselineDecodesStoredFieldNames(t *testing.T) {
	type storedEntry struct {
		Stamp struct {
			Inode   uint64
			Changed int64
		}
		IsFolder bool
	}
	stored := storedEntry{IsFolder: true}
	stored.Stamp.Inode, stored.Stamp.Changed = 1, 2
	var encoded bytes.Buffer
	requireNoError(t, gob.NewEncoder(&encoded).Encode(map[string]storedEntry{"a": stored}))
	diff, err := OpenBaselineDiff(nil, &encoded)
	requireNoError(t, err)
	if expected := (baselineEntry{statInfo{1, 2}, true}); diff.baseline["a"] != expected {
		t.Errorf("got %+v, expected %+v", diff.baseline["a"], expected)
	}
}
