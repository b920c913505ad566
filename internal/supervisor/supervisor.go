// Package supervisor makes a live run reachable. Supervisor is the server side, in the process that owns the run:
// it serves the control socket, tracks approvals and keeps the record's live state current. Client is the side of
// the commands that address a live run, such as stop, attach and approve.
package supervisor

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/internal/supervisor/control"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

const (
	// refreshInterval is how often a live run's record is brought up to date.
	refreshInterval = time.Second
	// guestTimeout bounds the wait for a sandbox to start, to pause or to resume on request.
	guestTimeout = 30 * time.Second
	// sessionPollInterval is how often a request checks whether a sandbox has started.
	sessionPollInterval = 10 * time.Millisecond
	// pasteDelay separates typed text from Enter, which an agent would otherwise take as a part of a paste.
	pasteDelay = 300 * time.Millisecond
)

// PromptQueue holds prompts for an unattended agent's next turn.
type PromptQueue interface {
	// EnqueuePrompt returns false if the agent will take no further turn.
	EnqueuePrompt(prompt string) bool
}

// Config holds the parts of the run that a Supervisor serves.
type Config struct {
	Record   *store.Run
	Request  *api.Request
	AuditLog *store.AuditLog
	Console  *Console
	// Prompts is nil for a run without an agent.
	Prompts PromptQueue
}

// Supervisor serves one live run. Its methods are safe for concurrent use.
type Supervisor struct {
	config Config
	runID  int
	cancel context.CancelCauseFunc
	socket io.Closer
	// session is the sandbox whose workload is running, or nil between sandboxes.
	session atomic.Pointer[Session]

	// mutex guards the fields below. It is taken before the record's mutex.
	mutex  sync.Mutex
	paused bool
	closed bool
	// approvals are the open requests, oldest first.
	approvals []*approval
}

// Start listens on the run's control socket. The returned context is cancelled by `cordon stop`, and by Close.
func Start(ctx context.Context, config Config) (*Supervisor, context.Context, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	s := &Supervisor{config: config, runID: config.Record.Result.ID, cancel: cancel}
	socket, err := control.Listen(config.Record.Path(""), s.handleRequest)
	if err != nil {
		cancel(nil)
		return nil, nil, fmt.Errorf("listen on the control socket: %w", err)
	}
	s.socket = socket
	go s.refreshPeriodically(ctx)
	return s, ctx, nil
}

// Close stops serving requests and closes the console. After it returns, s no longer writes the record.
func (s *Supervisor) Close() {
	s.mutex.Lock()
	s.closed = true
	s.mutex.Unlock()
	_ = s.socket.Close()
	s.cancel(nil)
	s.config.Console.Close()
	s.config.Console.waitForAttachSessions()
}

// SetSession makes session the target of exec, pause and resume. nil means that no workload is running.
func (s *Supervisor) SetSession(session *Session) { s.session.Store(session) }

// updateLiveState calls change with s.mutex held, and saves the state that results in the record.
func (s *Supervisor) updateLiveState(change func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	change()
	if s.closed {
		return
	}
	state, question := api.StateRunning, ""
	if len(s.approvals) > 0 {
		state, question = api.StateNeedsInput, s.approvals[0].question
	}
	if s.paused {
		state = api.StatePaused
	}
	// The run's final save reports a failure.
	_ = s.config.Record.Update(func(record *store.Record) {
		record.Result.State = state
		record.Result.Question = question
		record.Result.Denied = s.config.AuditLog.Denials()
		store.FillLists(&record.Result)
	})
}

// refreshPeriodically saves new denials and looks for terminal prompts, until ctx ends.
func (s *Supervisor) refreshPeriodically(ctx context.Context) {
	ticker := time.NewTicker(refreshInterval)
	defer ticker.Stop()
	watcher := &promptWatcher{supervisor: s}
	var savedDenials []api.Denial
	for first := true; ; first = false {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		// The first save also stores that the sandbox has started, so that recovery can report its loss.
		denials := s.config.AuditLog.Denials()
		if first || !slices.Equal(denials, savedDenials) {
			s.updateLiveState(func() { savedDenials = denials })
		}
		watcher.poll()
	}
}

// handleRequest implements control.Handler.
func (s *Supervisor) handleRequest(request control.Request) (control.Reply, func(io.ReadWriteCloser), error) {
	switch request.Method {
	case control.Stop:
		const cause = "it was stopped with `cordon stop`"
		s.cancel(&api.Error{Reason: api.ReasonInterrupted, Signal: syscall.SIGTERM, Cause: cause})
		return control.Reply{}, nil, nil
	case control.Pause, control.Resume:
		return control.Reply{}, nil, s.setPaused(request.Method == control.Pause)
	case control.Approve, control.Deny:
		question, err := s.resolveApproval(request.Method == control.Approve, request.Text)
		return control.Reply{Text: question}, nil, err
	case control.Say:
		return control.Reply{}, nil, s.sendPrompt(request.Text)
	case control.Exec:
		session, err := s.waitForSession()
		if err != nil {
			return control.Reply{}, nil, err
		}
		return control.Reply{}, session.serveExec, nil
	case control.Attach:
		return control.Reply{HasTerminal: s.config.Console.hasTerminal()}, s.config.Console.acceptAttach(), nil
	default:
		return control.Reply{}, nil, api.NewInvalidArgumentError(
			"the run was started by another release of Cordon", "Use that release for it.")
	}
}

// waitForSession returns the running sandbox. A run has none while one is starting or being collected.
func (s *Supervisor) waitForSession() (*Session, error) {
	for deadline := time.Now().Add(guestTimeout); time.Now().Before(deadline); time.Sleep(sessionPollInterval) {
		if session := s.session.Load(); session != nil {
			return session, nil
		}
		if s.isClosed() {
			return nil, newEndedError(s.runID)
		}
	}
	return nil, api.NewInvalidArgumentError(
		fmt.Sprintf("the sandbox of run %d is still starting", s.runID), "Try again in a moment.")
}

func (s *Supervisor) isClosed() bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.closed
}

func (s *Supervisor) setPaused(paused bool) error {
	session, err := s.waitForSession()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), guestTimeout)
	defer cancel()
	if paused {
		err = session.Guest.Pause(ctx)
	} else {
		err = session.Guest.Resume(ctx)
	}
	if err != nil {
		return WrapGuestError(err)
	}
	s.updateLiveState(func() { s.paused = paused && s.session.Load() == session })
	return nil
}

// sendPrompt queues prompt for an unattended agent's next turn, or types it on an interactive agent's terminal.
func (s *Supervisor) sendPrompt(prompt string) error {
	console := s.config.Console
	switch {
	case s.config.Prompts == nil:
		return NewNoAgentError(s.runID)
	case s.config.Prompts.EnqueuePrompt(prompt):
		return nil
	case console.terminalProcess.Load() == nil:
		return api.NewInvalidArgumentError(fmt.Sprintf("the agent of run %d is not taking turns now", s.runID),
			fmt.Sprintf("Say it again after `cordon wait %d`.", s.runID))
	}
	console.writeInput([]byte(textutil.EscapeLine(strings.Join(strings.Fields(prompt), " "))))
	time.Sleep(pasteDelay)
	console.writeInput([]byte("\r"))
	return nil
}
