//go:build linux

package agents

import (
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/internal/testkit/agentcli"
	"github.com/cordon/cordon/internal/testkit/model"
	"github.com/cordon/cordon/sandbox/api"
)

const waitForReleaseScript = "until [ -e /tmp/go ]; do sleep 0.05; done"

func TestSayQueuesTextForTheNextTurn(t *testing.T) {
	t.Parallel()
	env := newRealAgentEnv(testkit.New(t), agentcli.Claude, model.Shell(waitForReleaseScript), model.Reply("First."),
		model.Reply("Second."))
	env.runAgent("--detach", "begin").AssertExitCode(0)
	env.Cordon("say", "1", "and one more thing").AssertExitCode(0)
	env.Cordon("exec", "1", "--", "touch", "/tmp/go").AssertExitCode(0)
	env.Cordon("wait", "1").AssertExitCode(0)
	env.assertLastRequestContains("begin", "First.", "and one more thing")
}

func TestResumeContinuesWithFilesAndConversation(t *testing.T) {
	t.Parallel()
	env := newRealAgentEnv(testkit.New(t), agentcli.Codex, model.Shell("echo half > half"),
		model.Reply("BLOCKED: I need pypi.org"))
	env.runAgent("--name", "feature", "build the feature").AssertExitCode(1)
	env.assertReason(api.ReasonBlocked)
	env.model.SetScript(model.Shell("cp half whole"), model.Reply("Done."))
	env.Cordon("resume", "feature").AssertExitCode(0)
	env.assertLastRequestContains("build the feature", "I need pypi.org")
	env.assertChangedPaths("half", "whole")
	env.Cordon("resume", "feature").AssertExitCode(3).AssertContains("is done")
}

func TestAnInteractiveAgentAtAPromptNeedsInput(t *testing.T) {
	t.Parallel()
	env := newStubAgentEnv(testkit.New(t))
	env.writeConfig(`prompt_patterns: ['Shall I .*\?']`)
	env.runAgent("--detach", "--",
		`printf 'Delete it? [y/N] '; read first; printf 'Shall I go on?'; read _; echo "$first" > answer`).AssertExitCode(0)
	for _, step := range [][2]string{{"Delete it?", "deny"}, {"Shall I go on?", "approve"}} {
		testkit.WaitUntil(t, step[0], func() bool { return strings.Contains(env.Result().Question, step[0]) })
		env.Cordon("status", "--oneline").AssertExitCode(0).AssertContains("1 needs input")
		env.Cordon(step[1], "1").AssertExitCode(0)
	}
	env.Cordon("wait", "1").AssertExitCode(0)
	env.Cordon("diff").AssertExitCode(0).AssertContains("+n\n")
}

func TestAgentsRunOnAnyImageAndEngine(t *testing.T) {
	t.Parallel()
	registry := testkit.StartRegistry()
	t.Cleanup(registry.Close)
	testkit.RequireProgram(t, "busybox")
	image, err := registry.PushBusybox("busybox:test")
	testkit.Must(t, err)
	for name, engine := range map[string]func(*testing.T, *testkit.Env){
		"native": func(*testing.T, *testkit.Env) {},
		"docker": func(t *testing.T, env *testkit.Env) { testkit.GetSharedDaemon(t, testkit.RemoteDocker).Configure(env) },
	} {
		for _, cli := range agentcli.All() {
			t.Run(name+"/"+cli.Name, func(t *testing.T) {
				env := newRealAgentEnv(testkit.New(t), cli, model.Shell("echo $CORDON_SANDBOX > where"), model.Reply("Done."))
				engine(t, env.Env)
				env.runAgent("--engine", name, "--image", image, "say where").AssertExitCode(0)
				env.assertChangedPaths("where")
				env.assertCredentialUsed(agentcli.Key)
			})
		}
	}
}

func TestARealAgentUsesTheMCPServer(t *testing.T) {
	t.Parallel()
	server := model.Start(t,
		model.Call("mcp__cordon__run_task",
			`{"command": "echo $((6*7))-inside > made", "tighten": "network: {allow: [example.test]}"}`),
		model.Call("mcp__cordon__run_task", `{"command": "echo $((6*7))-inside > made"}`),
		model.Call("mcp__cordon__get_diff", `{}`), model.Reply("Reviewed."))
	env := &agentEnv{Env: testkit.New(t), cli: agentcli.Claude, model: server}
	env.cli.ConfigureUnsandboxed(env.Env, server.URL)
	env.Write(env.Root+"/mcp.json", `{"mcpServers": {"cordon": {"command": "cordon", "args": ["mcp"]}}}`)
	env.Run(env.Command(env.cli.Path(), append(env.cli.BuildArgs("delegate"), "--mcp-config", env.Root+"/mcp.json")...)).
		AssertExitCode(0).
		AssertContains("mcp__cordon__list_runs").AssertNotContains("mcp__cordon__merge", "mcp__cordon__approve",
		"mcp__cordon__trust")
	env.assertLastRequestContains("may only tighten", "+42-inside")
	env.assertFileContent("made", "")
	if result := env.Result(); result.ID != 1 || result.Review != api.ReviewPending {
		t.Errorf("the run is %+v", result)
	}
}
