//go:build linux

package agents

import (
	"testing"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/sandbox/api"
)

func TestSayAndResumeRejectFlagsThatLiveRunCannotApply(t *testing.T) {
	t.Parallel()
	env := newStubAgentEnv(testkit.New(t))
	env.runAgent("--detach", waitForReleaseScript).AssertExitCode(0)
	t.Cleanup(func() { env.Cordon("stop", "1") })
	env.Cordon("pause", "1").AssertExitCode(0)
	for flag, value := range map[string]string{
		"--allow": "example.test", "--secret": "STUB_KEY@example.test", "--env": "A=b", "--mount": env.Home,
		"--host-port": "8080", "--timeout": "5m", "--model": "other", "--max-tokens": "9", "--verify": "false",
		"--trust": "true", "--apply": "true",
	} {
		env.Cordon("say", "1", flag+"="+value, "touch rejected").AssertExitCode(3).AssertContains(flag, "cordon stop 1")
		env.Cordon("resume", "1", flag+"="+value).AssertExitCode(3).AssertContains(flag, "cordon stop 1")
	}
	if state := env.Result().State; state != api.StatePaused {
		t.Errorf("state = %s after rejected commands, expected paused", state)
	}
	if outcome := env.Cordon("resume", "1", "--detach").AssertExitCode(0); outcome.Stdout != "1\n" {
		t.Errorf("expected the run's ID on stdout, but %s", outcome)
	}

	// The advice works: after stop, the same flag applies to a follow-up.
	env.Cordon("stop", "1").AssertExitCode(0)
	env.installProgram("stub", "#!/bin/sh\nprintf %s \"$1\" > prompt\n")
	env.Cordon("say", "1", "--verify", "false", "accepted").AssertExitCode(1)
	env.assertReason(api.ReasonVerifyFailed)
	env.Cordon("diff").AssertExitCode(0).AssertContains("accepted").AssertNotContains("rejected")
}

func TestResumeRejectsAgentFlagsForPlainCommand(t *testing.T) {
	t.Parallel()
	env := testkit.New(t)
	env.RunInSandbox("sleep 1000", "--detach", "--timeout", "20s").AssertExitCode(0)
	env.Cordon("stop", "1").AssertExitCode(0)
	env.Cordon("resume", "1", "--model", "other").AssertExitCode(3).AssertContains("--model", "no agent")
}
