package runner

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/cordon/cordon/internal/agent"
	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/git"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/internal/workspace"
	"github.com/cordon/cordon/sandbox/api"
)

// lifecycle collects and removes the sandboxes of one run. It needs only what is stored, so a live run and recovery
// share it. store.Sandbox defines the states.
type lifecycle struct {
	config   Config
	record   *store.Run
	auditLog *store.AuditLog
	// snapshot is nil only during the recovery of a run that has no lease.
	snapshot *workspace.ActiveSnapshot
}

// collectFromEngine passes the diff of an exited sandbox to collect.
func (l *lifecycle) collectFromEngine(
	ctx context.Context, sandbox *store.Sandbox, collect func(context.Context, *store.Sandbox, *engine.Diff) error,
) error {
	owner, err := l.config.findEngine(sandbox.Engine)
	if err != nil {
		return err
	}
	diff, err := owner.OpenDiff(ctx, sandbox.Ref)
	if err != nil {
		return err
	}
	defer diff.Close()
	return git.RetryIfKilled(func() error { return collect(ctx, sandbox, diff) })
}

// commitChanges stores diff as the run's changes, and moves sandbox to store.SandboxCollected. After an error it
// can be called again.
func (l *lifecycle) commitChanges(ctx context.Context, sandbox *store.Sandbox, diff *engine.Diff) error {
	if l.snapshot == nil {
		return api.NewError(api.ReasonSandboxFailed, "the snapshot that the sandbox started on is missing",
			fmt.Sprintf("Copy what you need from %s, then run `cordon discard %d`.", sandbox.Ref.Dir, l.record.Result.ID))
	}
	err := l.tryCommitChanges(ctx, sandbox, diff, true)
	if !fsutil.IsDiskFull(err) {
		return err
	}
	if err := l.reclaimSpace(ctx, diff); err != nil {
		l.config.Log.Debug().Err(err).Msg("reclaim disk space")
	}
	return l.tryCommitChanges(ctx, sandbox, diff, false)
}

// tryCommitChanges is one attempt of commitChanges. With canReclaim, a conversation that does not fit fails it.
func (l *lifecycle) tryCommitChanges(
	ctx context.Context, sandbox *store.Sandbox, diff *engine.Diff, canReclaim bool,
) error {
	lock, err := l.config.Tree.Objects.Lock(fsutil.Shared)
	if err != nil {
		return fmt.Errorf("lock the object store: %w", err)
	}
	defer lock.Close()
	collected, err := l.snapshot.Collect(ctx, diff.Work)
	if err != nil {
		return err
	}
	if err := l.saveConversation(ctx, diff); err != nil {
		if canReclaim && fsutil.IsDiskFull(err) || ctx.Err() != nil {
			return err
		}
		// A conversation that cannot be kept must not cost the changes.
		collected.Notes = append(collected.Notes, "The conversation was not kept: "+err.Error())
	}
	for _, event := range collected.Denied {
		l.auditLog.Add(event)
	}
	l.record.Mutate(func(record *store.Record) {
		record.Result.LeftOut = collected.LeftOut
		record.Result.AddNotes(collected.Notes...)
	})
	l.config.Log.Debug().Int("files", len(collected.Changes.Files)).Msg("changes collected")
	return l.record.CommitChanges(sandbox, collected.Changes)
}

// loadAgentDefinition returns the definition of the run's agent. For a plain command it is empty.
func (l *lifecycle) loadAgentDefinition() (*agent.Definition, error) {
	name := l.record.Result.Agent
	if name == "" {
		return &agent.Definition{}, nil
	}
	definition, err := agent.Load(name)
	if err != nil {
		return nil, fmt.Errorf("load agent %s: %w", name, err)
	}
	return definition, nil
}

// saveConversation copies the agent's state from the sandbox's home directory to the run's directory.
func (l *lifecycle) saveConversation(ctx context.Context, diff *engine.Diff) error {
	definition, err := l.loadAgentDefinition()
	if err != nil || diff.Home == nil {
		return err
	}
	return definition.SaveConversation(ctx, diff.Home, l.record.Path(""))
}

// removeSandbox deletes sandbox from its engine. The caller has collected all that the run needs from it.
func (l *lifecycle) removeSandbox(ctx context.Context, sandbox *store.Sandbox) error {
	if sandbox.State != store.SandboxCollected {
		if err := l.record.Transition(sandbox, store.SandboxCollected, false); err != nil {
			return err
		}
	}
	owner, err := l.config.findEngine(sandbox.Engine)
	if err == nil {
		err = owner.Remove(ctx, sandbox.Ref)
	}
	if err != nil {
		// Without this save, recovery would expect to collect the sandbox again.
		return errors.Join(fmt.Errorf("remove the sandbox: %w", err), l.record.Update(func(*store.Record) {}))
	}
	l.config.Log.Debug().Str("sandbox", sandbox.Ref.ID).Msg("sandbox removed")
	return l.record.Transition(sandbox, store.SandboxRemoved, false)
}

// newUncollectedError explains that cause kept the changes of run id in its sandbox.
func newUncollectedError(id int, cause error) error {
	failure := api.Explain(cause)
	return api.NewError(api.ReasonSandboxFailed,
		fmt.Sprintf("the changes of run %d could not be collected: %s", id, failure.Cause),
		strings.TrimSpace(failure.Fix+" They stay in the sandbox, and each later cordon command tries again."))
}
