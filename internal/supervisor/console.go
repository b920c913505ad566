package supervisor

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/internal/supervisor/control"
	"github.com/cordon/cordon/internal/termutil"
	"github.com/cordon/cordon/internal/wire"
	"github.com/cordon/cordon/sandbox/api"
)

// detachedTerminalSize is the size of a run's terminal until a client attaches.
var detachedTerminalSize = wire.TerminalSize{Rows: 24, Cols: 80}

// Streams are the caller's ends of a command, as in api.Request.
type Streams struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Console connects a run's processes, one after another, to the caller's streams, the log and attached clients.
type Console struct {
	// Stdout and Stderr take the output of the run's processes.
	Stdout, Stderr io.Writer

	// terminal is the caller's terminal, or nil if the caller's streams are not one.
	terminal *termutil.Terminal
	// forceTerminal gives processes a terminal although the caller has none.
	forceTerminal bool
	log           *store.Log
	// writeError is the first failed write to the caller's streams, other than to a closed pipe.
	writeError atomic.Pointer[error]

	stdin io.Reader
	// stdinChunks outlives each process, so that the next attempt gets the input that one did not read.
	stdinChunks  chan []byte
	startReading sync.Once
	closed       chan struct{}

	scrollback control.Scrollback
	// typedInput carries the keys of attached clients and of answered prompts.
	typedInput chan []byte
	// terminalProcess is the process that currently has the run's terminal, or nil.
	terminalProcess atomic.Pointer[wire.Process]
	attachSessions  sync.WaitGroup
}

// NewConsole returns a console for streams. With a nil log, output is neither logged nor kept for attaching.
func NewConsole(streams Streams, forceTerminal bool, log *store.Log) *Console {
	c := &Console{
		terminal:      termutil.Detect(streams.Stdin, streams.Stdout),
		forceTerminal: forceTerminal,
		log:           log,
		stdinChunks:   make(chan []byte),
		typedInput:    make(chan []byte, 16),
		closed:        make(chan struct{}),
	}
	if !termutil.IsInBackground(streams.Stdin) {
		c.stdin = termutil.NewCancelableReader(streams.Stdin, c.closed)
	}
	// The streams share a mutex, since a caller may pass the same writer for both.
	var mutex sync.Mutex
	c.Stdout = &outputWriter{console: c, mutex: &mutex, destination: streams.Stdout, name: "stdout"}
	c.Stderr = &outputWriter{console: c, mutex: &mutex, destination: streams.Stderr, name: "stderr"}
	return c
}

// Close stops reading the caller's input and closes the log.
func (c *Console) Close() {
	close(c.closed)
	if c.log != nil {
		c.log.Close()
	}
}

// HasCallerTerminal reports whether the caller's own terminal is connected to the run's processes.
func (c *Console) HasCallerTerminal() bool { return c.terminal != nil }

func (c *Console) hasTerminal() bool { return c.terminal != nil || c.forceTerminal }

// CheckOutput returns the error of a failed write to the caller's streams, or else outcome. The workload sees such
// a failure as a closed pipe, so the error also replaces the outcomes that this can cause.
func (c *Console) CheckOutput(outcome error) error {
	writeError := c.writeError.Load()
	reason := api.Explain(outcome).Reason
	if writeError == nil || reason != api.ReasonOK && reason != api.ReasonRetriesExhausted && !reason.Retryable() {
		return outcome
	}
	return *writeError
}

// Execute is Session.Execute with the console's input, output and terminal.
func (c *Console) Execute(ctx context.Context, session *Session, command wire.Command) (wire.ExitStatus, error) {
	returned := make(chan struct{})
	defer close(returned)
	stdio := wire.Stdio{In: c.newInputReader(returned), Out: c.Stdout, Err: c.Stderr}
	if !c.hasTerminal() {
		return session.Execute(ctx, command, stdio)
	}
	command.Terminal = new(c.getTerminalSize())
	if c.terminal != nil {
		if err := c.terminal.MakeRaw(); err != nil {
			return wire.ExitStatus{}, fmt.Errorf("put the terminal in raw mode: %w", err)
		}
		defer c.terminal.Restore()
	}
	process, err := session.start(ctx, command, stdio)
	if err != nil {
		return wire.ExitStatus{}, err
	}
	go c.forwardTerminalEvents(process)
	return session.wait(ctx, process)
}

func (c *Console) getTerminalSize() wire.TerminalSize {
	if c.terminal == nil {
		return detachedTerminalSize
	}
	rows, cols := c.terminal.GetSize()
	return wire.TerminalSize{Rows: rows, Cols: cols}
}

// forwardTerminalEvents passes resizes to process, and its Ctrl-Z to the caller's shell, until process exits.
func (c *Console) forwardTerminalEvents(process *wire.Process) {
	c.terminalProcess.Store(process)
	defer c.terminalProcess.CompareAndSwap(process, nil)
	resizes, stop := termutil.NotifyResize()
	defer stop()
	for {
		if c.terminal != nil {
			_ = process.Resize(c.getTerminalSize())
		}
		select {
		case <-resizes:
		case <-process.Stopped():
			if c.terminal != nil {
				_ = c.terminal.Suspend()
			}
			_ = process.Signal(syscall.SIGCONT)
		case <-process.Done():
			return
		}
	}
}

// newInputReader returns the console's input until done is closed, or nil if the console has no input.
func (c *Console) newInputReader(done <-chan struct{}) io.Reader {
	if c.stdin == nil && !c.forceTerminal {
		return nil
	}
	if c.stdin != nil {
		c.startReading.Do(func() { go c.readStdin() })
	}
	return &inputReader{stdinChunks: c.stdinChunks, typedInput: c.typedInput, done: done}
}

// writeInput types keys on the run's terminal.
func (c *Console) writeInput(keys []byte) {
	select {
	case c.typedInput <- slices.Clone(keys):
	case <-c.closed:
	}
}

func (c *Console) readStdin() {
	defer close(c.stdinChunks)
	buffer := make([]byte, 64<<10)
	for {
		n, err := c.stdin.Read(buffer)
		if n > 0 {
			select {
			case c.stdinChunks <- slices.Clone(buffer[:n]):
			case <-c.closed:
				return
			}
		}
		if err != nil {
			return
		}
	}
}

// inputReader merges the caller's stdin with typed input.
type inputReader struct {
	stdinChunks, typedInput <-chan []byte
	done                    <-chan struct{}
	unread                  []byte
}

func (r *inputReader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		select {
		case r.unread = <-r.stdinChunks:
		case r.unread = <-r.typedInput:
		case <-r.done:
		}
	}
	if len(r.unread) == 0 {
		return 0, io.EOF
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// outputWriter copies one output stream to the log, the scrollback and destination, which may be nil.
type outputWriter struct {
	console     *Console
	mutex       *sync.Mutex
	destination io.Writer
	name        string
}

func (w *outputWriter) Write(p []byte) (int, error) {
	if w.console.log != nil {
		_, _ = w.console.log.Write(p)
		_, _ = w.console.scrollback.Write(p)
	}
	if w.destination == nil {
		return len(p), nil
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	n, err := w.destination.Write(p)
	if err != nil && !termutil.IsClosedPipe(err) {
		w.console.writeError.CompareAndSwap(nil, new(api.NewOutputError(w.name, err)))
	}
	return n, err
}
