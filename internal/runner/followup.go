package runner

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/internal/supervisor"
	"github.com/cordon/cordon/sandbox/api"
)

const restartPrompt = "You were stopped before the task was done. Your changes so far are in place. " +
	"Go on, and finish it."

// NewFollowUpRequest returns the request that continues the files and the conversation of record with prompt.
func NewFollowUpRequest(record *store.Record, prompt string) (api.Request, error) {
	id := record.Result.ID
	request := record.GetReusableRequest()
	if request.Agent == nil {
		return request, supervisor.NewNoAgentError(id)
	}
	if request.Agent.Passthrough {
		request.Command = nil // it was a whole command line, for another task
	}
	request.From = []string{strconv.Itoa(id)}
	request.Agent.Prompt = prompt
	request.Agent.Resume = id
	request.Agent.Passthrough = false
	return request, nil
}

// NewRestartRequest returns the request that continues the interrupted or blocked run of record.
func (r *Runner) NewRestartRequest(record *store.Record) (api.Request, error) {
	id := strconv.Itoa(record.Result.ID)
	if state := record.Result.State; state != api.StateInterrupted && state != api.StateBlocked {
		return api.Request{}, api.NewInvalidArgumentError(
			fmt.Sprintf("run %s is %s, and not paused, interrupted or blocked", id, state),
			"To build on it, use `cordon run --from "+id+"`.")
	}
	request := record.GetReusableRequest()
	var err error
	switch {
	case record.Changes == nil: // it never began, and starts as it would have
		return request, nil
	case request.Agent == nil:
		request.From = []string{id}
		request.Rebase = false
	case request.Agent.Prompt == "":
		request, err = NewFollowUpRequest(record, "")
	default:
		request, err = NewFollowUpRequest(record, restartPrompt)
	}
	request.RequireChanges = request.RequireChanges && !r.hasOwnFileChanges(record)
	return request, err
}

// hasOwnFileChanges reports whether record has a file change that none of its ancestors has.
func (r *Runner) hasOwnFileChanges(record *store.Record) bool {
	ancestors, _ := r.config.Tree.Store.LoadWithChanges(record.Result.From) // the restart reports a damaged one
	inherited := map[changeset.File]bool{}
	for _, ancestor := range ancestors {
		for _, file := range ancestor.Changes.Files {
			inherited[file] = true
		}
	}
	return slices.ContainsFunc(record.Changes.Files, func(file changeset.File) bool { return !inherited[file] })
}
