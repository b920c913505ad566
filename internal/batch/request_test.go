package batch

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/cordon/cordon/sandbox/api"
)

func TestKeyKeepsItsStoredFormat(t *testing.T) {
	t.Parallel()
	const hashed = `{"Name":"a","Command":["make"],"Agent":"","Prompt":"","Model":"","MaxTokens":0,"Requires":null,` +
		`"Produces":null,"Verify":null,"Timeout":null,"MaxRetries":null,"RequireChanges":false}"tasks.yml" ["1" "2"]`
	file := &File{Path: "/repo/tasks.yml"}
	task := &Task{Name: "a", Command: Command{"make"}}
	request := file.buildRequest(task, api.Request{From: []string{"1"}}, []string{"2"}, "/repo")
	if expected := fmt.Sprintf("%x", sha256.Sum256([]byte(hashed))); request.Key != expected {
		t.Errorf("got key %s, expected %s", request.Key, expected)
	}
}

func TestTaskOverridesLimitsAndAddsChecks(t *testing.T) {
	t.Parallel()
	base := api.Request{Timeout: time.Hour, MaxRetries: 3, Verify: []string{"lint"}, Agent: &api.AgentRequest{}}
	task := &Task{Command: Command{"x"}, Timeout: new(time.Duration(0)), Verify: []string{"test", "lint"}}
	request := new(File).buildRequest(task, base, nil, "/")
	if request.Timeout != 0 || request.MaxRetries != 3 || request.Agent != nil ||
		!slices.Equal(request.Verify, []string{"lint", "test"}) {
		t.Errorf("got %+v", request)
	}
}

func TestBaseModelAppliesOnlyToTheBaseAgent(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		isPlan                          bool
		baseAgent, taskAgent, taskModel string
		expected                        string
	}{
		{baseAgent: "claude", expected: "claude/base"},
		{baseAgent: "claude", taskAgent: "Claude", expected: "Claude/base"},
		{baseAgent: "claude", taskAgent: "codex", expected: "codex/"},
		{baseAgent: "claude", taskAgent: "codex", taskModel: "small", expected: "codex/small"},
		{taskAgent: "codex", expected: "codex/base"},
		{isPlan: true, expected: "claude/base"},
	} {
		file := &File{isOrchestratorPlan: test.isPlan}
		agent := file.buildAgentRequest(&Task{Prompt: "x", Agent: test.taskAgent, Model: test.taskModel},
			api.Request{Agent: &api.AgentRequest{Name: test.baseAgent, Model: "base"}})
		if actual := agent.Name + "/" + agent.Model; actual != test.expected {
			t.Errorf("%+v: got %s", test, actual)
		}
	}
}

func TestGuidanceIsReadOnlyFromARegularFile(t *testing.T) {
	t.Parallel()
	regularDir, symlinkDir := t.TempDir(), t.TempDir()
	target := filepath.Join(regularDir, guidanceFileName)
	writeFile(t, target, "\ufeffone\r\ntwo\r\n")
	if err := os.Symlink(target, filepath.Join(symlinkDir, guidanceFileName)); err != nil {
		t.Fatal(err)
	}
	for dir, expected := range map[string]string{
		regularDir: "x\n\nThe user adds this guidance:\n\none\ntwo", symlinkDir: "x", t.TempDir(): "x",
	} {
		agent := &api.AgentRequest{Prompt: "x"}
		if err := appendGuidance(agent, dir); err != nil || agent.Prompt != expected {
			t.Errorf("got %q, %v, expected %q", agent.Prompt, err, expected)
		}
	}
}

func TestPauseFileBlocksTasks(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := checkPauseFile(dir); err != nil {
		t.Errorf("without the file: %v", err)
	}
	writeFile(t, filepath.Join(dir, pauseFileName), "")
	if err := checkPauseFile(dir); api.Explain(err).Reason != api.ReasonBlocked {
		t.Errorf("with the file: %v", err)
	}
}

func TestRunErrorFailsTheTask(t *testing.T) {
	t.Parallel()
	failure := errors.New("failure")
	for _, test := range []struct {
		result             *api.Result
		err                error
		expectedState      api.State
		expectedNeedsMerge bool
	}{
		{nil, failure, api.StateFailed, false},
		{&api.Result{State: api.StateDone, Review: api.ReviewPending}, nil, api.StateDone, true},
		{&api.Result{State: api.StateDone, Review: api.ReviewPending}, failure, api.StateFailed, false},
		{&api.Result{State: api.StateInterrupted}, failure, api.StateInterrupted, false},
	} {
		outcome := newRunOutcome(test.result, test.err)
		if outcome.State != test.expectedState || outcome.NeedsMerge != test.expectedNeedsMerge {
			t.Errorf("%+v: got %+v", test, outcome)
		}
	}
}
