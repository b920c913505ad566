package runner

import (
	"context"
	"io"
	"syscall"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/gateway"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/internal/supervisor"
	"github.com/cordon/cordon/internal/wire"
	"github.com/cordon/cordon/sandbox/api"
)

// workload is what a run's attempts execute: a plain command or an agent.
type workload interface {
	// getStdout returns the writer for the workload's standard output.
	getStdout() io.Writer
	// getPromptQueue returns nil for a workload that takes no prompts.
	getPromptQueue() supervisor.PromptQueue
	// instrumentGateway lets the workload observe the run's gateway.
	instrumentGateway(config *gateway.Config)
	// runAttempt returns the outcome of one attempt.
	runAttempt(ctx context.Context, current attempt) error
	// handleHookCall answers a program in the sandbox that calls the host.
	handleHookCall(ctx context.Context, request []byte) []byte
	// deliverOutputs copies the files that the caller asked for out of an attempt's diff.
	deliverOutputs(ctx context.Context, diff *engine.Diff)
	// adjustOutcome returns the run's final outcome.
	adjustOutcome(outcome error) error
}

// attempt is the input of workload.runAttempt.
type attempt struct {
	session *supervisor.Session
	console *supervisor.Console
	homeDir string
	// previousFailure is the outcome of the attempt before, or nil.
	previousFailure error
}

func newWorkload(config Config, job *job, record *store.Run, auditLog *store.AuditLog) workload {
	if job.agent != nil {
		return newAgentWorkload(config, job, record, auditLog)
	}
	return &commandWorkload{request: job.request, record: record}
}

// commandWorkload runs api.Request.Command as it is.
type commandWorkload struct {
	request *api.Request
	record  *store.Run
}

func (w *commandWorkload) getStdout() io.Writer { return w.request.Stdout }

func (*commandWorkload) getPromptQueue() supervisor.PromptQueue { return nil }

func (*commandWorkload) instrumentGateway(*gateway.Config) {}

func (*commandWorkload) handleHookCall(context.Context, []byte) []byte { return nil }

func (*commandWorkload) deliverOutputs(context.Context, *engine.Diff) {}

func (*commandWorkload) adjustOutcome(outcome error) error { return outcome }

func (w *commandWorkload) runAttempt(ctx context.Context, current attempt) error {
	exit, err := current.console.Execute(ctx, current.session, current.session.NewCommand(w.request.Command...))
	if err != nil {
		return err
	}
	setCommandExitCode(w.record, exit)
	if exit.Signal == syscall.SIGINT && current.console.HasCallerTerminal() {
		return api.NewInterruptedError(syscall.SIGINT) // Ctrl-C reaches the workload, not Cordon
	}
	return current.console.CheckOutput(supervisor.CheckExit(api.ReasonCommandFailed, w.request.Command[0], exit))
}

func ignoreHookCall(context.Context, []byte) []byte { return nil }

func setCommandExitCode(run *store.Run, exit wire.ExitStatus) {
	run.Mutate(func(record *store.Record) { record.Result.CommandExitCode = &exit.Code })
}
