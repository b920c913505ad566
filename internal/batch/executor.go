package batch

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/yamlconf"
	"github.com/cordon/cordon/sandbox"
	"github.com/cordon/cordon/sandbox/api"
)

// The control files that a user can create in the directory of a batch file.
const (
	pauseFileName    = "PAUSE"
	guidanceFileName = "HUMAN_INPUT.md"
)

// executor runs the tasks of one File.Run call. It is immutable, and safe for concurrent use.
type executor struct {
	file    *File
	options Options
	client  *sandbox.Client
	// previousRuns maps each run name to its latest run before the batch started.
	previousRuns map[string]api.RunSummary
}

// executeTask runs task on top of parentRuns. It reuses a previous run that succeeded, and continues one that was
// interrupted or blocked.
func (e *executor) executeTask(ctx context.Context, task *Task, parentRuns []string) Outcome {
	request := e.file.buildRequest(task, e.options.BaseRequest, parentRuns, e.client.Root())
	previous := e.findPreviousRun(ctx, task, request)
	if previous.State == api.StateDone {
		return Outcome{
			State: api.StateDone, AlreadyDone: true, RunID: previous.ID, ChangeCount: previous.ChangeCount,
			NeedsMerge: previous.Review == api.ReviewPending, outputRuns: []string{strconv.Itoa(previous.ID)},
		}
	}
	batchDir := filepath.Dir(e.file.Path)
	if err := checkPauseFile(batchDir); err != nil {
		return newErrorOutcome(StateSkipped, err)
	}
	if previous.State == api.StateInterrupted || previous.State == api.StateBlocked {
		if err := e.continueFromRun(ctx, &request, previous.ID); err != nil {
			return newErrorOutcome(api.StateFailed, err)
		}
	}
	if err := appendGuidance(request.Agent, batchDir); err != nil {
		return newErrorOutcome(api.StateFailed, err)
	}
	return newRunOutcome(e.client.Run(ctx, request))
}

// findPreviousRun returns the latest run of task if it is equivalent to request, and otherwise the zero value.
func (e *executor) findPreviousRun(ctx context.Context, task *Task, request api.Request) api.RunSummary {
	previous, ok := e.previousRuns[task.Name]
	if !ok || e.options.RerunAll || previous.Review == api.ReviewDiscarded {
		return api.RunSummary{}
	}
	stored, err := e.client.GetRequest(ctx, strconv.Itoa(previous.ID))
	if err != nil {
		return api.RunSummary{}
	}
	// Earlier releases stored the key of the absolute path.
	if stored.Key != request.Key && stored.Key != computeKey(task, e.file.Path, request.From) {
		return api.RunSummary{}
	}
	if previous.State == api.StateDone && len(subtractChecks(request.Verify, stored.Verify)) > 0 {
		return api.RunSummary{}
	}
	return previous
}

// continueFromRun makes request start from the changes and the conversation of the run runID.
func (e *executor) continueFromRun(ctx context.Context, request *api.Request, runID int) error {
	restart, err := e.client.NewRestartRequest(ctx, strconv.Itoa(runID))
	if err != nil {
		return err
	}
	request.From = restart.From
	request.RequireChanges = restart.RequireChanges
	if request.Agent != nil {
		request.Agent.Prompt = restart.Agent.Prompt
		request.Agent.Resume = restart.Agent.Resume
	}
	return nil
}

// newRunOutcome converts the return values of Client.Run.
func newRunOutcome(result *api.Result, err error) Outcome {
	outcome := newErrorOutcome(api.StateFailed, err)
	if result == nil {
		return outcome
	}
	outcome.RunID = result.ID
	outcome.ChangeCount = len(result.Changes)
	outcome.outputRuns = []string{strconv.Itoa(result.ID)}
	outcome.NeedsMerge = err == nil && result.Review == api.ReviewPending
	// An error after a successful workload still fails the task.
	if err == nil || result.State != api.StateDone {
		outcome.State = result.State
	}
	return outcome
}

func checkPauseFile(batchDir string) error {
	path := filepath.Join(batchDir, pauseFileName)
	if _, err := os.Lstat(path); err == nil {
		return api.NewError(api.ReasonBlocked, "the batch is paused", "Delete "+path+", and run the batch again.")
	}
	return nil
}

// appendGuidance appends the guidance file in batchDir, if there is one, to the prompt of agent, which may be nil.
func appendGuidance(agent *api.AgentRequest, batchDir string) error {
	path := filepath.Join(batchDir, guidanceFileName)
	// A symlink is ignored, because it could copy any file of the host into the prompt.
	info, _ := os.Lstat(path)
	if agent == nil || info == nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := yamlconf.Read(path)
	if err != nil {
		return err
	}
	guidance := strings.TrimSpace(strings.ReplaceAll(yamlconf.DecodeText(file.Data), "\r\n", "\n"))
	if guidance != "" {
		agent.Prompt += "\n\nThe user adds this guidance:\n\n" + guidance
	}
	return nil
}
