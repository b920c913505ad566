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

func TestARateLimitIsNotRetriedAndKeepsTheWork(t *testing.T) {
	t.Parallel()
	env := newRealAgentEnv(testkit.New(t), agentcli.Codex, model.Shell("echo half > work.txt"), model.FailWithStatus(429))
	env.runAgent("--max-retries", "2", "work").AssertExitCode(1).AssertContains("rate limit", "cordon say")
	if result := env.assertReason(api.ReasonRateLimited); result.Attempts != 1 {
		t.Errorf("attempts = %d, expected 1", result.Attempts)
	}
	env.assertChangedPaths("work.txt")
}

func TestTransientRateLimitIsNotAFailure(t *testing.T) {
	t.Parallel()
	env := newStubAgentEnv(testkit.New(t), model.FailWithStatus(429))
	env.runAgent("think || think").AssertExitCode(0)
}

func TestMaxTokensEndsTheRunAndSayContinues(t *testing.T) {
	t.Parallel()
	env := newRealAgentEnv(testkit.New(t), agentcli.Claude, model.Shell("echo again >> work.txt"))
	env.runAgent("--max-tokens", "300", "never stop").AssertExitCode(1).AssertContains("--max-tokens allows 300")
	env.assertReason(api.ReasonLimit)
	env.assertChangedPaths("work.txt")
	if requestCount := len(env.model.Requests()); requestCount > 4 {
		t.Errorf("the model received %d requests, expected at most 4", requestCount)
	}
	env.model.SetScript(model.Reply("Enough."))
	env.Cordon("say", "1", "wrap it up").AssertExitCode(0)
	env.assertLastRequestContains("never stop", "wrap it up")
}

func TestTokensAreCountedOutsideTheSandbox(t *testing.T) {
	t.Parallel()
	env := newStubAgentEnv(testkit.New(t))
	const silent = "trap '' TERM; think; think; think; think; think; think"
	env.runAgent(silent).AssertExitCode(0)
	usage := env.Result().Usage
	if usage.InputTokens != 6*model.InputTokens || usage.OutputTokens != 6*model.OutputTokens {
		t.Errorf("six steps used %+v", usage)
	}
	env.runAgent("--max-tokens", "200", silent).AssertExitCode(1)
	env.assertReason(api.ReasonLimit)
}

func TestABlockedAgentGivesItsReason(t *testing.T) {
	t.Parallel()
	env := newStubAgentEnv(testkit.New(t))
	env.runAgent("--max-retries", "2", `touch part; say 'I did a part.\n**BLOCKED:** I need pypi.test \u001b[2J'`).
		AssertExitCode(1).
		AssertContains("is blocked: I need pypi.test").AssertNotContains("\x1b")
	if result := env.assertReason(api.ReasonBlocked); result.State != api.StateBlocked || result.Attempts != 1 {
		t.Errorf("%s after %d attempts", result.State, result.Attempts)
	}
	env.assertChangedPaths("part")
	env.runAgent(`say 'BLOCKED: for a while'; say 'The log said BLOCKED: but I got there.'`).AssertExitCode(0)
}

func TestAFailingAgentUsesItsRetriesAndKeepsItsCode(t *testing.T) {
	t.Parallel()
	env := newStubAgentEnv(testkit.New(t))
	env.runAgent("exit 7").AssertExitCode(1)
	if code := env.assertReason(api.ReasonCommandFailed).CommandExitCode; *code != 7 {
		t.Errorf("command exit code = %d, expected 7", *code)
	}
	env.installProgram("stub", "#!/bin/sh\nprintf %s \"$1\" > heard\n")
	env.runAgent("--max-retries", "1", "--verify", "echo $((40+2)) is wrong; false", "the first task").AssertExitCode(2)
	// An agent that cannot resume receives the original prompt again.
	env.Cordon("diff").AssertExitCode(0).AssertContains("the first task", "42 is wrong")
}

func TestPromptsComeFromFilesAndTheAgentFromSettings(t *testing.T) {
	t.Parallel()
	env := newStubAgentEnv(testkit.New(t))
	env.writeConfig("agent: stub\n")
	env.Write(env.Root+"/prompt.md", "\ufeffsay first\r\nsay \"second $2\"\r\n")
	env.Cordon("run", "--prompt-file", env.Root+"/prompt.md", "--", "extra").AssertExitCode(0).
		AssertContains("first\nsecond extra\n")
	piped := env.Command(testkit.Binary(), "run", "--prompt-file", "-")
	piped.Stdin = strings.NewReader("say piped")
	env.Run(piped).AssertExitCode(0).AssertContains("piped\n")
	env.Cordon("run", "--", "echo", "a plain command").AssertExitCode(0).AssertContains("a plain command").
		AssertNotContains("STUB_KEY")
	env.Cordon("run", " ").AssertExitCode(3).AssertContains("the prompt is empty")
	env.Cordon("say", "3", "hello").AssertExitCode(3).AssertContains("has no agent")
}

func TestALongPromptReachesARealAgentWhole(t *testing.T) {
	t.Parallel()
	env := newRealAgentEnv(testkit.New(t), agentcli.Claude, model.Reply("Read."))
	env.Write(env.Root+"/prompt.md", "--starts like a flag\n"+strings.Repeat("More than an argument can hold. ", 5000)+
		"The very end.")
	env.runAgent("--prompt-file", env.Root+"/prompt.md").AssertExitCode(0)
	env.assertLastRequestContains("--starts like a flag", "The very end.", `"model":"`+env.cli.Model)
}

func TestSkillsAreCopiedAndExclusionsAreReported(t *testing.T) {
	t.Parallel()
	env := newStubAgentEnv(testkit.New(t))
	env.Write(env.Home+"/dotfiles/review/SKILL.md", "Review twice.\n")
	env.Write(env.Home+"/dotfiles/review/.env", "made-up-skill-secret\n")
	env.Write(env.Home+"/.stub/settings.json", "made-up-settings-secret\n")
	env.Sh("ln -s ~/dotfiles ~/.stub/skills")
	env.runAgent("grep -rh . ~/.stub").AssertExitCode(0).AssertContains("Review twice.").
		AssertNotContains("made-up-skill-secret", "made-up-settings-secret")
	env.Cordon("show").AssertExitCode(0).AssertContains("ran without ~/.stub/settings.json")
}
