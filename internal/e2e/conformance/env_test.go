//go:build linux

package conformance

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/sandbox/api"
)

// engineEnv is a test environment that uses one engine.
type engineEnv struct {
	*testkit.Env
	engine          engineSpec
	missingFeatures map[feature]string
}

func (env *engineEnv) isMissing(f feature) bool {
	_, missing := env.missingFeatures[f]
	return missing
}

// writePolicy writes a policy outside the repo, and returns the flag that applies it.
func (env *engineEnv) writePolicy(yaml string) string {
	path := filepath.Join(env.Root, "policy.yml")
	env.Write(path, yaml)
	return "--policy=" + path
}

func (env *engineEnv) assertFileContent(path, content string) {
	env.T.Helper()
	if actual := env.Read(path); actual != content {
		env.T.Errorf("content of %s = %q, expected %q", path, actual, content)
	}
}

// assertOutcome checks how the latest run ended, and that its three result files agree.
func (env *engineEnv) assertOutcome(code int, reason api.Reason) api.Result {
	env.T.Helper()
	result := env.Result()
	if result.ExitCode == nil || *result.ExitCode != code || result.Reason != reason || result.Engine != env.engine.name {
		env.T.Fatalf("expected exit code %d and reason %s on %s, but the result is %+v", code, reason, env.engine.name,
			result)
	}
	pathPrefix := fmt.Sprintf("%s/.cordon/results/task-%d", env.Repo, result.ID)
	var copied api.Result
	testkit.Must(env.T, json.Unmarshal([]byte(env.Read(pathPrefix+"-result.json")), &copied))
	if copied.Reason != reason || len(copied.Changes) != len(result.Changes) || env.Read(pathPrefix+"-result.md") == "" {
		env.T.Errorf("the result files differ from the record: %+v", copied)
	}
	patch, err := os.ReadFile(pathPrefix + ".patch")
	if err != nil || (len(patch) > 0) != (len(result.Changes) > 0) {
		env.T.Errorf("%d changes, but a patch of %d bytes (%v)", len(result.Changes), len(patch), err)
	}
	return result
}

// backgroundRun is a `cordon run` that has not been waited for.
type backgroundRun struct {
	env    *engineEnv
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	mutex  sync.Mutex
	output bytes.Buffer
	done   chan struct{}
}

// startRun runs a script, and returns once it has printed "ready".
func (env *engineEnv) startRun(script string, flags ...string) *backgroundRun {
	env.T.Helper()
	run := &backgroundRun{env: env, done: make(chan struct{})}
	run.cmd = env.Command(testkit.Binary(), append(append([]string{"run"}, flags...), "--", "sh", "-ec", script)...)
	run.cmd.Stdout, run.cmd.Stderr = run, run
	var err error
	run.stdin, err = run.cmd.StdinPipe()
	testkit.Must(env.T, err)
	testkit.Must(env.T, run.cmd.Start())
	go func() {
		defer close(run.done)
		_ = run.cmd.Wait()
	}()
	env.T.Cleanup(func() {
		_ = run.cmd.Process.Signal(syscall.SIGTERM)
		<-run.done
	})
	run.waitForOutput("ready\n")
	return run
}

func (run *backgroundRun) Write(data []byte) (int, error) {
	run.mutex.Lock()
	defer run.mutex.Unlock()
	return run.output.Write(data)
}

func (run *backgroundRun) getOutput() string {
	run.mutex.Lock()
	defer run.mutex.Unlock()
	return run.output.String()
}

func (run *backgroundRun) waitForOutput(substring string) {
	run.env.T.Helper()
	testkit.WaitUntil(run.env.T, "the run to print "+substring, func() bool {
		select {
		case <-run.done:
			if !strings.Contains(run.getOutput(), substring) {
				run.env.T.Fatalf("the run ended without printing %q:\n%s", substring, run.getOutput())
			}
		default:
		}
		return strings.Contains(run.getOutput(), substring)
	})
}

// sendNewline unblocks a `read` in the script.
func (run *backgroundRun) sendNewline() {
	_, err := io.WriteString(run.stdin, "\n")
	testkit.Must(run.env.T, err)
}

func (run *backgroundRun) sendSignal(signal syscall.Signal) {
	testkit.Must(run.env.T, run.cmd.Process.Signal(signal))
}

// waitForExitCode waits for the process to exit and asserts its exit code, which is -1 when a signal killed Cordon.
func (run *backgroundRun) waitForExitCode(code int) {
	run.env.T.Helper()
	<-run.done
	if actual := run.cmd.ProcessState.ExitCode(); actual != code {
		run.env.T.Fatalf("expected exit code %d, got %d:\n%s", code, actual, run.getOutput())
	}
}

// sleepCommand is a long-running command whose command line is unique on the host.
type sleepCommand string

func newSleepCommand() sleepCommand {
	return sleepCommand(fmt.Sprint("sleep ", 100_000_000+rand.IntN(100_000_000)))
}

func (s sleepCommand) isRunning() bool {
	expected := strings.ReplaceAll(string(s), " ", "\x00") + "\x00"
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if line, _ := os.ReadFile(path); strings.HasSuffix(string(line), expected) {
			return true
		}
	}
	return false
}
