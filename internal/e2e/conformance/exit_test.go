//go:build linux

package conformance

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/sandbox/api"
)

func TestSuccess(t *testing.T) {
	runOnEngines(t, func(t *testing.T, env *engineEnv) {
		env.Cordon("run", "--", "true").AssertExitCode(0)
		if result := env.assertOutcome(0, api.ReasonOK); result.State != api.StateDone || result.Review != api.ReviewNone {
			t.Errorf("a run that changed nothing is %s, %s", result.State, result.Review)
		}
	})
}

func TestWorkloadExitCodeIsDistinctFromCordons(t *testing.T) {
	runOnEngines(t, func(t *testing.T, env *engineEnv) {
		for _, code := range []int{2, 125, 127} {
			env.RunInSandbox(fmt.Sprint("exit ", code)).AssertExitCode(1)
			if actual := env.assertOutcome(1, api.ReasonCommandFailed).CommandExitCode; actual == nil || *actual != code {
				t.Errorf("command_exit_code is %v, expected %d", actual, code)
			}
		}
		env.RunInSandbox("exit 42", "--exit-code=raw").AssertExitCode(42)
		env.RunInSandbox("kill -KILL $$").AssertExitCode(1)
		env.assertOutcome(1, api.ReasonCommandFailed)
	})
}

func TestMissingCommand(t *testing.T) {
	runOnEngines(t, func(_ *testing.T, env *engineEnv) {
		env.Cordon("run", "--", "no-such-program").AssertExitCode(4).AssertContains("no-such-program")
		env.assertOutcome(4, api.ReasonMissingDependency)
		env.Cordon("run", "--", "./README.md").AssertExitCode(4).AssertContains("README.md")
	})
}

func TestRetriesBuildOnEarlierAttempts(t *testing.T) {
	runOnEngines(t, func(t *testing.T, env *engineEnv) {
		env.RunInSandbox("echo x >> tries; exit 1", "--max-retries=1").AssertExitCode(2)
		if attempts := env.assertOutcome(2, api.ReasonRetriesExhausted).Attempts; attempts != 2 {
			t.Errorf("%d attempts, expected 2", attempts)
		}
		env.Cordon("merge").AssertExitCode(0)
		env.assertFileContent("tries", "x\nx\n")
	})
}

func TestVerifySeesChangesButNoTemporaryFiles(t *testing.T) {
	runOnEngines(t, func(_ *testing.T, env *engineEnv) {
		const script = `echo new > made; rm README.md; touch /tmp/leftover "$HOME/leftover"`
		env.RunInSandbox(script, `--verify=test -f made && test ! -e README.md && test ! -e /tmp/leftover && `+
			`test ! -e "$HOME/leftover"`).AssertExitCode(0)
		env.RunInSandbox(script, "--verify=test -e README.md").AssertExitCode(1)
		env.assertOutcome(1, api.ReasonVerifyFailed)
	})
}

func TestRequireChanges(t *testing.T) {
	runOnEngines(t, func(_ *testing.T, env *engineEnv) {
		env.RunInSandbox("touch README.md", "--require-changes").AssertExitCode(1)
		env.assertOutcome(1, api.ReasonNoChanges)
	})
}

func TestSignalsReachTheWorkload(t *testing.T) {
	runOnEngines(t, func(_ *testing.T, env *engineEnv) {
		for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
			run := env.startRun(fmt.Sprintf(`trap 'echo tidied > tidied; exit 0' %d; echo ready
				while :; do sleep 1 & wait $! || :; done`, signal))
			run.sendSignal(signal)
			run.waitForExitCode(128 + int(signal))
			if changes := env.assertOutcome(128+int(signal), api.ReasonInterrupted).Changes; len(changes) != 1 {
				env.T.Errorf("after %v the changes are %+v", signal, changes)
			}
		}
	})
}

func TestStdioIsTransparent(t *testing.T) {
	runOnEngines(t, func(t *testing.T, env *engineEnv) {
		var input strings.Builder
		for i := range 1 << 20 {
			input.WriteByte(byte(i * 7 >> (i % 5)))
		}
		cmd := env.Command(testkit.Binary(), "run", "--quiet", "--", "sh", "-ec",
			"cat; echo one >&2; echo two > /dev/stderr; test ! -t 0")
		cmd.Stdin = strings.NewReader(input.String())
		if out := env.Run(cmd); out.Code != 0 || out.Stdout != input.String() || out.Stderr != "one\ntwo\n" {
			t.Errorf("exit %d, %d of %d bytes came through, stderr %q", out.Code, len(out.Stdout), input.Len(), out.Stderr)
		}
	})
}

func TestOutputIsLive(t *testing.T) {
	runOnEngines(t, func(_ *testing.T, env *engineEnv) {
		run := env.startRun("echo ready; read _; echo answered")
		run.sendNewline()
		run.waitForOutput("answered")
		run.waitForExitCode(0)
	})
}

func TestClosedStdoutEndsTheWorkload(t *testing.T) {
	runOnEngines(t, func(t *testing.T, env *engineEnv) {
		if actual := env.Sh("cordon run -- yes | head -n 1"); actual != "y" {
			t.Errorf("unexpected output %q", actual)
		}
		if state := env.Result().State; !state.Ended() {
			t.Errorf("the run is %s", state)
		}
	})
}

func TestNothingOutlivesARun(t *testing.T) {
	runOnEngines(t, func(t *testing.T, env *engineEnv) {
		child := newSleepCommand()
		run := env.startRun(fmt.Sprintf("(trap '' TERM HUP; exec setsid %s) & echo ready; read _", child))
		testkit.WaitUntil(t, "the child to start", child.isRunning)
		run.sendNewline()
		run.waitForExitCode(0)
		if child.isRunning() {
			t.Error("the child outlived the run")
		}
	}, visibleProcesses)
}
