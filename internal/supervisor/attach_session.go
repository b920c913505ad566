package supervisor

import (
	"context"
	"io"
	"syscall"
	"time"

	"github.com/cordon/cordon/internal/wire"
)

// attachDrainTimeout is how long an ended run waits for attached clients to read its last output.
const attachDrainTimeout = time.Second

// acceptAttach returns the function that serves one `cordon attach`. To its client, the run looks like a command.
func (c *Console) acceptAttach() func(io.ReadWriteCloser) {
	c.attachSessions.Add(1)
	return func(conn io.ReadWriteCloser) {
		defer c.attachSessions.Done()
		_ = wire.NewServer(conn).ServeCommands(c.startAttachSession)
	}
}

func (c *Console) startAttachSession(command wire.Command, stdio wire.Stdio) (wire.ProcessHandle, error) {
	ctx, detach := context.WithCancel(context.Background())
	session := &attachSession{console: c, output: stdio.Out, ctx: ctx, detach: detach}
	if command.Terminal != nil {
		session.Resize(*command.Terminal)
	}
	if stdio.In != nil && c.hasTerminal() {
		go func() { _, _ = io.Copy(session, stdio.In) }()
	}
	return session, nil
}

func (c *Console) waitForAttachSessions() {
	drained := make(chan struct{})
	go func() {
		c.attachSessions.Wait()
		close(drained)
	}()
	select {
	case <-drained:
	case <-time.After(attachDrainTimeout):
	}
}

// attachSession is one attached client. It implements wire.ProcessHandle.
type attachSession struct {
	console *Console
	output  io.Writer
	ctx     context.Context
	detach  context.CancelFunc
}

// Write types keys on the run's terminal.
func (s *attachSession) Write(keys []byte) (int, error) {
	s.console.writeInput(keys)
	return len(keys), nil
}

// Signal detaches the client. It never reaches the workload.
func (s *attachSession) Signal(syscall.Signal) { s.detach() }

func (s *attachSession) Resize(size wire.TerminalSize) {
	if process := s.console.terminalProcess.Load(); process != nil {
		_ = process.Resize(size)
	}
}

// Wait streams the run's output until the client detaches or the console closes.
func (s *attachSession) Wait(func()) wire.ExitStatus {
	go func() {
		select {
		case <-s.console.closed:
			s.detach()
		case <-s.ctx.Done():
		}
	}()
	s.console.scrollback.Follow(s.ctx, s.output)
	return wire.ExitStatus{}
}
