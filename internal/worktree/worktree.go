// Package worktree opens all that Cordon stores for one work tree: its records, snapshots and changesets.
package worktree

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/setup"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/internal/workspace"
)

// idLength is the number of hexadecimal digits in Info.ID.
const idLength = 8

// Tree is one work tree and its state.
type Tree struct {
	// StateDir is the state directory, which all work trees share.
	StateDir string
	// WorkingDir is the absolute directory that relative paths start from.
	WorkingDir string
	// LocateErr says why WorkingDir is in no work tree. If it is set, the fields below are not.
	LocateErr error

	Root      string
	Store     *store.Store
	Workspace *workspace.Workspace
	Objects   *changeset.ObjectStore
	// identity is that of the directory that was at Root when the tree was opened.
	identity fsutil.Identity
}

// Open returns the work tree that contains workingDir. Both paths are absolute, and workingDir has no symlinks.
func Open(stateDir, workingDir string) *Tree {
	root, err := workspace.Locate(workingDir)
	if err != nil {
		return &Tree{StateDir: stateDir, WorkingDir: workingDir, LocateErr: err}
	}
	return newTree(stateDir, workingDir, root, store.Open(stateDir, root, resultFiles{}))
}

func newTree(stateDir, workingDir, root string, runs *store.Store) *Tree {
	return &Tree{
		StateDir:   stateDir,
		WorkingDir: workingDir,
		Root:       root,
		Store:      runs,
		Workspace:  workspace.Open(root, runs.WorkspaceDir()),
		Objects:    changeset.Open(root, runs.WorkspaceDir()),
		identity:   fsutil.GetIdentity(root),
	}
}

// List returns every work tree that has state in stateDir.
func List(stateDir string) ([]*Tree, error) {
	stores, err := store.List(stateDir, resultFiles{})
	trees := make([]*Tree, len(stores))
	for index, runs := range stores {
		root := runs.Root()
		if runs.IsOrphaned() {
			root = getRemovedRoot(runs) // another directory may have the old path
		}
		trees[index] = newTree(stateDir, root, root, runs)
	}
	return trees, err
}

// Info describes a work tree that has had runs.
type Info struct {
	// ID stays the same when the work tree moves.
	ID string `json:"id"`
	// Path is where the work tree was last seen.
	Path string `json:"path"`
	// Removed is true if it is no longer at Path. Its runs can still be read, exported and discarded.
	Removed bool `json:"removed"`
}

// Describe returns the Info of each of trees, sorted by path. An ID is abbreviated unless that makes it ambiguous.
func Describe(trees []*Tree) []Info {
	infos := make([]Info, len(trees))
	for index, tree := range trees {
		id := tree.Store.ID()
		if prefix := id[:min(len(id), idLength)]; FindByID(trees, prefix) != nil {
			id = prefix
		}
		infos[index] = Info{ID: id, Path: tree.Store.Root(), Removed: tree.Store.IsOrphaned()}
	}
	slices.SortStableFunc(infos, func(a, b Info) int { return cmp.Compare(a.Path, b.Path) })
	return infos
}

// FindByID returns the only one of trees whose ID starts with id, or nil.
func FindByID(trees []*Tree, id string) *Tree {
	matches := slices.DeleteFunc(slices.Clone(trees), func(tree *Tree) bool {
		return !strings.HasPrefix(tree.Store.ID(), strings.ToLower(id))
	})
	if len(id) < idLength || len(matches) != 1 {
		return nil
	}
	return matches[0]
}

// GetSubdir returns WorkingDir relative to Root, or "" outside a work tree.
func (t *Tree) GetSubdir() string {
	subdir, _ := filepath.Rel(t.Root, t.WorkingDir)
	return subdir
}

// GetCacheDir returns the directory for what all work trees share and Cordon can create again.
func (t *Tree) GetCacheDir() string { return filepath.Join(t.StateDir, "cache") }

// GetImageDir returns the directory of the image cache.
func (t *Tree) GetImageDir() string { return filepath.Join(t.GetCacheDir(), "images") }

// GetSetupCache returns the work tree's cache of setup layers.
func (t *Tree) GetSetupCache() setup.Cache {
	return setup.Cache(filepath.Join(t.Store.WorkspaceDir(), "setups"))
}

// ListPrivateDirs returns the host directories that no snapshot or mount may expose.
func (t *Tree) ListPrivateDirs() []string {
	resolved, _ := filepath.EvalSymlinks(t.StateDir) // empty until the first run creates it
	return []string{cmp.Or(resolved, t.StateDir)}
}

// ResolvePath makes name absolute, starting from WorkingDir. An empty name stays empty.
func (t *Tree) ResolvePath(name string) string {
	switch {
	case name == "":
		return ""
	case filepath.IsAbs(name):
		return filepath.Clean(name)
	default:
		return filepath.Join(t.WorkingDir, name)
	}
}

// RelativizePath returns name relative to Root, and false if it is outside the work tree.
func (t *Tree) RelativizePath(name string) (string, bool) {
	return fsutil.RelativeWithin(t.ResolvePath(name), t.Root)
}

// GetLeaseName returns the name under which run id leases its snapshot.
func GetLeaseName(id int) string { return strconv.Itoa(id) }
