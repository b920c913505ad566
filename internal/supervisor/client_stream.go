package supervisor

import (
	"bytes"
	"context"
	"io"

	"github.com/cordon/cordon/internal/environ"
	"github.com/cordon/cordon/internal/supervisor/control"
	"github.com/cordon/cordon/internal/termutil"
	"github.com/cordon/cordon/internal/wire"
	"github.com/cordon/cordon/sandbox/api"
)

// detachSequences are the encodings of Ctrl-]. Agents enable keyboard protocols that use the longer ones.
var detachSequences = []string{"\x1d", "\x1b[93;5u", "\x1b[27;5;93~"}

// newRemoteSession returns a session whose guest is the supervisor at the other end of conn.
func newRemoteSession(conn io.ReadWriteCloser) *Session {
	return &Session{Guest: wire.Connect(conn, wire.Host{})}
}

// Exec runs args in the run's sandbox, and returns the command's own exit code.
func (c *Client) Exec(ctx context.Context, run string, args []string, streams Streams) (int, error) {
	_, conn, err := c.connect(ctx, run, control.Request{Method: control.Exec})
	if err != nil {
		return 0, err
	}
	session := newRemoteSession(conn)
	defer session.Guest.Close()
	console := NewConsole(streams, false, nil)
	defer console.Close()

	exit, err := console.Execute(ctx, session, wire.Command{Args: args, Env: environ.FromHost("TERM")})
	if ctx.Err() != nil {
		return exit.Code, GetStopCause(ctx)
	}
	if err != nil {
		return exit.Code, err
	}
	return exit.Code, console.CheckOutput(CheckExit(api.ReasonCommandFailed, args[0], exit))
}

// Attach streams the run's output, and its input if it has a terminal. ended is false if the caller detached first.
func (c *Client) Attach(ctx context.Context, run string, streams Streams) (ended bool, err error) {
	reply, conn, err := c.connect(ctx, run, control.Request{Method: control.Attach})
	if err != nil {
		return false, err
	}
	if !reply.HasTerminal {
		streams.Stdin = nil
	}
	ctx, detach := context.WithCancel(ctx)
	defer detach()
	session := newRemoteSession(conn)
	defer session.Guest.Close()
	console := NewConsole(streams, false, nil)
	defer console.Close()

	if console.HasCallerTerminal() {
		c.Notify("attached; Ctrl-] leaves, and the run goes on")
		console.stdin = detachReader{source: console.stdin, detach: detach}
		defer func() { _, _ = io.WriteString(streams.Stdout, termutil.ResetModesSequence) }()
	} else if termutil.IsTerminal(streams.Stdout) {
		c.Notify("attached; Ctrl-C leaves, and the run goes on")
	}
	_, _ = console.Execute(ctx, session, wire.Command{Args: []string{"attach"}}) // fails only if the run has ended
	return ctx.Err() == nil, console.CheckOutput(nil)
}

// detachReader reads source until one of detachSequences, and then calls detach.
type detachReader struct {
	source io.Reader
	detach func()
}

func (r detachReader) Read(p []byte) (int, error) {
	n, err := r.source.Read(p)
	for _, sequence := range detachSequences {
		if index := bytes.Index(p[:n], []byte(sequence)); index >= 0 {
			r.detach()
			return index, io.EOF
		}
	}
	return n, err
}
