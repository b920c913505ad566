//go:build linux

package supervise

import "testing"

func TestWaitWithoutArgumentsWaitsForAllLiveRuns(t *testing.T) {
	env := newParallelEnv(t)
	olderRun := startDetached(env, waitForReleaseScript+"; exit 7")
	env.RunInSandbox("true").AssertExitCode(0)
	// The older run is live when wait starts, and the newest has ended.
	const script = `(sleep 2; cordon exec "$0" -- touch /tmp/go) >/dev/null 2>&1 & cordon wait`
	env.Run(env.Command("sh", "-c", script, olderRun)).AssertContains("run 1", "code 7").AssertExitCode(1)
	env.Cordon("wait").AssertExitCode(0).AssertContains("run 2")
}
