package batch

import (
	"context"
	"errors"

	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/sandbox"
	"github.com/cordon/cordon/sandbox/api"
)

// Options configure File.Run.
type Options struct {
	// BaseRequest is the request that each task extends. Its Agent must be set, and holds the defaults for prompts.
	BaseRequest api.Request
	// MaxJobs is the number of tasks that may run concurrently. It must be at least 1.
	MaxJobs int
	// RerunAll ignores the previous runs of the file.
	RerunAll bool
	// OnTaskEnded is called with each task's outcome, never concurrently.
	OnTaskEnded func(Outcome)
}

// StateSkipped is the state of a task that was not started.
const StateSkipped api.State = "skipped"

// Outcome is the result of one task.
type Outcome struct {
	Task string `json:"task"`
	// State is the state of the task's run, or StateSkipped.
	State api.State `json:"state"`
	// AlreadyDone is true if the task had succeeded before this batch started.
	AlreadyDone bool   `json:"earlier,omitempty"`
	Cause       string `json:"cause,omitempty"`
	Fix         string `json:"fix,omitempty"`
	// RunID is 0 if the task has no run.
	RunID       int `json:"run,omitempty"`
	ChangeCount int `json:"changes"`
	// NeedsMerge is true for a pending run whose changes no later task of the batch includes.
	NeedsMerge bool `json:"to_merge,omitempty"`
	// Err contributes to the exit code of the batch.
	Err error `json:"-"`

	// outputRuns are the runs that a dependent task starts from.
	outputRuns []string
}

func newErrorOutcome(state api.State, err error) Outcome {
	explanation := api.Explain(err)
	return Outcome{State: state, Cause: explanation.Cause, Fix: explanation.Fix, Err: err}
}

// Run executes the tasks that have not succeeded yet, and returns an outcome for every task, in file order.
func (f *File) Run(ctx context.Context, client *sandbox.Client, options Options) (Summary, error) {
	// Other errors are ignored, so that a file system without flock(2) can still hold a batch file.
	lock, err := fsutil.Lock(f.Path, fsutil.Exclusive|fsutil.NoWait)
	if errors.Is(err, fsutil.ErrLocked) {
		return nil, api.NewInvalidArgumentError("another cordon process is running "+f.Path,
			"Wait for it to exit; `cordon list` shows its progress.")
	}
	defer lock.Close()

	summaries, err := client.ListSummaries(ctx)
	if err != nil {
		return nil, err
	}
	taskExecutor := &executor{file: f, options: options, client: client, previousRuns: map[string]api.RunSummary{}}
	for _, summary := range summaries {
		taskExecutor.previousRuns[summary.Name] = summary
	}
	for _, task := range f.Tasks {
		if task.Prompt != "" && f.getAgentName(task, options.BaseRequest) == "" {
			return nil, task.newError(task.Name+" has a prompt and no agent",
				"Add `agent: claude`, or use --agent or the `agent` setting.")
		}
	}
	return newScheduler(f.Tasks, options, taskExecutor.executeTask).runTasks(ctx), nil
}
