package runner

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/review"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

// ListSummaries returns the runs that match, oldest first. Every command reads the store through it, so each first
// recovers what a crash has left behind.
func (r *Runner) ListSummaries(ctx context.Context, match func(api.RunSummary) bool) ([]api.RunSummary, error) {
	if err := r.config.Tree.LocateErr; err != nil {
		return nil, err
	}
	summaries, unfinalized, err := r.scanIndex(match)
	if err == nil && r.recoverRuns(ctx, unfinalized) {
		summaries, _, err = r.scanIndex(match)
	}
	return summaries, err
}

func (r *Runner) scanIndex(match func(api.RunSummary) bool) (matching []api.RunSummary, unfinalized []int, err error) {
	err = r.config.Tree.Store.Each(func(summary api.RunSummary) {
		if match(summary) {
			matching = append(matching, summary)
		}
		if !summary.Finalized {
			unfinalized = append(unfinalized, summary.ID)
		}
	})
	if err != nil {
		return nil, nil, fmt.Errorf("read the index of runs: %w", err)
	}
	return matching, unfinalized, nil
}

// Find returns the latest run whose number or name is run. An empty run selects the latest of all.
func (r *Runner) Find(ctx context.Context, run string) (api.RunSummary, error) {
	id, _ := strconv.Atoi(run)
	var found api.RunSummary
	var latestID int
	_, err := r.ListSummaries(ctx, func(summary api.RunSummary) bool {
		latestID = summary.ID
		if run == "" || summary.ID == id || strings.EqualFold(summary.Name, run) {
			found = summary
		}
		return false // only the last match is needed
	})
	switch {
	case err != nil || found.ID != 0:
		return found, err
	case latestID == 0:
		return found, api.NewInvalidArgumentError("there are no runs in "+r.config.Tree.Root,
			"Start one with `cordon run -- COMMAND`.")
	default:
		return found, api.NewInvalidArgumentError(fmt.Sprintf("there is no run %q", textutil.Truncate(run, 80)),
			fmt.Sprintf("`cordon list` shows the runs; the latest is %d.", latestID))
	}
}

// Load returns the current record of run, which is as in Find.
func (r *Runner) Load(ctx context.Context, run string) (*store.Record, error) {
	summary, err := r.Find(ctx, run)
	if err != nil {
		return nil, err
	}
	return r.config.Tree.Store.Load(summary.ID)
}

// LoadCollected is Load for an ended run whose changes are all collected. Every reader of a run's changes goes
// through it. It collects them if it can, and otherwise returns the reason why it cannot.
func (r *Runner) LoadCollected(ctx context.Context, run string) (*store.Record, error) {
	began := time.Now()
	summary, err := r.Find(ctx, run)
	if err != nil {
		return nil, err
	}
	// Find has just tried to recover the run. Only an attempt that it skipped or cut short is repeated.
	recoverErr := r.recoveryFailures.findSince(summary.ID, began)
	if !summary.Finalized && (recoverErr == nil || errors.Is(recoverErr, errRecoveryTimeout)) {
		recoverErr = r.recoverRun(ctx, summary.ID, store.ChooseLockMode(summary))
	}
	if errors.Is(recoverErr, fsutil.ErrLocked) {
		return nil, review.NewNotEndedError(summary.ID)
	}
	record, err := r.config.Tree.Store.Load(summary.ID)
	switch {
	case err != nil:
		return nil, err
	case record.HasUncollectedWork():
		return nil, newUncollectedError(summary.ID, recoverErr)
	case !record.Result.State.Ended():
		return nil, fmt.Errorf("recover run %d: %w", summary.ID, recoverErr)
	default:
		return record, nil
	}
}
