package sandbox

import (
	"context"
	"io"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/review"
	"github.com/cordon/cordon/internal/supervisor"
	"github.com/cordon/cordon/sandbox/api"
)

type (
	// DiffOptions correspond to the flags of `cordon diff`.
	DiffOptions = changeset.DiffOptions
	// MergeResult says what Merge did.
	MergeResult = review.MergeResult
)

// Diff writes a run's changes as a unified diff. For a pending run, it leaves out what an earlier merge has
// brought. The text comes from the workload, so it must be escaped for a terminal.
func (c *Client) Diff(ctx context.Context, run string, w io.Writer, options DiffOptions) error {
	record, err := c.runner.LoadCollected(ctx, run)
	if err != nil {
		return err
	}
	return c.reviewer.Diff(ctx, record, w, options)
}

// ListChanges returns the files that Diff shows.
func (c *Client) ListChanges(ctx context.Context, run string) ([]api.Change, error) {
	record, err := c.runner.LoadCollected(ctx, run)
	if err != nil {
		return nil, err
	}
	return c.reviewer.ListChanges(ctx, record)
}

// Merge brings a run's changes into the checkout, all or nothing. If run is "", exactly one run must be pending.
func (c *Client) Merge(ctx context.Context, run string, options api.MergeOptions) (*MergeResult, error) {
	result, err := c.merge(ctx, run, options)
	if result == nil {
		return nil, supervisor.ExplainCancellation(ctx, err)
	}
	return result, err
}

func (c *Client) merge(ctx context.Context, run string, options api.MergeOptions) (*MergeResult, error) {
	if run == "" {
		summaries, err := c.ListUnfinished(ctx)
		if err != nil {
			return nil, err
		}
		run, err = review.SelectOnlyPending(summaries)
		if err != nil {
			return nil, err
		}
	}
	record, err := c.runner.LoadCollected(ctx, run)
	if err != nil {
		return nil, err
	}
	if len(options.Verify) > 0 {
		return c.runner.MergeVerified(ctx, record.Result.ID, options)
	}
	return c.reviewer.Merge(ctx, record.Result.ID, options, nil)
}

// Discard drops a run's changes, including those that are still in its sandbox. GC frees their space. A run whose
// record is damaged is deleted.
func (c *Client) Discard(ctx context.Context, run string) (*api.Result, error) {
	summary, err := c.runner.Find(ctx, run)
	if err != nil {
		return nil, err
	}
	return c.reviewer.Discard(ctx, summary, c.runner)
}

// Export writes an ended run's result, changes and audit log, for Import in another clone.
func (c *Client) Export(ctx context.Context, run string, w io.Writer) error {
	record, err := c.runner.LoadCollected(ctx, run)
	if err != nil {
		return err
	}
	return c.reviewer.Export(ctx, record.Result.ID, w)
}

// Import stores an exported run as a pending one. Its changes are validated as a sandbox's are, under this clone's
// policy. The rest of its result is not verified.
func (c *Client) Import(ctx context.Context, source io.Reader) (*api.Result, error) {
	if err := c.Recover(ctx); err != nil {
		return nil, err
	}
	rules, err := c.LoadPolicy(api.Request{})
	if err != nil {
		return nil, err
	}
	return c.reviewer.Import(ctx, source, rules.Files)
}

// WriteAttestationInputs writes an ended run's patch, and its audit log as WriteAudit does. It fails if the audit
// log is incomplete.
func (c *Client) WriteAttestationInputs(ctx context.Context, run string, patch, audit io.Writer) (*api.Result, error) {
	record, err := c.runner.LoadCollected(ctx, run)
	if err != nil {
		return nil, err
	}
	return c.reviewer.WriteAttestationInputs(record.Result.ID, patch, audit)
}
