package sandbox

import (
	"context"
	"io"

	"github.com/cordon/cordon/internal/supervisor"
	"github.com/cordon/cordon/internal/supervisor/control"
	"github.com/cordon/cordon/sandbox/api"
)

// Streams are the caller's ends of a command, as in api.Request.
type Streams = supervisor.Streams

// ErrEnded matches the error of a method that needs a live run, for a run that has ended.
var ErrEnded = supervisor.ErrEnded

// Wait returns a run's result once it has ended. The error is not the run's; see api.Result.Err.
func (c *Client) Wait(ctx context.Context, run string) (*api.Result, error) {
	return c.liveRuns.Wait(ctx, run)
}

// Stop ends a run as SIGTERM would, and returns once its changes are collected.
func (c *Client) Stop(ctx context.Context, run string) (*api.Result, error) {
	return c.liveRuns.Stop(ctx, run)
}

// Pause stops every process of a run until Resume. The run's timeout keeps counting.
func (c *Client) Pause(ctx context.Context, run string) error {
	_, err := c.liveRuns.Call(ctx, run, control.Pause, "")
	return err
}

// Resume continues a paused run. For a run that has ended, see NewRestartRequest.
func (c *Client) Resume(ctx context.Context, run string) error {
	_, err := c.liveRuns.Call(ctx, run, control.Resume, "")
	return err
}

// ResolveApproval approves or denies a run's oldest open question, or the one about host, and returns the question.
func (c *Client) ResolveApproval(ctx context.Context, run, host string, approved bool) (string, error) {
	if approved {
		return c.liveRuns.Call(ctx, run, control.Approve, host)
	}
	return c.liveRuns.Call(ctx, run, control.Deny, host)
}

// SendPrompt queues prompt for a live agent's next turn. For a run that has ended, see NewFollowUpRequest.
func (c *Client) SendPrompt(ctx context.Context, run, prompt string) error {
	_, err := c.liveRuns.Call(ctx, run, control.Say, prompt)
	return err
}

// Exec runs args in a live run's sandbox, and returns the command's own exit code. Its changes become part of the run.
func (c *Client) Exec(ctx context.Context, run string, args []string, streams Streams) (int, error) {
	if len(args) == 0 {
		return 0, api.NewInvalidArgumentError("there is no command to run", "Put it after two dashes: `cordon exec 3 -- ps`.")
	}
	return c.liveRuns.Exec(ctx, run, args, streams)
}

// Attach writes a live run's recent output and all that follows to streams. If the run has a terminal, it gets the
// caller's input. ended is false if the caller detached first, by cancelling ctx or with Ctrl-].
func (c *Client) Attach(ctx context.Context, run string, streams Streams) (ended bool, err error) {
	return c.liveRuns.Attach(ctx, run, streams)
}

// WriteLogs writes what a run's workload and checks printed. With follow, it continues until the run ends.
func (c *Client) WriteLogs(ctx context.Context, run string, w io.Writer, follow bool) error {
	return c.liveRuns.WriteLogs(ctx, run, w, follow)
}
