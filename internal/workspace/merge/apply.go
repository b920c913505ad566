package merge

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/git"
	"github.com/cordon/cordon/sandbox/api"
)

// runTransaction plans and applies the merge while holding index.lock. Removing the journal commits it.
// lock is the exclusive merge lock.
func (s *session) runTransaction(ctx context.Context, lock *os.File) (err error) {
	t := &transaction{dir: getJournalDir(s.request.StateDir), tree: s.tree, host: s.host, lock: lock}
	if err := os.Mkdir(t.dir, 0o700); err != nil {
		return fmt.Errorf("create journal directory: %w", err)
	}
	defer func() { err = errors.Join(err, t.close(context.WithoutCancel(ctx))) }()
	if err := s.host.lockIndex(); err != nil {
		return err
	}
	t.holdsIndexLock = true
	if err := s.computePlan(ctx); err != nil {
		return err
	}
	if s.outcome.Plan.IsEmpty() {
		return nil
	}
	if err := s.warnAboutRemovals(ctx); err != nil {
		return err
	}
	j, err := s.prepareJournal(ctx, t.dir)
	if err != nil {
		return s.translateApplyError(err)
	}
	if err := s.applyJournal(j, t); err != nil {
		return s.translateApplyError(err)
	}
	if err := t.removeJournal(); err != nil {
		return s.translateApplyError(err)
	}
	s.removeEmptyDirectories(j)
	return nil
}

// translateApplyError converts err to a user-facing error where the user can correct its cause.
func (s *session) translateApplyError(err error) error {
	if _, ok := errors.AsType[*api.Error](err); ok {
		return err
	}
	gitError, isGitError := errors.AsType[*git.Error](err)
	switch {
	case isGitError && (gitError.Args[0] == "update-ref" || gitError.Args[0] == "symbolic-ref"):
		return newConflictError("git could not move the branch: "+gitError.Stderr,
			"Merge again when no other git command is running.")
	case errors.Is(err, fs.ErrPermission):
		return api.NewError(api.ReasonMergeConflict, "nothing was merged: "+err.Error(),
			fmt.Sprintf("Make that directory writable and merge again, or use `%s`.", s.formatBranchCommand()))
	}
	return fmt.Errorf("nothing was merged: %w", err)
}

// prepareJournal performs every step that is slow or needs disk space, and then writes the journal to journalDir.
func (s *session) prepareJournal(ctx context.Context, journalDir string) (j *journal, err error) {
	plan := s.outcome.Plan
	j = &journal{History: changeset.Changes{Base: plan.Base, Head: plan.Head, Refs: plan.Refs, Stashes: plan.Stashes}}
	if s.host != nil {
		j.ReplacesIndex, err = s.prepareIndex(ctx, journalDir)
		if err != nil {
			return nil, err
		}
		if err := s.host.fetchObjects(ctx, plan); err != nil {
			return nil, err
		}
	}
	if err := s.stageFiles(j); err != nil {
		return nil, err
	}
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	return j, writeJournal(journalDir, j)
}

// applyJournal modifies the stash list, the work tree, the index, the branches and HEAD, in that order.
// Stashes are first because they may contain the only copy of a file that is removed next.
func (s *session) applyJournal(j *journal, t *transaction) error {
	if err := s.host.pushStashes(t.lock, j.History.Stashes); err != nil {
		return err
	}
	if err := s.applyFileSteps(j); err != nil {
		return err
	}
	if j.ReplacesIndex {
		if err := copyIndex(filepath.Join(t.dir, newIndexName), s.host.getIndexPath()); err != nil {
			return err
		}
	}
	reflogMessage := s.formatCommand("merge")
	if err := s.host.updateRefs(t.lock, j.History.Refs, reflogMessage); err != nil {
		return err
	}
	return s.host.switchHead(t.lock, j.History.Base, j.History.Head, reflogMessage)
}

func (s *session) applyFileSteps(j *journal) error {
	pendingDirs := j.Directories
	modifiedDirs := map[string]bool{}
	for i, step := range j.Steps {
		name := string(step.Path)
		modifiedDirs[filepath.Join(s.request.Root, path.Dir(name))] = true
		// Directories are created after all removals, because one may replace a removed file.
		if step.NewFile != nil {
			for _, dir := range pendingDirs {
				if err := s.tree.root.Mkdir(string(dir), s.request.Changes.GetDirectoryMode(dir)); err != nil {
					return err
				}
			}
			pendingDirs = nil
		}
		if err := s.moveToBackup(name, getBackupPath(i)); err != nil {
			return err
		}
		if step.NewFile != nil {
			if err := s.tree.root.Rename(getStagingPath(i), name); err != nil {
				return err
			}
		}
	}
	return changeset.SyncFiles(slices.DeleteFunc(slices.Collect(maps.Keys(modifiedDirs)), func(dir string) bool {
		info, err := os.Lstat(dir)
		return err != nil || !info.IsDir()
	}))
}

// moveToBackup renames name, if it exists, to backupPath. It fails if name has changed since planning.
// The comparison follows the rename, so that an edit cannot fall between the two.
func (s *session) moveToBackup(name, backupPath string) error {
	changedError := newConflictError("a file changed during the merge:"+formatList([]string{name}), "Merge again.")
	expected := s.tree.statCache[name]
	_, err := s.tree.root.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) && expected == nil {
		return nil
	}
	if err != nil || expected == nil {
		return changedError
	}
	if err := s.tree.root.Rename(name, backupPath); err != nil {
		return err
	}
	actual, err := s.tree.root.Lstat(backupPath)
	if err != nil {
		return err
	}
	if actual.IsDir() && expected.IsDir() {
		file, err := s.tree.findFile(backupPath, func(string) bool { return false })
		if file == "" {
			return err
		}
		return changedError
	}
	if newStatInfo(actual) != newStatInfo(expected) {
		return changedError
	}
	return nil
}

// removeEmptyDirectories removes each directory whose last file j removed, except the working directory, as git does.
func (s *session) removeEmptyDirectories(j *journal) {
	workingDir, _ := os.Stat(".")
	for _, step := range j.Steps {
		if step.NewFile != nil {
			return // removals come first
		}
		for _, dir := range slices.Backward(listParents(string(step.Path))) {
			info, err := s.tree.root.Lstat(dir)
			if err != nil {
				continue
			}
			if !os.SameFile(info, s.tree.statCache[dir]) || os.SameFile(info, workingDir) {
				break
			}
			if err := s.tree.root.Remove(dir); err != nil {
				break
			}
		}
	}
}
