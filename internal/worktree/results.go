package worktree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/git"
	"github.com/cordon/cordon/internal/report"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/sandbox/api"
)

// DescribeChanges sets the review state of run from its changeset, writes its patch, and lists its changes and
// commits in its result. It does not save the record.
func (t *Tree) DescribeChanges(ctx context.Context, run *store.Run) error {
	result := &run.Result
	result.Uncollected = run.HasUncollectedWork()
	if result.Review == api.ReviewNone || result.Review == api.ReviewPending {
		result.Review = api.ReviewNone
		if result.Uncollected || run.HasChanges() {
			result.Review = api.ReviewPending
		}
	}
	if result.Uncollected || !run.HasChanges() {
		result.Changes, result.Commits = nil, nil
		return nil
	}
	current, _ := t.Relocate()
	if err := git.RetryIfKilled(func() error { return current.writePatch(ctx, run) }); err != nil {
		result.Uncollected = true
		return fmt.Errorf("write the patch of run %d: %w", result.ID, err)
	}
	return nil
}

func (t *Tree) writePatch(ctx context.Context, run *store.Run) error {
	patch, err := os.OpenFile(run.Path(store.PatchFile), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	description, err := t.Objects.Describe(ctx, run.Changes, patch)
	err = errors.Join(err, patch.Close())
	if err != nil {
		return errors.Join(err, os.Remove(patch.Name()))
	}
	run.Result.Changes = description.Changes
	run.Result.Commits = description.Commits
	run.Result.Stashes = description.Stashes
	return nil
}

// SaveResult writes the result files of run and then its record, so that no run is finalized without them.
// A work tree that no longer exists gets no result files.
func (t *Tree) SaveResult(run *store.Run) error {
	store.FillLists(&run.Result)
	writeErr := t.writeResultFiles(run)
	if fsutil.IsDiskFull(writeErr) {
		run.Finalized = false // a later command tries again
	}
	return errors.Join(writeErr, run.Save())
}

func (t *Tree) writeResultFiles(run *store.Run) error {
	current, _ := t.Relocate()
	if _, err := os.Stat(current.Root); err != nil {
		return nil //nolint:nilerr // the work tree has been removed
	}
	resultDir := run.Request.ResultDir
	if relative, inside := fsutil.RelativeWithin(resultDir, t.Root); inside {
		resultDir = filepath.Join(current.Root, relative)
	}
	directory, err := report.OpenResultDir(current.Root, resultDir)
	if err != nil {
		return err
	}
	return errors.Join(directory.Write(&run.Result, run.Path(store.PatchFile)), directory.Close())
}

// resultFiles implements store.ResultFiles.
type resultFiles struct{}

func (resultFiles) ListRecent(root string) []store.RunKey {
	const limit = 5
	var keys []store.RunKey
	for _, header := range report.ReadRecentHeaders(root, limit) {
		if !header.Imported { // an imported run has the same start time in another store
			keys = append(keys, store.RunKey{ID: header.ID, Started: header.Started})
		}
	}
	return keys
}

func (resultFiles) Exist(root, resultDirectory string, id int) bool {
	return report.HasResultFiles(root, resultDirectory, id)
}
