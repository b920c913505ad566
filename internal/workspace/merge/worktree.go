package merge

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/textutil"
)

// workTree reads the user's files without following symlinks.
type workTree struct {
	root *os.Root
	// statCache has the first lstat result for each path, or nil for an absent path.
	// Applying a plan compares against it to detect concurrent edits.
	statCache map[string]fs.FileInfo
}

func openWorkTree(dir string) (*workTree, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("open work tree: %w", err)
	}
	return &workTree{root: root, statCache: map[string]fs.FileInfo{}}, nil
}

// exists reports whether name exists now, bypassing statCache.
func (t *workTree) exists(name string) bool {
	_, err := t.root.Lstat(name)
	return err == nil
}

// statCached returns nil if name is absent or one of its parents is not a directory.
func (t *workTree) statCached(name string) (fs.FileInfo, error) {
	if info, ok := t.statCache[name]; ok {
		return info, nil
	}
	if dir := path.Dir(name); dir != "." {
		parent, err := t.statCached(dir)
		if parent == nil || !parent.IsDir() {
			return nil, err
		}
	}
	info, err := t.root.Lstat(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	t.statCache[name] = info
	return info, nil
}

func isRegularOrSymlink(info fs.FileInfo) bool {
	return info.Mode().IsRegular() || info.Mode().Type() == fs.ModeSymlink
}

// readEntry returns the mode and blob ID at file.Path, or the zero entry for a directory or special file.
// Content that matches neither file.Old nor file.New is copied to m's store.
func (t *workTree) readEntry(m *merger, file changeset.File) (changeset.TreeEntry, error) {
	name := string(file.Path)
	info, err := t.statCached(name)
	if info == nil || !isRegularOrSymlink(info) {
		return changeset.TreeEntry{}, err
	}
	entry := changeset.TreeEntry{Mode: changeset.Regular}
	if !info.Mode().IsRegular() {
		entry.Mode = changeset.Symlink
	} else if info.Mode()&0o100 != 0 {
		entry.Mode = changeset.Executable
	}
	entry.ID, err = t.hashContent(name, info, m.format.HashBlob)
	if err != nil || entry.ID == file.Old.ID || entry.ID == file.New.ID {
		return entry, err
	}
	entry.ID, err = t.hashContent(name, info, m.store.WriteBlob)
	return entry, err
}

// hashContent passes the content or symlink target of name to hashBlob.
func (t *workTree) hashContent(
	name string, info fs.FileInfo, hashBlob func(io.Reader, int64) (changeset.ID, error),
) (changeset.ID, error) {
	if !info.Mode().IsRegular() {
		target, err := t.root.Readlink(name)
		if err != nil {
			return "", err
		}
		return hashBlob(strings.NewReader(target), int64(len(target)))
	}
	file, err := t.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer file.Close()
	id, err := hashBlob(file, info.Size())
	if err != nil {
		return "", fmt.Errorf("hash %s: %w", textutil.EscapeLine(name), err)
	}
	return id, nil
}

// findBlockingPath returns a path that prevents writing a file at name and for which isRemoved is false, or "".
func (t *workTree) findBlockingPath(name string, isRemoved func(string) bool) (string, error) {
	for _, dir := range listParents(name) {
		info, err := t.statCached(dir)
		if err != nil || (info != nil && !info.IsDir() && !isRemoved(dir)) {
			return dir, err
		}
	}
	info, err := t.statCached(name)
	switch {
	case info == nil || isRegularOrSymlink(info):
		return "", err
	case info.IsDir():
		return t.findFile(name, isRemoved)
	default:
		return name, nil
	}
}

// findFile returns a non-directory under dir for which isExcluded is false, or "".
func (t *workTree) findFile(dir string, isExcluded func(string) bool) (string, error) {
	file, err := t.root.Open(dir)
	if err != nil {
		return "", err
	}
	entries, err := file.ReadDir(-1)
	if err := errors.Join(err, file.Close()); err != nil {
		return "", err
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		if entry.IsDir() {
			found, err := t.findFile(name, isExcluded)
			if found != "" || err != nil {
				return found, err
			}
		} else if !isExcluded(name) {
			return name, nil
		}
	}
	return "", nil
}

// listParents returns the ancestor directories of name, outermost first.
func listParents(name string) (dirs []string) {
	for dir := path.Dir(name); dir != "." && dir != "/"; dir = path.Dir(dir) {
		dirs = append(dirs, dir)
	}
	slices.Reverse(dirs)
	return dirs
}
