// Package runner executes one run from its request to its result files, and recovers runs whose process died.
//
// Runner.Run is the entry point and reads from top to bottom:
//
//	newJob           job.go       validates the request; loads the parents, the agent and the policy
//	selectNext       engine.go    chooses the engine and the image
//	startRun         run.go       stores the record; starts the supervisor
//	executeOn        run.go       opens the gateway and takes the snapshot
//	runTask          attempts.go  runs setup, then attempts and their checks
//	runSandbox       sandbox.go   takes one sandbox through its lifecycle (lifecycle.go)
//	writeOutcome     finalize.go  merges for --apply, and writes the result files
package runner

import (
	"context"
	"errors"

	"github.com/rs/zerolog"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/gateway"
	"github.com/cordon/cordon/internal/policyload"
	"github.com/cordon/cordon/internal/review"
	"github.com/cordon/cordon/internal/supervisor"
	"github.com/cordon/cordon/internal/worktree"
	"github.com/cordon/cordon/sandbox/api"
)

// Config holds the dependencies of a Runner. Only ApplySettings may be nil.
type Config struct {
	Tree     *worktree.Tree
	Engines  []engine.Engine
	Policies *policyload.Loader
	Reviewer *review.Reviewer
	// ApplySettings fills a request from the current settings. See policyload.Loader.RefreshProvenance.
	ApplySettings func(request *api.Request) error
	Notify        func(message string)
	Progress      func(step string, done, total int64)
	Log           *zerolog.Logger
}

// Runner runs and recovers the runs of one work tree. It is safe for concurrent use.
type Runner struct {
	config           Config
	recoveryFailures recoveryFailures
}

// New returns a Runner. It touches no file.
func New(config Config) *Runner { return &Runner{config: config} }

// Run runs request to its end. The error is nil only for success. The result is nil only if the request was
// refused before anything started.
func (r *Runner) Run(ctx context.Context, request api.Request) (*api.Result, error) {
	job, err := r.newJob(ctx, &request)
	if err != nil {
		return nil, supervisor.ExplainCancellation(ctx, err)
	}
	run, outcome := r.executeJob(ctx, job)
	if run == nil {
		return nil, supervisor.ExplainCancellation(ctx, outcome)
	}
	defer run.record.Release()
	if run.record.Result.Attempts == 0 && isRefusal(outcome) {
		return nil, errors.Join(outcome, run.abandon())
	}
	return r.writeOutcome(context.WithoutCancel(ctx), finalization{
		record:   run.record,
		auditLog: run.auditLog,
		snapshot: run.snapshot,
		outcome:  outcome,
		apply:    request.Apply,
	})
}

// executeJob runs job, and returns the run and its outcome. The caller releases the run's record. The run is nil if
// job was refused before it had one.
func (r *Runner) executeJob(ctx context.Context, job *job) (*run, error) {
	selector := newEngineSelector(r.config, job)
	target, err := selector.selectNext(ctx)
	if err != nil {
		return nil, err
	}
	credentials, err := gateway.LoadCredentials(ctx, r.config.newCredentialsConfig(job, job.policy))
	if err != nil {
		target.release()
		return nil, err
	}
	run, ctx, err := startRun(ctx, r.config, job, target, credentials)
	if err != nil {
		target.release()
		return nil, err
	}
	return run, run.execute(ctx, target, selector)
}

// refusalError wraps an error that refuses a run after its record was stored. Such a run gets no result.
type refusalError struct{ error }

func (e refusalError) Unwrap() error { return e.error }

func isRefusal(err error) bool {
	_, found := errors.AsType[refusalError](err)
	return found || api.Explain(err).Reason == api.ReasonBadInput
}
