package runner

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/gateway"
	"github.com/cordon/cordon/internal/report"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/internal/supervisor"
	"github.com/cordon/cordon/internal/workspace"
	"github.com/cordon/cordon/internal/worktree"
	"github.com/cordon/cordon/sandbox/api"
)

// run is a job that has a record, while this process supervises it.
type run struct {
	config      Config
	job         *job
	credentials *gateway.Credentials
	record      *store.Run
	auditLog    *store.AuditLog
	workload    workload
	console     *supervisor.Console
	supervisor  *supervisor.Supervisor
	// reportStarted calls api.Request.Started, at most once.
	reportStarted func()

	// snapshot is an output of execute. It stays nil if none could be taken.
	snapshot *workspace.ActiveSnapshot
}

// startRun stores the record of job on target, and starts its supervisor. `cordon stop` cancels the returned context.
// After an error, nothing is stored.
func startRun(
	ctx context.Context, config Config, job *job, target *target, credentials *gateway.Credentials,
) (*run, context.Context, error) {
	record, err := createRecord(config.Tree, job, target, job.newResult(credentials, config.Notify))
	if err != nil {
		return nil, nil, err
	}
	config.Log.Debug().Int("run", record.Result.ID).Str("dir", record.Path("")).Msg("stored")

	request := job.request
	auditLog := record.OpenAuditLog()
	workload := newWorkload(config, job, record, auditLog)
	streams := supervisor.Streams{Stdin: request.Stdin, Stdout: workload.getStdout(), Stderr: request.Stderr}
	console := supervisor.NewConsole(streams, request.Terminal, record.OpenLog())
	live, ctx, err := supervisor.Start(ctx, supervisor.Config{
		Record: record, Request: request, AuditLog: auditLog, Console: console, Prompts: workload.getPromptQueue(),
	})
	if err != nil {
		defer record.Release()
		return nil, nil, errors.Join(err, record.Abandon())
	}
	return &run{
		config:      config,
		job:         job,
		credentials: credentials,
		record:      record,
		auditLog:    auditLog,
		workload:    workload,
		console:     console,
		supervisor:  live,
		reportStarted: sync.OnceFunc(func() {
			if request.Started != nil {
				request.Started(record.Result.ID)
			}
		}),
	}, ctx, nil
}

// createRecord stores a new run of job on target, and returns it locked.
func createRecord(tree *worktree.Tree, job *job, target *target, result api.Result) (*store.Run, error) {
	// A result directory that cannot be written must stop the run before it does any work.
	resultDir, err := report.OpenResultDir(tree.Root, job.request.ResultDir)
	if err != nil {
		return nil, err
	}
	_ = resultDir.Close()

	target.describe(&result)
	result.Started = time.Now().UTC()
	if job.mergeCheck != nil {
		result.Review = api.ReviewDiscarded // after a crash, recovery must not offer the copy for merging
	}
	store.FillLists(&result)
	record := &store.Record{Request: *job.request, Subdir: job.subdir, Changes: job.parents.changes, Result: result}
	return tree.Store.Create(record, result.Engine)
}

// execute does the run's work, closes its supervisor, and returns its outcome.
func (r *run) execute(ctx context.Context, first *target, selector *engineSelector) error {
	outcome := supervisor.ExplainCancellation(ctx, r.executeWithFallback(ctx, first, selector))
	r.supervisor.Close()
	return r.console.CheckOutput(r.workload.adjustOutcome(outcome))
}

// executeWithFallback runs on target. Only starting a sandbox proves that an engine works, so if that fails, it
// starts again on the next engine of selector.
func (r *run) executeWithFallback(ctx context.Context, target *target, selector *engineSelector) error {
	for {
		outcome := r.executeOn(ctx, target)
		target.release()
		if !isStartError(outcome) || r.record.Result.Attempts > 0 || ctx.Err() != nil || !selector.hasNext() {
			return outcome
		}
		selector.addFailure(outcome)
		r.record.Mutate(func(record *store.Record) { record.Changes = r.job.parents.changes })
		if err := r.releaseSnapshot(); err != nil {
			return err
		}
		var err error
		target, err = selector.selectNext(ctx)
		if err != nil {
			return err
		}
		r.record.Mutate(func(record *store.Record) { target.describe(&record.Result) })
	}
}

// executeOn opens a gateway and takes a snapshot, which both depend on the image, and runs the job on target.
func (r *run) executeOn(ctx context.Context, target *target) error {
	network := openNetwork(ctx, r.newGatewayConfig(target), r.job.policy, r.job.secretFiles)
	defer network.gateway.Close()
	if err := network.publishPorts(r.job.request.Publish, r.record); err != nil {
		return refusalError{err}
	}
	target.hostImage.StartMasking(ctx) // overlaps with the snapshot
	snapshot, err := r.takeSnapshot(ctx, target)
	if err != nil {
		return err
	}
	r.snapshot = snapshot
	conflicts, err := r.inheritChanges(ctx, snapshot)
	if err != nil {
		return err
	}
	executor := &executor{
		run:       r,
		target:    target,
		network:   network,
		snapshot:  snapshot,
		lifecycle: &lifecycle{config: r.config, record: r.record, auditLog: r.auditLog, snapshot: snapshot},
		inherited: r.record.Changes,
		conflicts: conflicts,
	}
	if r.job.mergeCheck != nil {
		return executor.runChecksOnly(ctx)
	}
	return executor.runTask(ctx)
}

func (r *run) newGatewayConfig(target *target) gateway.Config {
	config := gateway.Config{
		Credentials:     r.credentials,
		HostTools:       target.usesHostImage(),
		Audit:           r.auditLog.Add,
		RequestApproval: r.supervisor.RequestHostApproval,
	}
	if r.job.mergeCheck != nil {
		config.RequestApproval = denyApproval
	}
	r.workload.instrumentGateway(&config)
	return config
}

// takeSnapshot leases a snapshot of the work tree, or the one that the run's parents started on.
func (r *run) takeSnapshot(ctx context.Context, target *target) (*workspace.ActiveSnapshot, error) {
	tree := r.config.Tree
	snapshot, err := tree.Workspace.Prepare(ctx, worktree.GetLeaseName(r.record.Result.ID), workspace.Options{
		Files:        r.job.policy.Files,
		NoHistory:    r.job.policy.NoHistory,
		StateDirs:    tree.ListPrivateDirs(),
		SnapshotID:   r.job.parents.snapshotID,
		Dependencies: target.usesHostImage() && r.job.request.Setup == nil,
		Progress:     func(done, total int) { r.config.Progress("taking a snapshot", int64(done), int64(total)) },
	})
	if err != nil {
		return nil, err
	}
	r.record.Mutate(func(record *store.Record) { record.Result.BaseCommit = string(snapshot.Base.Commit) })
	r.record.AddNotes(snapshot.Notes...)
	for _, note := range snapshot.Notes {
		r.config.Notify(note)
	}
	r.config.Log.Debug().Str("snapshot", snapshot.ID).Msg("snapshot ready")
	return snapshot, nil
}

// releaseSnapshot ends the lease of a snapshot on which nothing has been collected.
func (r *run) releaseSnapshot() error {
	snapshot := r.snapshot
	if snapshot == nil {
		return nil
	}
	r.snapshot = nil
	return snapshot.Release(false)
}

// abandon deletes a run that is to have no result.
func (r *run) abandon() error {
	_ = r.auditLog.Close()
	return errors.Join(r.releaseSnapshot(), r.record.Abandon())
}
