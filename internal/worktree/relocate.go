package worktree

import (
	"os"
	"path/filepath"
	"syscall"

	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/store"
)

// Relocate returns the work tree at its current path: t itself, unless it has moved since t was opened. If it cannot
// be found, found is false, and the returned tree has a root that does not exist. So nothing is ever written to
// another directory that has taken the old path.
func (t *Tree) Relocate() (current *Tree, found bool) {
	if !t.identity.IsKnown() || fsutil.GetIdentity(t.Root).Equal(t.identity) {
		return t, true
	}
	for _, candidate := range t.listMoveCandidates() {
		if fsutil.GetIdentity(candidate).Equal(t.identity) {
			return newTree(t.StateDir, candidate, candidate, store.Open(t.StateDir, candidate, resultFiles{})), true
		}
	}
	root := getRemovedRoot(t.Store)
	return newTree(t.StateDir, root, root, t.Store), false
}

// listMoveCandidates returns the directories to which the work tree is likely to have moved.
func (t *Tree) listMoveCandidates() []string {
	// A command that ran at the new path has recorded it.
	candidates := []string{t.Store.ReadCurrentRoot()}
	// The kernel's working directory follows a move. os.Getwd may answer from $PWD, which does not.
	workingDir, _ := syscall.Getwd()
	for dir := workingDir; len(dir) > 1; dir = filepath.Dir(dir) {
		candidates = append(candidates, dir)
	}
	siblings, _ := os.ReadDir(filepath.Dir(t.Root))
	for _, sibling := range siblings {
		if sibling.IsDir() {
			candidates = append(candidates, filepath.Join(filepath.Dir(t.Root), sibling.Name()))
		}
	}
	return candidates
}

// getRemovedRoot returns a path that never exists, as the root of a work tree that is gone.
func getRemovedRoot(runs *store.Store) string {
	return filepath.Join(runs.WorkspaceDir(), "removed-work-tree")
}
