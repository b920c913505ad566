package sandbox

import (
	"context"

	"github.com/cordon/cordon/internal/agent"
	"github.com/cordon/cordon/internal/runner"
	"github.com/cordon/cordon/sandbox/api"
)

// Preview describes a run that has not been started.
type Preview = runner.Preview

// Run runs request to its end. The error is nil only for success. The result is nil only if the request was
// refused before anything started.
//
// Cancelling ctx stops the workload and keeps its changes. A cause from api.NewInterruptedError selects the signal
// that the workload receives.
func (c *Client) Run(ctx context.Context, request api.Request) (*api.Result, error) {
	return c.runner.Run(ctx, request)
}

// Preview validates request and describes the run, without side effects.
func (c *Client) Preview(ctx context.Context, request api.Request) (*Preview, error) {
	return c.runner.Preview(ctx, request)
}

// NewFollowUpRequest returns the request that continues an ended run's files and conversation with prompt, under
// the same checks. With an empty prompt, the agent is interactive. Apply and Trust are not repeated.
func (c *Client) NewFollowUpRequest(ctx context.Context, run, prompt string) (api.Request, error) {
	record, err := c.runner.Load(ctx, run)
	if err != nil {
		return api.Request{}, err
	}
	return runner.NewFollowUpRequest(record, prompt)
}

// NewRestartRequest returns the request that continues an interrupted or blocked run, as a new run on its changes
// and its conversation.
func (c *Client) NewRestartRequest(ctx context.Context, run string) (api.Request, error) {
	record, err := c.runner.LoadCollected(ctx, run)
	if err != nil {
		return api.Request{}, err
	}
	return c.runner.NewRestartRequest(record)
}

// NewRebaseRequest returns the request for a new run that has a pending run's changes on the current tree, and
// passes its checks there. Conflicts go to the agent agentName, or by default to the run's own. No agent starts if
// there are none.
func (c *Client) NewRebaseRequest(ctx context.Context, run, agentName string) (api.Request, error) {
	if agentName != "" {
		if _, err := agent.Load(agentName); err != nil {
			return api.Request{}, err
		}
	}
	record, err := c.runner.LoadCollected(ctx, run)
	if err != nil {
		return api.Request{}, err
	}
	return c.reviewer.NewRebaseRequest(ctx, record, agentName)
}

// Recover collects the changes of runs whose process has died, and rolls back an interrupted merge.
func (c *Client) Recover(ctx context.Context) error { return c.runner.Recover(ctx) }
