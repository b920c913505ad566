package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/setup"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/internal/supervisor"
	"github.com/cordon/cordon/internal/wire"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

// shutdownTimeout bounds the wait for a guest to end its workload.
const shutdownTimeout = 20 * time.Second

// sandboxSpec describes one sandbox. A run has one for its setup, for each attempt and for each check.
type sandboxSpec struct {
	role    store.SandboxRole
	network *network
	// setupLayer lies under the sandbox's files. It may be nil.
	setupLayer *setup.Layer
	process    sandboxProcess
}

// sandboxProcess is what runs in a sandbox.
type sandboxProcess interface {
	// execute returns once the process has exited.
	execute(ctx context.Context, session *supervisor.Session, plan *engine.Plan) error
}

// diffCollector is a sandboxProcess that keeps what its sandbox wrote.
type diffCollector interface {
	// collect reads diff, however execute ended. After an error it may be called again.
	collect(ctx context.Context, sandbox *store.Sandbox, diff *engine.Diff) error
}

// container is a sandbox whose guest has been started.
type container struct {
	handle engine.Container
	guest  *wire.Client
	plan   *engine.Plan
}

// sandboxExit is how a sandbox ended.
type sandboxExit struct {
	outcome error
	// lost is true if the sandbox itself failed, so that it may no longer exist.
	lost bool
	// diff is set if the guest serves it. It can be read until the guest's stream is closed.
	diff *engine.Diff
}

// runSandbox takes one sandbox through its lifecycle, and returns the outcome of its process. If the diff of a task
// cannot be collected, the sandbox stays in store.SandboxExited, for recovery.
func (e *executor) runSandbox(ctx context.Context, spec sandboxSpec) error {
	record := e.run.record
	sandbox, err := record.RegisterSandbox(e.target.engine.Name(), spec.role)
	if err != nil {
		return err
	}
	// Collection and removal go on whatever becomes of the caller.
	cleanupCtx := context.WithoutCancel(ctx)

	started, outcome := e.startContainer(ctx, sandbox, spec)
	var exit sandboxExit
	if started != nil {
		exit = e.executeSandbox(ctx, started, sandbox, spec)
		outcome = exit.outcome
	}
	if ctx.Err() != nil {
		outcome = supervisor.GetStopCause(ctx)
	}
	if started != nil {
		err := e.collectDiff(cleanupCtx, started, exit, sandbox, spec)
		if err != nil && spec.role == store.RoleTask {
			return newUncollectedError(record.Result.ID, err)
		}
		outcome = cmp.Or(outcome, err)
	}
	if err := e.lifecycle.removeSandbox(cleanupCtx, sandbox); err != nil {
		e.run.config.Notify("a later command tries again to " + err.Error())
	}
	return outcome
}

// startContainer starts the guest of sandbox and connects to it.
func (e *executor) startContainer(ctx context.Context, sandbox *store.Sandbox, spec sandboxSpec) (*container, error) {
	run := e.run
	plan, err := buildPlan(ctx, planInput{
		config:   run.config,
		job:      run.job,
		target:   e.target,
		sandbox:  sandbox.Ref,
		spec:     spec,
		snapshot: e.snapshot,
	})
	if err != nil {
		return nil, err
	}
	handle, err := e.target.engine.Start(ctx, plan)
	if err != nil {
		return nil, startError{err}
	}
	run.config.Log.Debug().Str("engine", sandbox.Engine).Str("sandbox", sandbox.Ref.ID).Msg("sandbox started")
	host := wire.Host{
		HandleConnection: spec.network.gateway.Serve,
		OnCommandDenied:  e.network.auditDeniedCommand,
		HandleCall:       run.workload.handleHookCall,
	}
	if spec.role == store.RoleSetup {
		host.HandleCall = ignoreHookCall // hooks run on the host, and were granted to the task
	}
	return &container{handle: handle, guest: wire.Connect(handle.Stream(), host), plan: plan}, nil
}

// executeSandbox runs the process of spec in started, and returns after the sandbox's last process has exited.
func (e *executor) executeSandbox(
	ctx context.Context, started *container, sandbox *store.Sandbox, spec sandboxSpec,
) sandboxExit {
	run, log := e.run, e.run.config.Log
	err := e.initGuest(ctx, started, spec)
	if err == nil {
		// See store.Record.IsDirty for when this transition must be saved.
		err = run.record.Transition(sandbox, store.SandboxStarted, spec.role == store.RoleTask && run.record.HasChanges())
	}
	if err != nil {
		status := e.addExitNotes(started.stop(true))
		return sandboxExit{outcome: startError{cmp.Or(status.Err, err)}}
	}
	log.Debug().Msg("guest ready")

	session := &supervisor.Session{
		Guest:         started.guest,
		Env:           started.plan.Spec.Process.Env,
		Dir:           started.plan.Spec.Process.Cwd,
		UsesHostImage: e.target.usesHostImage(),
		ForceKill:     run.job.request.ForceKill,
	}
	spec.network.guest.Store(started.guest)
	run.supervisor.SetSession(session)
	run.reportStarted()
	outcome := spec.process.execute(ctx, session, started.plan)
	run.supervisor.SetSession(nil)
	log.Debug().Err(outcome).Msg("work ended")

	status, diff := started.shutDown(context.WithoutCancel(ctx), outcome != nil)
	e.addExitNotes(status)
	log.Debug().Err(status.Err).Msg("sandbox ended")
	return sandboxExit{
		outcome: cmp.Or(run.record.Transition(sandbox, store.SandboxExited, false), status.Err, outcome),
		lost:    api.Explain(status.Err).Reason == api.ReasonSandboxFailed,
		diff:    diff,
	}
}

// addExitNotes copies to the result what the engine has learned about the sandbox, and returns status.
func (e *executor) addExitNotes(status engine.ExitStatus) engine.ExitStatus {
	e.run.record.Mutate(func(record *store.Record) {
		record.Result.AddNotes(status.Notes...)
		record.Result.Image = cmp.Or(status.Image, record.Result.Image)
	})
	return status
}

// initGuest configures the guest, and applies the changes that the run has collected so far.
func (e *executor) initGuest(ctx context.Context, started *container, spec sandboxSpec) error {
	if initializer, ok := started.handle.(engine.GuestInitializer); ok {
		if err := initializer.Init(ctx, started.guest); err != nil {
			return supervisor.WrapGuestError(err)
		}
	}
	plan := started.plan
	err := started.guest.Configure(ctx, wire.Config{
		UID:          plan.Spec.Process.User.UID,
		GID:          plan.Spec.Process.User.GID,
		WorkDir:      plan.Work.Path,
		HostPorts:    spec.network.policy.HostPorts,
		AllowedPorts: spec.network.policy.ListPorts(),
		DenyCommands: listDeniedCommands(e.run.job.policy),
	})
	if err != nil {
		return supervisor.WrapGuestError(err)
	}
	// Setup always sees the user's tree, since other runs share its layer.
	if spec.role == store.RoleSetup || !e.run.record.HasChanges() {
		return nil
	}
	removed, archive, err := e.snapshot.ExportChanges(ctx, e.run.record.Changes)
	if err != nil {
		return fmt.Errorf("read the earlier changes: %w", err)
	}
	defer archive.Close()
	if err := started.guest.ExtractArchive(ctx, plan.Work.Path, removed, archive); err != nil {
		return supervisor.WrapGuestError(err)
	}
	return nil
}

func listDeniedCommands(rules *policy.Policy) []wire.DeniedCommand {
	var commands []wire.DeniedCommand
	for _, rule := range rules.DeniedCommands {
		commands = append(commands, wire.DeniedCommand{
			Pattern: rule.Pattern,
			Message: fmt.Sprintf("cordon: the sandbox's policy forbids %q (%s). Do not work around it: "+
				"go on without it, or report that you are blocked.", rule.Pattern, rule.Source),
		})
	}
	return commands
}

// shutDown ends the workload's remaining processes. The diff is nil unless the guest stays up to serve it.
func (c *container) shutDown(ctx context.Context, kill bool) (engine.ExitStatus, *engine.Diff) {
	initializer, ok := c.handle.(engine.GuestInitializer)
	if !ok {
		return c.stop(kill), nil
	}
	ctx, cancel := context.WithTimeout(ctx, shutdownTimeout)
	defer cancel()
	status, diff, err := initializer.Shutdown(ctx, c.guest)
	if err != nil {
		return c.stop(true), nil
	}
	return status, diff
}

// stop ends the guest, which exits when its stream closes, and waits until nothing in the sandbox runs.
func (c *container) stop(kill bool) engine.ExitStatus {
	_ = c.guest.Close()
	if kill {
		c.handle.Kill()
	}
	return c.handle.Wait()
}

// collectDiff passes what an exited sandbox wrote to its process, and closes the guest's stream. It reads from the
// guest if that serves the diff, and otherwise, or after an error, from the engine.
func (e *executor) collectDiff(
	ctx context.Context, started *container, exit sandboxExit, sandbox *store.Sandbox, spec sandboxSpec,
) error {
	collector, keepsDiff := spec.process.(diffCollector)
	done := !keepsDiff || sandbox.State != store.SandboxExited
	if !done && exit.diff != nil {
		done = collector.collect(ctx, sandbox, exit.diff) == nil
	}
	_ = started.guest.Close()
	if done {
		return nil
	}
	err := e.lifecycle.collectFromEngine(ctx, sandbox, collector.collect)
	if errors.Is(err, engine.ErrSandboxNotFound) && exit.lost {
		return nil // the outcome reports the lost sandbox
	}
	return err
}
