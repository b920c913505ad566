package review

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/cordon/cordon/images"
	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/layer"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/internal/worktree"
	"github.com/cordon/cordon/sandbox/api"
)

// GCResult says what garbage collection did.
type GCResult struct {
	RunsRemoved int   `json:"runs_removed"`
	RunsPending int   `json:"runs_pending"`
	BytesFreed  int64 `json:"bytes_freed"`
}

// CollectGarbage frees the files of discarded runs, removes the runs that ended before cutoff, and frees what no
// remaining run needs. It adds its counts to result. It never removes pending work.
func (r *Reviewer) CollectGarbage(ctx context.Context, cutoff time.Time, result *GCResult) error {
	lock, err := r.Tree.Objects.Lock(fsutil.Exclusive)
	if err != nil {
		return fmt.Errorf("lock the object store: %w", err)
	}
	defer lock.Close()
	retained, isComplete, err := r.freeRuns(cutoff, result)
	if err != nil {
		return err
	}
	var workspaceErr error
	if isComplete {
		var freed int64
		freed, workspaceErr = r.Tree.Workspace.GC(ctx, retained)
		result.BytesFreed += freed
	}
	freed, setupErr := r.Tree.GetSetupCache().GC(cutoff)
	result.BytesFreed += freed
	return errors.Join(workspaceErr, setupErr)
}

// freeRuns frees each run that can go, and returns the changesets of the others. isComplete is false if the record
// of a pending run is damaged: the objects and snapshots that it needs are then unknown, so all of them must stay.
func (r *Reviewer) freeRuns(
	cutoff time.Time,
	result *GCResult,
) (retained []*changeset.Changes, isComplete bool, err error) {
	var summaries []api.RunSummary
	if err := r.Tree.Store.Each(func(summary api.RunSummary) { summaries = append(summaries, summary) }); err != nil {
		return nil, false, fmt.Errorf("list runs: %w", err)
	}
	isComplete = true
	// Merging a run reads the changes of its ancestors. Newest first, a run's descendants are known before it.
	hasActiveDescendant := map[int]bool{}
	for _, summary := range slices.Backward(summaries) {
		if summary.Review == api.ReviewPending {
			result.RunsPending++
		}
		if !isActive(summary) && !hasActiveDescendant[summary.ID] {
			if err := r.freeRun(summary.ID, cutoff, result); err != nil {
				return nil, false, fmt.Errorf("free run %d: %w", summary.ID, err)
			}
		}
		record, err := r.Tree.Store.Load(summary.ID)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case errors.Is(err, store.ErrDamaged):
			r.Notify(fmt.Sprintf("%v. %s", err, api.Explain(err).Fix))
			isComplete = isComplete && !isActive(summary)
			continue
		case err != nil:
			return nil, false, err
		}
		if record.HasChanges() {
			retained = append(retained, record.Changes)
		}
		if isActive(record.Summarize()) {
			for _, id := range record.Result.From {
				hasActiveDescendant[id] = true
			}
		}
	}
	return retained, isComplete, nil
}

// isActive reports whether a run is live, needs recovery or waits for review.
func isActive(summary api.RunSummary) bool {
	return !summary.Finalized || summary.Review == api.ReviewPending
}

// freeRun removes run id if it ended before cutoff, and otherwise frees its files if it is discarded.
func (r *Reviewer) freeRun(id int, cutoff time.Time, result *GCResult) error {
	run, err := r.Tree.Store.Acquire(id, fsutil.NoWait)
	if errors.Is(err, fsutil.ErrLocked) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, store.ErrDamaged) {
		return nil
	}
	if err != nil {
		return err
	}
	defer run.Release()
	expired := run.Finalized && run.Result.Ended.Before(cutoff)
	if run.Result.Review == api.ReviewPending || !expired && run.Result.Review != api.ReviewDiscarded {
		return nil
	}
	sizeBefore, _ := layer.MeasureDiskUsage(run.Path(""))
	if expired {
		result.RunsRemoved++
		err = run.Delete()
	} else {
		err = run.Strip()
	}
	sizeAfter, _ := layer.MeasureDiskUsage(run.Path(""))
	result.BytesFreed += max(sizeBefore-sizeAfter, 0)
	return err
}

// CollectSharedGarbage frees the images and engine resources that have not been used since cutoff, and that no
// active run of trees needs.
func (r *Reviewer) CollectSharedGarbage(
	ctx context.Context, trees []*worktree.Tree, engines []engine.Engine, cutoff time.Time, result *GCResult,
) error {
	freed, err := images.GC(r.Tree.GetImageDir(), cutoff, listImagesInUse(trees))
	result.BytesFreed += freed
	for _, candidate := range engines {
		collector, ok := candidate.(engine.GarbageCollector)
		if !ok {
			continue
		}
		if err := collector.GC(ctx, api.EngineConfig{CacheDir: r.Tree.GetCacheDir()}, cutoff); err != nil {
			r.Notify("nothing was freed in the " + candidate.Name() + " engine: " + err.Error())
		}
	}
	return err
}

func listImagesInUse(trees []*worktree.Tree) []string {
	var refs []string
	for _, tree := range trees {
		_ = tree.Store.Each(func(summary api.RunSummary) {
			if !isActive(summary) {
				return
			}
			if record, err := tree.Store.Load(summary.ID); err == nil {
				refs = append(refs, record.Result.Image)
			}
		})
	}
	return refs
}
