//go:build linux

package terminal

import (
	"testing"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/internal/testkit/screen"
	"github.com/cordon/cordon/sandbox/api"
)

func runShell(env *testkit.Env, script string) testkit.CommandResult {
	env.T.Helper()
	return env.Run(env.Command("bash", "-o", "pipefail", "-c", script))
}

func TestFailedWriteOfWorkloadOutputFailsRun(t *testing.T) {
	t.Parallel()
	env := testkit.New(t)
	runShell(env, "cordon run --apply -- sh -c 'touch made; cat README.md' >/dev/full").
		AssertExitCode(4).AssertContains("write to stdout: no space left on device")
	if result := env.Result(); result.Review != api.ReviewPending || result.Reason == api.ReasonOK {
		t.Errorf("review = %s and reason = %s, expected a pending, failed run", result.Review, result.Reason)
	}
	env.Cordon("logs").AssertExitCode(0).AssertContains("hello")

	runShell(env, "cordon run --max-retries 2 -- yes >/dev/full").AssertExitCode(4)
	if attempts := env.Result().Attempts; attempts != 1 {
		t.Errorf("attempts = %d, expected 1", attempts)
	}
	runShell(env, "cordon run -- sh -c 'echo warning >&2' 2>/dev/full").AssertExitCode(4)
	runShell(env, "cordon run -- true >/dev/full").AssertExitCode(0)
}

func TestFailedWriteOfCommandOutputIsError(t *testing.T) {
	t.Parallel()
	env := testkit.New(t)
	env.RunInSandbox("echo printed; echo content > made").AssertExitCode(0)
	env.Write(env.Root+"/bin/stub", "#!/bin/sh\necho answer\n")
	env.Write(env.Home+"/.config/cordon/agents/stub.yml", "program: stub\nunattended: ['{{prompt}}']\n")
	env.Variables = append(env.Variables, "PATH="+env.Sh(`chmod +x ../bin/stub; echo `+env.Root+`/bin:"$PATH"`))
	env.Cordon("shim", "stub", env.Root+"/shims").AssertExitCode(0)
	env.RunInSandbox("sleep 1000", "--detach").AssertExitCode(0)
	t.Cleanup(func() { env.Cordon("stop", "2") })
	for _, command := range []string{
		"cordon diff 1", "cordon diff 1 --json", "cordon logs 1", "cordon show 1", "cordon list", "cordon export 1 -",
		"cordon status", "cordon wait --any 1", "cordon version", "cordon --help", "cordon completion bash",
		"cordon exec 2 -- echo printed", "cordon run --json -- true", "cordon run --agent stub task", "../shims/stub",
	} {
		runShell(env, command+" >/dev/full").AssertExitCode(4).AssertContains("write to stdout: no space left on device").
			AssertNotContains("cordon gc")
	}
}

func TestClosedPipeIsNoOutputError(t *testing.T) {
	t.Parallel()
	env := testkit.New(t)
	env.RunInSandbox("seq 200000 | tee numbers").AssertExitCode(0)
	for _, command := range []string{"cordon diff 1", "cordon logs 1"} {
		if outcome := runShell(env, command+" | head -1").AssertExitCode(141); outcome.Stderr != "" {
			t.Errorf("expected no message, but %s", outcome)
		}
	}
	runShell(env, "cordon run -- yes | head -1").AssertExitCode(1).AssertContains("broken pipe").
		AssertNotContains("incomplete")
	runShell(env, "cordon run -- sh -c 'yes; touch made' | head -1").AssertExitCode(0)
	// The exit code is 0 if cordon writes before the reader exits, and 141 (SIGPIPE) otherwise.
	runShell(env, "cordon run -q --json -- true | true || [ $? = 141 ]").AssertExitCode(0).AssertNotContains("doctor")
}

func TestApplyConfirmationReadsFirstAnswer(t *testing.T) {
	t.Parallel()
	env := testkit.New(t)
	s := screen.Open(env)
	s.Enter(`cordon run --apply -- sh -c 'echo flagged > .envrc'; echo "exited with $?"`)
	s.WaitForText("Merge it? [y/N]")
	s.Enter("y")
	s.WaitForText("exited with 0")
	if content := env.Read(".envrc"); content != "flagged\n" {
		t.Errorf(".envrc = %q after the merge was confirmed", content)
	}
}
