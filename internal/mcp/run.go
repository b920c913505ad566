package mcp

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/cordon/cordon/sandbox/api"
)

// defaultWaitTime is below the 60-second timeout that MCP clients apply to a tool call.
const defaultWaitTime = 50 * time.Second

// runTaskInput must not have a field that can extend a sandbox's permissions.
type runTaskInput struct {
	Command string   `json:"command,omitempty" jsonschema:"a shell command; set either this or prompt"`
	Prompt  string   `json:"prompt,omitempty" jsonschema:"a task for a coding agent; set either this or command"`
	Agent   string   `json:"agent,omitempty" jsonschema:"the agent for prompt, such as claude; default: the user's"`
	Name    string   `json:"name,omitempty" jsonschema:"a name for the run"`
	From    []string `json:"from,omitempty" jsonschema:"runs, by number or name, whose changes to start with"`
	Verify  []string `json:"verify,omitempty" jsonschema:"additional shell commands that must succeed afterwards"`

	Timeout uint32  `json:"timeout_seconds,omitempty" jsonschema:"the run's timeout; a shorter user setting wins"`
	Wait    *uint32 `json:"wait_seconds,omitempty" jsonschema:"time to wait (default 50); then poll with get_run"`

	//nolint:lll // a struct tag cannot be wrapped
	Tighten string `json:"tighten,omitempty" jsonschema:"YAML policy that only removes permissions: network.deny, files.hide, files.readonly, commands.deny, git.history"`
}

// task is a run that this server supervises.
type task struct {
	cancel context.CancelFunc
	// started receives the run's ID, unless the run fails before it starts.
	started chan int
	// done is closed after result and err are set.
	done   chan struct{}
	result *api.Result
	err    error
}

func (s *server) buildRequest(input runTaskInput) (api.Request, error) {
	request := api.Request{Name: input.Name, From: input.From, Tighten: input.Tighten}
	switch {
	case (input.Command == "") == (input.Prompt == ""), input.Command != "" && input.Agent != "":
		return request, api.NewInvalidArgumentError("a task is either a command, or a prompt for an agent",
			"Set exactly one of command and prompt.")
	case input.Command != "":
		request.Command = []string{"/bin/sh", "-c", input.Command}
	default:
		request.Agent = &api.AgentRequest{Name: input.Agent, Prompt: input.Prompt}
	}
	if err := s.applySettings(&request); err != nil {
		return request, err
	}
	if request.Agent != nil && request.Agent.Name == "" {
		return request, api.NewInvalidArgumentError("the prompt has no agent", "Set agent, such as claude.")
	}
	request.Verify = slices.Concat(request.Verify, input.Verify)
	timeout := time.Duration(input.Timeout) * time.Second
	if timeout > 0 && (request.Timeout == 0 || timeout < request.Timeout) {
		request.Timeout = timeout
	}
	return request, nil
}

// startTask executes request in a new goroutine.
func (s *server) startTask(request api.Request) *task {
	ctx, cancel := context.WithCancel(s.taskContext)
	newTask := &task{cancel: cancel, started: make(chan int, 1), done: make(chan struct{})}
	request.Started = func(runID int) {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.tasksByRunID[runID] = newTask
		newTask.started <- runID
	}
	s.taskGroup.Go(func() {
		defer close(newTask.done)
		defer cancel()
		newTask.result, newTask.err = s.client.Run(ctx, request)
	})
	return newTask
}

// runTask returns when the run ends, or when it has started and the wait time has elapsed.
func (s *server) runTask(ctx context.Context, input runTaskInput) (runStatus, error) {
	request, err := s.buildRequest(input)
	if err != nil {
		return runStatus{}, err
	}
	newTask := s.startTask(request)
	// Canceling the tool call stops the run, but returning from it does not.
	stopPropagation := context.AfterFunc(ctx, newTask.cancel)
	defer stopPropagation()

	waitTime := defaultWaitTime
	if input.Wait != nil {
		waitTime = time.Duration(*input.Wait) * time.Second
	}
	deadline := time.After(waitTime)
	select {
	case <-newTask.done:
	case runID := <-newTask.started:
		select {
		case <-newTask.done:
		case <-deadline:
			return s.getRun(ctx, getRunInput{Run: strconv.Itoa(runID)})
		}
	}
	if newTask.result == nil {
		return runStatus{}, newTask.err
	}
	return s.buildStatus(ctx, newTask.result)
}

type stopRunInput struct {
	Run string `json:"run" jsonschema:"the run's number or name"`
}

func (s *server) stopRun(ctx context.Context, input stopRunInput) (runStatus, error) {
	result, err := s.client.Get(ctx, input.Run)
	if err != nil {
		return runStatus{}, err
	}
	s.mutex.Lock()
	target, ok := s.tasksByRunID[result.ID]
	s.mutex.Unlock()
	if !ok {
		return runStatus{}, api.NewInvalidArgumentError(
			fmt.Sprintf("run %d was not started through this server", result.ID), "Ask the user to stop it.")
	}
	target.cancel()
	<-target.done
	if target.result == nil {
		return runStatus{}, target.err
	}
	return s.buildStatus(ctx, target.result)
}
