package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/report"
	"github.com/cordon/cordon/internal/setup"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/internal/supervisor"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/internal/workspace"
	"github.com/cordon/cordon/internal/workspace/merge"
	"github.com/cordon/cordon/sandbox/api"
)

// executor runs the sandboxes of a run on one engine and one snapshot.
type executor struct {
	run       *run
	target    *target
	network   *network
	snapshot  *workspace.ActiveSnapshot
	lifecycle *lifecycle
	// inherited are the changes that the run starts with, or nil.
	inherited *changeset.Changes
	// conflicts are those that rebasing the inherited changes left for the workload to resolve.
	conflicts []merge.Conflict
}

// runTask runs setup, and then attempts until one passes its checks or none is left.
func (e *executor) runTask(ctx context.Context) error {
	request := e.run.job.request
	if request.Timeout > 0 {
		cause := api.NewError(api.ReasonTimeout, "it did not end within "+report.FormatDuration(request.Timeout),
			"Allow more time with --timeout.")
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, request.Timeout, cause)
		defer cancel()
	}
	for _, name := range request.Requires {
		if !e.hasFile(name) {
			return api.NewInvalidArgumentError(fmt.Sprintf("the task requires %q, which its sandbox would not have", name),
				"If git ignores that file, add it to files.include.")
		}
	}
	setupLayer, err := e.prepareSetupLayer(ctx)
	if err != nil {
		return supervisor.ExplainCancellation(ctx, err)
	}
	defer setupLayer.Release()

	var failure error
	for attempt := 1; ; attempt++ {
		failure = e.runAttempt(ctx, setupLayer, attempt, failure)
		if !api.Explain(failure).Reason.Retryable() || request.MaxRetries == 0 {
			return failure
		}
		if attempt > request.MaxRetries {
			cause := fmt.Sprintf("all %s failed; in the last, %v", textutil.FormatCount(attempt, "attempt"), failure)
			return api.NewError(api.ReasonRetriesExhausted, cause, api.Explain(failure).Fix)
		}
		e.run.config.Notify(fmt.Sprintf("%v; starting attempt %d of %d", failure, attempt+1, request.MaxRetries+1))
	}
}

// runAttempt runs the workload on the changes collected so far, and checks the result. previousFailure is the
// outcome of the attempt before, or nil.
func (e *executor) runAttempt(ctx context.Context, setupLayer *setup.Layer, number int, previousFailure error) error {
	process := &taskProcess{run: e.run, lifecycle: e.lifecycle, number: number, previousFailure: previousFailure}
	spec := sandboxSpec{role: store.RoleTask, network: e.network, setupLayer: setupLayer, process: process}
	if err := e.runSandbox(ctx, spec); err != nil {
		return err
	}
	if e.run.job.request.RequireChanges && !hasOwnChanges(e.run.record.Changes, e.inherited) {
		return api.NewError(api.ReasonNoChanges, "nothing was changed, and --require-changes asks for a change", "")
	}
	if err := e.checkConflictsResolved(ctx); err != nil {
		return err
	}
	return e.verify(ctx, setupLayer)
}

// taskProcess is the sandboxProcess of one attempt.
type taskProcess struct {
	run             *run
	lifecycle       *lifecycle
	number          int
	previousFailure error
}

func (p *taskProcess) execute(ctx context.Context, session *supervisor.Session, plan *engine.Plan) error {
	p.run.record.Mutate(func(record *store.Record) {
		record.Result.Attempts = p.number
		record.Result.Checks = nil
		record.Result.CommandExitCode = nil
	})
	return p.run.workload.runAttempt(ctx, attempt{
		session: session, console: p.run.console, homeDir: plan.Home.Path, previousFailure: p.previousFailure,
	})
}

func (p *taskProcess) collect(ctx context.Context, sandbox *store.Sandbox, diff *engine.Diff) error {
	p.run.workload.deliverOutputs(ctx, diff)
	return p.lifecycle.commitChanges(ctx, sandbox, diff)
}

// hasOwnChanges reports whether changes differ from inherited, which is nil for a run without parents.
func hasOwnChanges(changes, inherited *changeset.Changes) bool {
	if inherited == nil {
		return !changes.IsEmpty()
	}
	return changes.Head != inherited.Head ||
		!slices.Equal(changes.Files, inherited.Files) ||
		!slices.Equal(changes.Refs, inherited.Refs) ||
		!slices.Equal(changes.Stashes, inherited.Stashes) ||
		!slices.Equal(changes.Staged, inherited.Staged)
}

// checkConflictsResolved fails a rebased run while a conflict is left. Without an agent, all of them are.
func (e *executor) checkConflictsResolved(ctx context.Context) error {
	if len(e.conflicts) == 0 {
		return nil
	}
	request, record := e.run.job.request, e.run.record
	objects, err := e.run.config.Tree.Objects.NewReader(ctx)
	if err != nil {
		return fmt.Errorf("open the object store: %w", err)
	}
	defer objects.Close()
	var paths []string
	for _, conflict := range e.conflicts {
		unresolved := request.Agent == nil
		file, _ := changeset.FindFile(record.Changes.Files, conflict.Path)
		if !unresolved && file.New.IsRegular() {
			content, _, err := objects.Open(file.New.ID)
			if err != nil {
				return fmt.Errorf("read %s: %w", conflict.Path, err)
			}
			unresolved = merge.HasConflictMarkers(content)
		}
		if unresolved {
			paths = append(paths, textutil.EscapeLine(string(conflict.Path)))
		}
	}
	if len(paths) == 0 {
		return nil
	}
	return api.NewError(api.ReasonMergeConflict,
		"conflicts are left in "+textutil.Truncate(strings.Join(paths, ", "), 300),
		fmt.Sprintf("Resolve them in `cordon shell %d`, or merge it and resolve them in your checkout, "+
			"or use `cordon update %s --agent NAME`.", record.Result.ID, request.From[0]))
}
