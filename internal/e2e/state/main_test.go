//go:build linux

// Package state tests the state directory and the host's side of a run: moved work trees, result files,
// the audit log, and the programs that git configuration names.
package state

import (
	"bufio"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func newParallelEnv(t *testing.T) *testkit.Env {
	t.Parallel()
	return testkit.New(t)
}

func assertOutput(env *testkit.Env, script, expected string) {
	env.T.Helper()
	if actual := env.Sh(script); actual != expected {
		env.T.Errorf("%s\nprinted:\n%s\nexpected:\n%s", script, actual, expected)
	}
}

// startPausedRun returns the process ID of a live run's supervisor. finish lets it run script, and waits for it.
func startPausedRun(env *testkit.Env, script, flag string) (pid int, finish func()) {
	env.T.Helper()
	run := env.Command(testkit.Binary(), "run", flag, "--", "sh", "-c", "echo ready; cat; "+script)
	stdin, err := run.StdinPipe()
	testkit.Must(env.T, err)
	stdout, err := run.StdoutPipe()
	testkit.Must(env.T, err)
	testkit.Must(env.T, run.Start())
	env.T.Cleanup(func() { _ = run.Process.Kill() })
	_, err = bufio.NewReader(stdout).ReadString('\n')
	testkit.Must(env.T, err)
	return run.Process.Pid, func() {
		testkit.Must(env.T, stdin.Close())
		testkit.Must(env.T, run.Wait())
	}
}
