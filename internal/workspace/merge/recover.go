package merge

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/git"
)

// Recover rolls back an interrupted merge into root, or waits for one that is in progress.
func Recover(ctx context.Context, root, stateDir string) error {
	if !hasJournalDir(stateDir) {
		return nil
	}
	lock, err := lockAndRecover(ctx, root, stateDir)
	if err != nil {
		return err
	}
	return lock.Close()
}

// lockAndRecover takes the merge lock exclusively and rolls back an interrupted merge, if there is one.
func lockAndRecover(ctx context.Context, root, stateDir string) (*os.File, error) {
	lock, err := lockMerges(stateDir, fsutil.Exclusive)
	if err != nil || !hasJournalDir(stateDir) {
		return lock, err
	}
	tree, err := openWorkTree(root)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	defer tree.root.Close()
	t := &transaction{dir: getJournalDir(stateDir), tree: tree, host: findCheckout(root), lock: lock}
	if err := t.close(ctx); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

// transaction is the on-disk state of a merge by this process or by a crashed one. Its methods are idempotent.
type transaction struct {
	dir  string // the journal directory
	tree *workTree
	host *checkout
	lock *os.File
	// holdsIndexLock reports that this process created index.lock, so the user cannot have committed meanwhile.
	holdsIndexLock bool
}

// close rolls back the journal if it still exists, and then removes the temporary files and index.lock.
func (t *transaction) close(ctx context.Context) error {
	if err := t.rollBack(ctx); err != nil {
		return fmt.Errorf("an unfinished merge could not be undone yet, and the files that it replaced are in %s: %w",
			stagingDir, err)
	}
	if err := errors.Join(t.tree.root.RemoveAll(stagingDir), t.host.unlockIndex(t.holdsIndexLock)); err != nil {
		return fmt.Errorf("clean up after merge: %w", err)
	}
	return os.RemoveAll(t.dir)
}

// removeJournal makes the current state final. The removal must be durable before the backups are deleted.
func (t *transaction) removeJournal() error {
	if err := os.Remove(filepath.Join(t.dir, journalName)); err != nil {
		return err
	}
	_ = fsutil.Sync(t.dir) // without the journal, a failure can no longer be rolled back
	return nil
}

func (t *transaction) rollBack(ctx context.Context) error {
	j, err := readJournal(t.dir)
	if err != nil || j == nil {
		return err
	}
	if t.host != nil && !j.History.IsEmpty() {
		if err := t.host.loadRefs(ctx); err != nil {
			return err
		}
		mustKeep, err := t.hasDescendantCommits(ctx, &j.History)
		if err != nil {
			return err
		}
		if mustKeep {
			return t.removeJournal()
		}
	}
	// If the backups were deleted, as by `git clean -x`, the merged files and stashes are the only copies.
	hasBackups := len(j.Steps) == 0 || t.tree.exists(stagingDir)
	// Files are restored first, because that frees disk space for the remaining steps.
	if hasBackups {
		if err := t.restoreFiles(j); err != nil {
			return fmt.Errorf("restore files: %w", err)
		}
	}
	if t.host == nil {
		return t.removeJournal()
	}
	if err := errors.Join(t.restoreIndex(j), t.restoreRefs(&j.History)); err != nil {
		return err
	}
	if hasBackups {
		if err := t.host.dropStashes(ctx, t.lock, j.History.Stashes); err != nil {
			return err
		}
	}
	return t.removeJournal()
}

// hasDescendantCommits reports whether the user has committed on a branch that the interrupted merge of plan moved.
func (t *transaction) hasDescendantCommits(ctx context.Context, plan *changeset.Changes) (bool, error) {
	if t.holdsIndexLock {
		return false, nil
	}
	for _, ref := range plan.ListTips() {
		current := t.host.resolveRef(ref.Name)
		if current == ref.Old || current == ref.New {
			continue
		}
		isDescendant, err := isAncestor(ctx, t.host.repo, ref.New, current)
		if git.ExitedWith(err, gitExitFatal) {
			continue // ref.New was unreachable and has been pruned
		}
		if isDescendant || err != nil {
			return isDescendant, err
		}
	}
	return false, nil
}

// restoreRefs reverts each ref, and HEAD, that still has the value from plan.
func (t *transaction) restoreRefs(plan *changeset.Changes) error {
	const reflogMessage = "cordon merge: undone"
	// HEAD is restored first, so that it does not point to a branch that is deleted next.
	if t.host.head == plan.Head {
		if err := t.host.switchHead(t.lock, plan.Head, plan.Base, reflogMessage); err != nil {
			return err
		}
	}
	var reversed []changeset.Ref
	for _, ref := range plan.Refs {
		if t.host.resolveRef(ref.Name) == ref.New {
			reversed = append(reversed, changeset.Ref{Name: ref.Name, Old: ref.New, New: ref.Old})
		}
	}
	return t.host.updateRefs(t.lock, reversed, reflogMessage)
}

// restoreIndex reverts the index, unless the user has rewritten it since the merge.
func (t *transaction) restoreIndex(j *journal) error {
	if !j.ReplacesIndex {
		return nil
	}
	indexPath := t.host.getIndexPath()
	current, _ := os.ReadFile(indexPath)
	installed, err := os.ReadFile(filepath.Join(t.dir, newIndexName))
	if err != nil || !bytes.Equal(current, installed) {
		return errors.Join(err, os.RemoveAll(indexPath+indexTempSuffix))
	}
	return copyIndex(filepath.Join(t.dir, oldIndexName), indexPath)
}

// restoreFiles removes the installed files that the user has not modified, and moves the backups back.
func (t *transaction) restoreFiles(j *journal) error {
	for i, step := range j.Steps {
		info, err := t.tree.root.Lstat(string(step.Path))
		if err != nil || step.NewFile == nil || newStatInfo(info) != *step.NewFile || t.tree.exists(getStagingPath(i)) {
			continue
		}
		if err := t.tree.root.Remove(string(step.Path)); err != nil {
			return err
		}
	}
	for _, dir := range slices.Backward(j.Directories) {
		info, err := t.tree.root.Lstat(string(dir))
		if err == nil && info.IsDir() {
			_ = t.tree.root.Remove(string(dir)) // fails if the user has added a file to it
		}
	}
	for i, step := range slices.Backward(j.Steps) {
		if err := t.restoreBackup(getBackupPath(i), string(step.Path)); err != nil {
			return err
		}
	}
	return nil
}

// restoreBackup renames backupPath, if it exists, to name. It adds a suffix if the user has since created name.
func (t *transaction) restoreBackup(backupPath, name string) error {
	const suffix = ".before-merge"
	if !t.tree.exists(backupPath) {
		return nil
	}
	if err := t.tree.root.MkdirAll(path.Dir(name), 0o777); err != nil {
		name = path.Base(name) + suffix
	}
	for t.tree.exists(name) {
		name += suffix
	}
	return t.tree.root.Rename(backupPath, name)
}
