package runner

import (
	"cmp"
	"context"
	"errors"

	"github.com/cordon/cordon/internal/review"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/internal/workspace"
	"github.com/cordon/cordon/sandbox/api"
)

// finalization is the input of writeOutcome.
type finalization struct {
	record   *store.Run
	auditLog *store.AuditLog
	// snapshot is nil for a run without a lease.
	snapshot *workspace.ActiveSnapshot
	outcome  error
	// apply merges a successful run.
	apply bool
}

// writeOutcome ends the record, merges if asked to, and writes the result files. It returns the result, and the
// run's own error unless writing failed.
func (r *Runner) writeOutcome(ctx context.Context, input finalization) (*api.Result, error) {
	record, tree := input.record, r.config.Tree
	// A connection that the gateway is still closing may report an agent's usage.
	record.Mutex.Lock()
	defer record.Mutex.Unlock()
	record.DropReservation()

	record.Result.Denied = input.auditLog.Denials()
	if err := input.auditLog.Close(); err != nil {
		record.Result.AuditError = err.Error()
		record.Result.AddNotes("The audit log is incomplete: " + record.Result.AuditError)
	}
	describeErr := tree.DescribeChanges(ctx, record)
	outcome := cmp.Or(input.outcome, describeErr)
	if outcome == nil && input.apply && record.Result.Review == api.ReviewPending {
		outcome = r.applyChanges(ctx, record)
	}
	store.SetOutcome(&record.Result, outcome)
	record.Finalized = !record.HasSandboxes() && describeErr == nil

	var releaseErr error
	if input.snapshot != nil && !record.HasUncollectedWork() {
		releaseErr = input.snapshot.Release(record.HasChanges())
	}
	if err := errors.Join(releaseErr, tree.SaveResult(record)); err != nil {
		return &record.Result, &api.SaveError{Err: err}
	}
	return &record.Result, record.Result.Err()
}

// applyChanges is the merge that api.Request.Apply asks for.
func (r *Runner) applyChanges(ctx context.Context, record *store.Run) error {
	merged, err := r.config.Reviewer.MergeLocked(ctx, record, api.MergeOptions{}, nil)
	if merged != nil {
		record.Result.AddNotes(merged.Notes...)
		if merged.Warning != "" {
			r.config.Notify(merged.Warning)
		}
	}
	return review.JoinCauseLines(err)
}
