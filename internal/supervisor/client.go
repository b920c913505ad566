package supervisor

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"strconv"
	"time"

	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/internal/supervisor/control"
	"github.com/cordon/cordon/sandbox/api"
)

const (
	// dialRetryInterval is the pause between attempts to reach a supervisor that is not listening.
	dialRetryInterval = 20 * time.Millisecond
	// pollInterval is how often a client checks a log or a record for changes.
	pollInterval = 100 * time.Millisecond
)

// RunFinder resolves the number or name of a run, after recovering the runs whose supervisor has died.
type RunFinder interface {
	Find(ctx context.Context, run string) (api.RunSummary, error)
}

// Client addresses the live runs of one work tree. The run parameter of its methods is as in RunFinder.
type Client struct {
	Runs   RunFinder
	Store  *store.Store
	Notify func(message string)
}

// connect sends request to the run's supervisor. It retries while the run is starting or being finalized.
func (c *Client) connect(
	ctx context.Context, run string, request control.Request,
) (control.Reply, io.ReadWriteCloser, error) {
	for {
		summary, err := c.Runs.Find(ctx, run)
		if err != nil {
			return control.Reply{}, nil, err
		}
		if summary.State.Ended() {
			return control.Reply{}, nil, newEndedError(summary.ID)
		}
		reply, conn, err := control.Send(ctx, c.Store.Dir(summary.ID), request)
		if !errors.Is(err, control.ErrNoSupervisor) {
			return reply, conn, err
		}
		run = strconv.Itoa(summary.ID)
		select {
		case <-ctx.Done():
			return control.Reply{}, nil, GetStopCause(ctx)
		case <-time.After(dialRetryInterval):
		}
	}
}

// Call sends a request that needs no stream, and returns the text of the reply.
func (c *Client) Call(ctx context.Context, run string, method control.Method, text string) (string, error) {
	reply, conn, err := c.connect(ctx, run, control.Request{Method: method, Text: text})
	if err != nil {
		return "", err
	}
	return reply.Text, conn.Close()
}

// Wait returns the run's result once it has ended.
func (c *Client) Wait(ctx context.Context, run string) (*api.Result, error) {
	summary, err := c.Runs.Find(ctx, run)
	if err != nil {
		return nil, err
	}
	for {
		if err := c.waitUntilUnlocked(ctx, summary.ID); err != nil {
			return nil, err
		}
		// This recovers the run if its supervisor has died.
		if _, err := c.Runs.Find(ctx, strconv.Itoa(summary.ID)); err != nil {
			return nil, err
		}
		record, err := c.Store.Load(summary.ID)
		if err != nil {
			return nil, err
		}
		if record.Result.State.Ended() {
			return &record.Result, nil
		}
		select {
		case <-ctx.Done():
			return nil, GetStopCause(ctx)
		case <-time.After(pollInterval): // another command is recovering it
		}
	}
}

// Stop ends the run as SIGTERM would, and returns its result.
func (c *Client) Stop(ctx context.Context, run string) (*api.Result, error) {
	summary, err := c.Runs.Find(ctx, run)
	if err != nil {
		return nil, err
	}
	run = strconv.Itoa(summary.ID)
	if _, err := c.Call(ctx, run, control.Stop, ""); err != nil && !errors.Is(err, ErrEnded) {
		return nil, err
	}
	return c.Wait(ctx, run)
}

// waitUntilUnlocked returns once no process owns run id, or the run no longer exists.
func (c *Client) waitUntilUnlocked(ctx context.Context, id int) error {
	err := c.Store.WaitUntilUnlocked(ctx, id)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return ExplainCancellation(ctx, err)
}

// WriteLogs copies the run's log to w. With follow, it continues until the run ends.
func (c *Client) WriteLogs(ctx context.Context, run string, w io.Writer, follow bool) error {
	summary, err := c.Runs.Find(ctx, run)
	if err != nil {
		return err
	}
	path := c.Store.Path(summary.ID, store.LogFile)
	if !follow {
		_, err := store.CopyFile(w, path, 0)
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ended := make(chan error, 1)
	go func() { ended <- c.waitUntilUnlocked(ctx, summary.ID) }()
	var offset int64
	for {
		select {
		case waitErr := <-ended:
			_, err := store.CopyFile(w, path, offset)
			return cmp.Or(err, waitErr)
		case <-time.After(pollInterval):
		}
		copied, err := store.CopyFile(w, path, offset)
		if err != nil {
			return err
		}
		offset += copied
	}
}
