package batch

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/sandbox/api"
)

// buildRequest returns base extended by task, which starts from parentRuns. root is the work tree.
func (f *File) buildRequest(task *Task, base api.Request, parentRuns []string, root string) api.Request {
	request := base
	request.Name = task.Name
	request.Command = task.Command
	request.From = slices.Concat(base.From, parentRuns)
	request.Requires = task.Requires
	request.Produces = task.Produces
	request.RequireChanges = task.RequireChanges
	request.Timeout = *cmp.Or(task.Timeout, &base.Timeout)
	request.MaxRetries = *cmp.Or(task.MaxRetries, &base.MaxRetries)
	request.Verify = slices.Concat(base.Verify, subtractChecks(task.Verify, base.Verify))
	request.Agent = f.buildAgentRequest(task, base)
	// The path is relative so that the key survives a move of the work tree.
	request.Key = computeKey(task, strings.TrimPrefix(f.Path, root+"/"), request.From)
	return request
}

// buildAgentRequest returns nil if task has no prompt.
func (f *File) buildAgentRequest(task *Task, base api.Request) *api.AgentRequest {
	if task.Prompt == "" {
		return nil
	}
	agent := *base.Agent
	agent.Name = f.getAgentName(task, base)
	if base.Agent.Name != "" && !strings.EqualFold(base.Agent.Name, agent.Name) {
		agent.Model = "" // a model name is specific to one agent
	}
	agent.Prompt = task.Prompt
	agent.RequireModel = agent.RequireModel || task.Model != ""
	agent.Model = cmp.Or(task.Model, agent.Model)
	agent.MaxTokens = cmp.Or(task.MaxTokens, agent.MaxTokens)
	return &agent
}

func (f *File) getAgentName(task *Task, base api.Request) string {
	if f.isOrchestratorPlan {
		return cmp.Or(base.Agent.Name, "claude") // the default of both autospec and Auto-Claude
	}
	return cmp.Or(task.Agent, base.Agent.Name)
}

// computeKey returns the Request.Key by which a stored run is recognized as a run of task.
func computeKey(task *Task, batchPath string, parentRuns []string) string {
	definition, _ := json.Marshal(task)
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(definition, "%q %q", batchPath, parentRuns)))
}

// subtractChecks returns the elements of checks that are not in excluded.
func subtractChecks(checks, excluded []string) []string {
	return slices.DeleteFunc(slices.Clone(checks), func(check string) bool { return slices.Contains(excluded, check) })
}
