package sandbox

import (
	"context"
	"fmt"
	"io"

	"github.com/cordon/cordon/internal/report"
	"github.com/cordon/cordon/internal/review"
	"github.com/cordon/cordon/sandbox/api"
)

// MergeStatus says what would complicate the merge of a pending run.
type MergeStatus = review.MergeStatus

// ListSummaries returns a summary of each run of the work tree, oldest first.
func (c *Client) ListSummaries(ctx context.Context) ([]api.RunSummary, error) {
	return c.runner.ListSummaries(ctx, func(api.RunSummary) bool { return true })
}

// ListUnfinished is ListSummaries for the runs that are live or wait for review.
func (c *Client) ListUnfinished(ctx context.Context) ([]api.RunSummary, error) {
	return c.runner.ListSummaries(ctx, func(summary api.RunSummary) bool {
		return !summary.State.Ended() || summary.Review == api.ReviewPending
	})
}

// List returns the result of each run, oldest first.
func (c *Client) List(ctx context.Context) ([]*api.Result, error) {
	summaries, err := c.ListSummaries(ctx)
	if err != nil {
		return nil, err
	}
	return c.reviewer.ListResults(ctx, summaries), nil
}

// GetMergeStatuses returns the status of the newest pending runs among summaries, by run ID.
func (c *Client) GetMergeStatuses(ctx context.Context, summaries []api.RunSummary) (map[int]MergeStatus, error) {
	return c.reviewer.GetMergeStatuses(ctx, summaries), ctx.Err()
}

// Get returns a run's current result.
func (c *Client) Get(ctx context.Context, run string) (*api.Result, error) {
	record, err := c.runner.Load(ctx, run)
	if err != nil {
		return nil, err
	}
	return &record.Result, nil
}

// GetRequest returns the request that started a run. Trust was given for that run only, and is false.
func (c *Client) GetRequest(ctx context.Context, run string) (api.Request, error) {
	record, err := c.runner.Load(ctx, run)
	if err != nil {
		return api.Request{}, err
	}
	record.Request.Trust = false
	return record.Request, nil
}

// WriteAudit writes each policy decision of a run as one line of JSON, oldest first. Each is an api.Event.
func (c *Client) WriteAudit(ctx context.Context, run string, w io.Writer) error {
	summary, err := c.runner.Find(ctx, run)
	if err != nil {
		return err
	}
	return c.reviewer.WriteAudit(summary.ID, w)
}

// RenderHTML returns a run's report as one self-contained page.
func (c *Client) RenderHTML(ctx context.Context, run string) (string, error) {
	result, err := c.Get(ctx, run)
	if err != nil {
		return "", err
	}
	return c.reviewer.RenderHTML(result)
}

// RenderMarkdown returns a run's report in at most maxBytes, as for a pull request.
func (c *Client) RenderMarkdown(ctx context.Context, run string, maxBytes int) (string, error) {
	if maxBytes < report.MinCappedBytes {
		return "", api.NewInvalidArgumentError(fmt.Sprintf("no report fits in %d bytes", maxBytes),
			fmt.Sprintf("Allow at least %d.", report.MinCappedBytes))
	}
	result, err := c.Get(ctx, run)
	if err != nil {
		return "", err
	}
	return c.reviewer.RenderMarkdown(result, maxBytes)
}
