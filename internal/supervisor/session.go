package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"syscall"
	"time"

	"github.com/cordon/cordon/internal/agent"
	"github.com/cordon/cordon/internal/environ"
	"github.com/cordon/cordon/internal/wire"
	"github.com/cordon/cordon/sandbox/api"
)

// A process has one of these grace periods between the stop signal and SIGKILL.
const (
	interruptGracePeriod = 5 * time.Second
	timeoutGracePeriod   = time.Second
)

// Session starts processes in one running sandbox.
type Session struct {
	Guest *wire.Client
	// Env and Dir are the environment and the working directory of the workload.
	Env []string
	Dir string
	// UsesHostImage selects the advice for a program that is not found.
	UsesHostImage bool
	// ForceKill ends the grace period when it is closed. It may be nil.
	ForceKill <-chan struct{}
}

// NewCommand returns args as the sandbox's main process.
func (s *Session) NewCommand(args ...string) wire.Command {
	return wire.Command{Args: args, Env: s.Env, Dir: s.Dir, Main: true}
}

// Execute runs command until it exits. If ctx ends first, the process gets GetStopSignal and a grace period.
func (s *Session) Execute(ctx context.Context, command wire.Command, stdio wire.Stdio) (wire.ExitStatus, error) {
	process, err := s.start(ctx, command, stdio)
	if err != nil {
		return wire.ExitStatus{}, err
	}
	return s.wait(ctx, process)
}

func (s *Session) start(ctx context.Context, command wire.Command, stdio wire.Stdio) (*wire.Process, error) {
	process, err := s.Guest.Start(ctx, command, stdio)
	if err != nil {
		return nil, s.explainStartError(command.Args, err)
	}
	return process, nil
}

// wait returns the exit of process, or GetStopCause if it outlives its grace period.
func (s *Session) wait(ctx context.Context, process *wire.Process) (wire.ExitStatus, error) {
	select {
	case <-process.Done():
	case <-ctx.Done():
		if !s.stop(ctx, process) {
			return wire.ExitStatus{}, GetStopCause(ctx)
		}
	}
	exit, err := process.Wait()
	if err != nil {
		return exit, WrapGuestError(err)
	}
	return exit, nil
}

// stop signals process, and reports whether it exited within its grace period.
func (s *Session) stop(ctx context.Context, process *wire.Process) bool {
	gracePeriod := timeoutGracePeriod
	if api.Explain(GetStopCause(ctx)).Reason == api.ReasonInterrupted {
		gracePeriod = interruptGracePeriod
	}
	// A guest that never answers must not delay the kill.
	go func() {
		_ = process.Signal(GetStopSignal(ctx))
		_ = s.Guest.Resume(context.WithoutCancel(ctx))
	}()
	select {
	case <-process.Done():
		return true
	case <-time.After(gracePeriod):
	case <-s.ForceKill:
	}
	return false
}

func (s *Session) explainStartError(args []string, err error) error {
	program := args[0]
	longest := slices.MaxFunc(args, func(a, b string) int { return len(a) - len(b) })
	switch {
	case len(longest) > agent.MaxArgumentBytes || errors.Is(err, syscall.E2BIG):
		cause := fmt.Sprintf("the command line or environment is too long for Linux: the longest argument has %d "+
			"bytes, and one argument or variable may have 128 KiB", len(longest))
		return api.NewError(api.ReasonLimit, cause, "Pass long text, such as a prompt, in a file or on stdin.")
	case errors.Is(err, wire.ErrNotFound):
		fix := "Check its name, or use an image that has it."
		if s.UsesHostImage {
			fix = "Check its name. If it is installed outside the system directories, add its directory to the " +
				"`toolchains` setting. For a shell command, use `sh -c '…'`."
		}
		return api.NewMissingDependencyError(fmt.Sprintf("the sandbox has no program %q", program), fix)
	case errors.Is(err, wire.ErrNotExecutable):
		return api.NewMissingDependencyError(fmt.Sprintf("%q cannot be run in the sandbox: %v", program, err),
			"Make it executable, or start it through its interpreter.")
	default:
		return WrapGuestError(err)
	}
}

// serveExec serves one `cordon exec` on conn. Its commands run beside the workload, with the same environment.
func (s *Session) serveExec(conn io.ReadWriteCloser) {
	_ = wire.NewServer(conn).ServeCommands(func(requested wire.Command, stdio wire.Stdio) (wire.ProcessHandle, error) {
		command := wire.Command{
			Args:     requested.Args,
			Env:      environ.List(s.Env).With(requested.Env...),
			Dir:      s.Dir,
			Terminal: requested.Terminal,
		}
		process, err := s.Guest.Start(context.Background(), command, stdio)
		return execProcess{process}, err
	})
}

// execProcess relays a process in the sandbox to the client of `cordon exec`.
type execProcess struct{ process *wire.Process }

func (e execProcess) Signal(signal syscall.Signal) { _ = e.process.Signal(signal) }

func (e execProcess) Resize(size wire.TerminalSize) { _ = e.process.Resize(size) }

func (e execProcess) Wait(onStop func()) wire.ExitStatus {
	for {
		select {
		case <-e.process.Stopped():
			onStop()
		case <-e.process.Done():
			exit, err := e.process.Wait()
			if err != nil { // the sandbox has exited
				return wire.ExitStatus{Code: api.ExitSignal + int(syscall.SIGKILL), Signal: syscall.SIGKILL}
			}
			return exit
		}
	}
}
