package runner

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/review"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/sandbox/api"
)

// MergeVerified merges run id if options.Verify pass in a sandbox that holds what the checkout would hold after
// the merge. Two runs that each pass alone may fail together, so only one such merge proceeds at a time.
func (r *Runner) MergeVerified(ctx context.Context, id int, options api.MergeOptions) (*review.MergeResult, error) {
	if options.Branch != "" {
		return nil, api.NewInvalidArgumentError(
			"--verify checks a run together with your checkout, which --branch leaves out",
			"Check the run alone with `cordon run --from RUN -- COMMAND`.")
	}
	runs := r.config.Tree.Store
	lock, err := fsutil.LockContext(ctx, filepath.Join(runs.WorkspaceDir(), "verify.lock"), fsutil.Exclusive)
	if err != nil {
		return nil, fmt.Errorf("wait for another verified merge: %w", err)
	}
	defer lock.Close()
	record, err := runs.Load(id)
	if err != nil {
		return nil, err
	}
	if record.Result.Review != api.ReviewPending {
		return r.config.Reviewer.Merge(ctx, id, options, nil)
	}

	// What would refuse the merge anyway is found before the checks take their time.
	expected, err := r.config.Reviewer.PreviewMerge(ctx, record, &options)
	if err != nil {
		return nil, err
	}
	err = r.runMergeChecks(ctx, record, options)
	if api.Explain(err).Reason == api.ReasonVerifyFailed {
		return nil, api.NewError(api.ReasonVerifyFailed,
			fmt.Sprintf("nothing was merged, because on the combined result %v", err),
			fmt.Sprintf("`cordon update %d` makes a run of that result, in which you can fix it.", id))
	}
	if err != nil {
		return nil, err
	}
	return r.config.Reviewer.Merge(ctx, id, options, expected)
}

// runMergeChecks runs options.Verify on the changes of record, rebased on the current tree. It leaves no record.
func (r *Runner) runMergeChecks(ctx context.Context, record *store.Record, options api.MergeOptions) error {
	request := review.NewEmptyRebaseRequest(record)
	request.Verify = options.Verify
	request.Produces = nil
	request.Trust = options.Trust
	request.Stderr = options.Output
	job, err := r.newJob(ctx, &request)
	if err != nil {
		return err
	}
	job.mergeCheck = &options
	run, outcome := r.executeJob(ctx, job)
	if run == nil {
		return outcome
	}
	defer run.record.Release()
	return errors.Join(outcome, run.abandon())
}
