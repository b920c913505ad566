package review

import (
	"context"
	"errors"
	"fmt"

	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/internal/worktree"
	"github.com/cordon/cordon/sandbox/api"
)

// Finalizer removes the sandboxes of a locked run and writes its result.
type Finalizer interface {
	Finalize(ctx context.Context, run *store.Run) error
}

// Discard drops the changes of the run that summary describes, collected or not. If its record is damaged, the
// run is deleted.
func (r *Reviewer) Discard(ctx context.Context, summary api.RunSummary, finalizer Finalizer) (*api.Result, error) {
	run, err := r.Tree.Store.Acquire(summary.ID, store.ChooseLockMode(summary))
	switch {
	case errors.Is(err, store.ErrDamaged):
		result := newUnreadableResult(summary, err)
		result.Review = api.ReviewDiscarded
		return result, r.deleteDamagedRun(ctx, summary.ID)
	case errors.Is(err, fsutil.ErrLocked):
		return nil, NewNotEndedError(summary.ID)
	case err != nil:
		return nil, err
	}
	defer run.Release()
	if run.Result.Review == api.ReviewMerged {
		return nil, api.NewInvalidArgumentError(
			fmt.Sprintf("run %d is merged already", summary.ID), "Undo its changes with git.")
	}
	run.Result.Review = api.ReviewDiscarded
	if !run.Finalized {
		// Removing the sandboxes comes before the save, which a full disk would refuse.
		if err := finalizer.Finalize(ctx, run); err != nil {
			r.Notify(fmt.Sprintf("the sandbox of run %d is not removed yet: %v", summary.ID, err))
		}
		return &run.Result, run.Save()
	}
	err = r.Tree.SaveResult(run)
	if fsutil.IsDiskFull(err) {
		r.Tree.Store.ReleaseReserve()
		err = r.Tree.SaveResult(run)
	}
	return &run.Result, err
}

func (r *Reviewer) deleteDamagedRun(ctx context.Context, id int) error {
	// Only a run that was never finalized still has a lease.
	snapshot, err := r.Tree.Workspace.Reopen(ctx, worktree.GetLeaseName(id))
	if err == nil {
		if err := snapshot.Release(false); err != nil {
			return fmt.Errorf("release the snapshot of run %d: %w", id, err)
		}
	}
	return r.Tree.Store.Delete(id)
}
