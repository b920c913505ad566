//go:build linux

package conformance

import (
	"strconv"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/sandbox/api"
)

// runWithLimit runs a script under a limit. It returns false if Cordon rejected the run,
// which is allowed only on an engine that lacks the limit, and before the workload starts.
func (env *engineEnv) runWithLimit(limit feature, script string, flags ...string) (testkit.CommandResult, bool) {
	env.T.Helper()
	out := env.RunInSandbox("echo $((6*7))-started; "+script, flags...)
	if out.Code == api.ExitEnvironment && env.isMissing(limit) {
		out.AssertContains("limit").AssertNotContains("42-started")
		return out, false
	}
	return out, true
}

// allocateMemoryScript allocates about 130 MB in one process.
const allocateMemoryScript = `awk 'BEGIN { s = "x"; for (i = 0; i < 27; i++) s = s s }'`

func TestPromise6MemoryLimitHoldsOrNothingStarts(t *testing.T) {
	runOnEngines(t, func(_ *testing.T, env *engineEnv) {
		env.RunInSandbox(allocateMemoryScript).AssertExitCode(0)
		// The shell outlives its child, and exits 0.
		out, started := env.runWithLimit(memoryLimit, "echo kept > kept; "+allocateMemoryScript+" || true", "--memory=64M")
		if started {
			out.AssertExitCode(1).AssertContains("--memory")
			env.assertOutcome(1, api.ReasonOutOfMemory)
			env.Cordon("merge").AssertExitCode(0)
			env.assertFileContent("kept", "kept\n")
		}
	})
}

func TestPromise6CPULimitHoldsOrNothingStarts(t *testing.T) {
	runOnEngines(t, func(t *testing.T, env *engineEnv) {
		// A busy machine can only lower the share, so this does not depend on timing.
		const busyLoopScript = `read began _ < /proc/uptime; i=0; while [ $i -lt 60000 ]; do i=$((i+1)); done
			read now _ < /proc/uptime; echo $began $now $(cut -d' ' -f14,15 /proc/$$/stat)`
		out, started := env.runWithLimit(cpuLimit, busyLoopScript, "--cpus=0.1")
		if !started {
			return
		}
		var values []float64
		for _, field := range strings.Fields(out.AssertExitCode(0).Stdout)[1:] {
			value, err := strconv.ParseFloat(field, 64)
			testkit.Must(t, err)
			values = append(values, value)
		}
		if elapsed, used := values[1]-values[0], (values[2]+values[3])/100; used > 0.2*elapsed+0.04 {
			t.Errorf("%.2f s of CPU in %.2f s", used, elapsed)
		}
	})
}

func TestPromise6ProcessLimitHoldsOrNothingStarts(t *testing.T) {
	runOnEngines(t, func(_ *testing.T, env *engineEnv) {
		const forks = `for i in $(seq 60); do sleep 600 & done; echo all-$((1+1))`
		env.RunInSandbox(forks).AssertExitCode(0).AssertContains("all-2")
		if out, started := env.runWithLimit(processLimit, forks, "--pids=20"); started {
			out.AssertExitCode(1).AssertNotContains("all-2")
		}
	})
}

func TestDiskLimitKeepsTheEdit(t *testing.T) {
	runOnEngines(t, func(_ *testing.T, env *engineEnv) {
		const script = "echo edited > README.md; dd if=/dev/zero of=big bs=1048576 count=200; sleep 600"
		if out, started := env.runWithLimit(diskLimit, script, "--disk=50M"); started {
			out.AssertExitCode(1).AssertContains("disk limit")
			env.assertOutcome(1, api.ReasonLimit)
			env.Cordon("merge", "--only=README.md").AssertExitCode(0)
			env.assertFileContent("README.md", "edited\n")
		}
	})
}

func TestDiskLimitCountsScratchDirectories(t *testing.T) {
	runOnEngines(t, func(_ *testing.T, env *engineEnv) {
		const script = `for dir in /tmp /var/tmp "$HOME"; do dd if=/dev/zero of="$dir/part" bs=1048576 count=2; done`
		env.RunInSandbox(script).AssertExitCode(0)
		if out, started := env.runWithLimit(diskLimit, script+"; sleep 600", "--disk=5M"); started {
			out.AssertExitCode(1).AssertContains("disk limit")
		}
	})
}
