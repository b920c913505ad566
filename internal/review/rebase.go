package review

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/internal/workspace/merge"
	"github.com/cordon/cordon/sandbox/api"
)

// NewRebaseRequest returns the request for a new run that has the pending changes of record on the current tree,
// and passes its checks there. Conflicts go to the agent agentName, or by default to the run's own agent.
func (r *Reviewer) NewRebaseRequest(ctx context.Context, record *store.Record, agentName string) (api.Request, error) {
	if record.Result.Review != api.ReviewPending {
		return api.Request{}, api.NewInvalidArgumentError(
			fmt.Sprintf("run %d has no pending changes to update", record.Result.ID),
			"`cordon list` shows which runs are pending.")
	}
	mergeRequest, _, err := r.NewMergeRequest(record, api.MergeOptions{AllowFlagged: true})
	if err != nil {
		return api.Request{}, err
	}
	mergeRequest.AllowConflicts = true
	outcome, err := r.execute(ctx, merge.Preview, mergeRequest)
	if err != nil {
		return api.Request{}, err
	}
	request := NewEmptyRebaseRequest(record)
	if len(outcome.Conflicts) > 0 {
		request.Agent = newConflictResolver(record.Request.Agent, agentName, outcome.Conflicts)
	}
	if request.Agent != nil {
		request.Command = nil
		request.MaxRetries = record.Request.MaxRetries
	}
	return request, nil
}

// NewEmptyRebaseRequest returns a request that reapplies the changes of record on the current tree, in a sandbox
// with the same settings, and runs `true` there.
func NewEmptyRebaseRequest(record *store.Record) api.Request {
	request := record.GetReusableRequest()
	request.Command = []string{"true"}
	request.From = []string{strconv.Itoa(record.Result.ID)}
	request.Rebase = true
	request.Name = ""
	request.Agent = nil
	request.Publish = nil
	request.MaxRetries = 0
	request.RequireChanges = false
	return request
}

// newConflictResolver returns the request for the agent name, or else for original, to resolve conflicts. It
// returns nil if there is neither.
func newConflictResolver(original *api.AgentRequest, name string, conflicts []merge.Conflict) *api.AgentRequest {
	var prompt strings.Builder
	prompt.WriteString("The project has changed since the work in this directory was done, " +
		"and the two have been merged. These files conflict:\n\n")
	for _, conflict := range conflicts {
		prompt.WriteString("- " + conflict.String() + "\n")
	}
	prompt.WriteString("\nIn a text file, the project's lines follow `<<<<<<< checkout` and the work's lines end at " +
		"`>>>>>>> run`. Resolve each conflict so that both sides keep their intent, remove the markers, " +
		"and change nothing else.\n")
	if original != nil && original.Prompt != "" {
		prompt.WriteString("\nThe work was done for this task:\n\n" + original.Prompt)
	}
	switch {
	case original != nil && (name == "" || name == original.Name):
		return &api.AgentRequest{
			Name:      original.Name,
			Prompt:    prompt.String(),
			Model:     original.Model,
			MaxTokens: original.MaxTokens,
			UseAPIKey: original.UseAPIKey,
		}
	case name != "":
		return &api.AgentRequest{Name: name, Prompt: prompt.String()}
	default:
		return nil
	}
}
