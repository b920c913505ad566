//go:build linux

package agents

import (
	"bufio"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/internal/testkit/agentcli"
	"github.com/cordon/cordon/internal/testkit/model"
	"github.com/cordon/cordon/sandbox/api"
)

// installShim creates a shim for the agent, puts it first on PATH and returns its path.
func (env *agentEnv) installShim() string {
	env.Cordon("shim", env.cli.Name, env.Root+"/shims").AssertExitCode(0)
	env.setVariables("PATH=" + env.Root + "/shims:" + env.Sh(`echo "$PATH"`))
	return env.Root + "/shims/" + env.cli.Name
}

// pipedProcess is a process whose stdin and stdout are pipes.
type pipedProcess struct {
	env    *agentEnv
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout *bufio.Reader
	stderr strings.Builder
}

func (env *agentEnv) startPiped(program string, args ...string) *pipedProcess {
	c := &pipedProcess{env: env, cmd: env.Command(program, args...)}
	c.cmd.SysProcAttr.Setpgid, c.cmd.Stderr = true, &c.stderr
	stdout, err := c.cmd.StdoutPipe()
	testkit.Must(env.T, err)
	c.stdin, err = c.cmd.StdinPipe()
	testkit.Must(env.T, err)
	c.stdout = bufio.NewReader(stdout)
	testkit.Must(env.T, c.cmd.Start())
	env.T.Cleanup(func() { _, _ = c.cmd.Process.Kill(), c.cmd.Wait() })
	return c
}

func (c *pipedProcess) sendLine(line string) {
	_, err := fmt.Fprintln(c.stdin, line)
	testkit.Must(c.env.T, err)
}

// waitForLine reads stdout up to the first line that contains substring, and returns it.
func (c *pipedProcess) waitForLine(substring string) string {
	c.env.T.Helper()
	for {
		line, err := c.stdout.ReadString('\n')
		if strings.Contains(line, substring) {
			return line
		} else if err != nil {
			c.env.T.Fatalf("the process exited (%v) before it printed %q: %s", c.cmd.Wait(), substring, &c.stderr)
		}
	}
}

// signalAndAssertExitCode sends signal to the process group and asserts the exit code, which is -1 if the signal killed
// it.
func (c *pipedProcess) signalAndAssertExitCode(signal syscall.Signal, code int) {
	c.env.T.Helper()
	testkit.Must(c.env.T, syscall.Kill(-c.cmd.Process.Pid, signal))
	_ = c.cmd.Wait()
	if c.cmd.ProcessState.ExitCode() != code {
		c.env.T.Fatalf("expected exit code %d, got %v: %s", code, c.cmd.ProcessState, &c.stderr)
	}
}

func TestAShimKeepsArgumentsStreamsAndExitCode(t *testing.T) {
	t.Parallel()
	testkit.RunAsEachUser(t, func(t *testing.T, base *testkit.Env) {
		env := newStubAgentEnv(base)
		cmd := env.Command(env.installShim(), `shift; printf '[%s]' "$@" "$CORDON_SANDBOX"; cat; echo trouble >&2
			echo half > work; exit 42`, "a b", "", "--help", "--", "$HOME")
		cmd.Stdin = strings.NewReader("\x00\xff\r\n")
		output := env.Run(cmd).AssertExitCode(42)
		if output.Stdout != "[a b][][--help][--][$HOME][1]\x00\xff\r\n" || !strings.Contains(output.Stderr, "trouble\n") {
			t.Error(output)
		}
		env.assertFileContent("work", "half\n") // as the agent itself would have left it
	})
}

func TestEachRealAgentRunsThroughItsShim(t *testing.T) {
	// The orchestrator tests cover Claude Code's shim, and the interactive test covers OpenCode.
	runForAgents(t, []agentcli.CLI{agentcli.Codex, agentcli.Gemini}, func(t *testing.T, cli agentcli.CLI) {
		env := newRealAgentEnv(testkit.New(t), cli, model.Shell("echo $CORDON_SANDBOX > where"), model.Reply("Done."))
		output := env.Run(env.Command(env.installShim(), cli.BuildArgs("say where you are")...)).AssertExitCode(0)
		for line := range strings.Lines(output.Stdout) {
			if !strings.HasPrefix(line, "{") {
				t.Errorf("stdout has %q", line)
			}
		}
		env.assertFileContent("where", "1\n")
	})
}

func TestCodexLastMessageFileIsReturned(t *testing.T) {
	t.Parallel()
	env := newRealAgentEnv(testkit.New(t), agentcli.Codex, model.Reply("The answer."))
	env.Run(env.Command(env.installShim(), "exec", "-o", env.Root+"/answer.txt", "answer")).AssertExitCode(0)
	env.assertFileContent(env.Root+"/answer.txt", "The answer.")
}

func TestShimMergesBranchCommitsChangesAndExportedFiles(t *testing.T) {
	t.Parallel()
	env := newStubAgentEnv(testkit.New(t))
	env.Sh(`echo '*.log' > .gitignore; git add .; git commit -qm ignore`)
	env.Write(env.Home+"/.config/cordon/policy.yml", "files: {export: [named.log]}")
	env.Run(env.Command(env.installShim(), `git checkout -qb feature; echo 1 > a; git add a; git commit -qm "add a"
		echo 2 > README.md; echo 3 > named.log; echo 4 > other.log`)).AssertExitCode(0).AssertContains("other.log")
	const expected = "feature\nadd a\nignore\n M README.md\nREADME.md\na\nnamed.log"
	actual := env.Sh("git branch --show-current; git log --format=%s main..; git log -1 --format=%s main; " +
		"git status -s; LC_ALL=C ls")
	if actual != expected {
		t.Errorf("the checkout has:\n%s", actual)
	}
}

func TestAShimLeavesFlaggedFilesPending(t *testing.T) {
	t.Parallel()
	env := newStubAgentEnv(testkit.New(t))
	output := env.Run(env.Command(env.installShim(), "echo plain > a; echo run-me > .envrc")).AssertExitCode(1).
		AssertContains("run 1 stays pending", ".envrc", "--allow-flagged")
	if output.Stdout != "" || env.Result().Review != api.ReviewPending {
		t.Error(output)
	}
	env.assertFileContent("a", "")
	env.Cordon("merge", "--allow-flagged").AssertExitCode(0)
	env.assertFileContent(".envrc", "run-me\n")
}

func TestPromise4AShimKeepsItsWorkThroughSignals(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		script string
		signal syscall.Signal
		code   int
	}{
		"SIGTERM after the answer": {`echo '{"type": "done"}'`, syscall.SIGTERM, 0},
		"SIGTERM that it handles":  {`trap 'exit 0' TERM`, syscall.SIGTERM, 0},
		"SIGTERM in mid-task":      {`true`, syscall.SIGTERM, 143},
		"SIGKILL":                  {`true`, syscall.SIGKILL, -1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := newStubAgentEnv(testkit.New(t))
			c := env.startPiped(env.installShim(), test.script+"; echo kept > work; echo ready; sleep 1000 & wait")
			c.waitForLine("ready")
			c.signalAndAssertExitCode(test.signal, test.code)
			if test.signal == syscall.SIGKILL {
				testkit.WaitUntil(t, "recovery", func() bool { return env.Result().State == api.StateInterrupted })
				env.Run(env.Command(env.installShim(), "true")).AssertExitCode(0).AssertContains("cordon merge 1")
				env.Cordon("merge", "1").AssertExitCode(0)
			}
			env.assertFileContent("work", "kept\n")
		})
	}
}

func TestAVersionProbeStartsNoSandbox(t *testing.T) {
	t.Parallel()
	env := newStubAgentEnv(testkit.New(t))
	shim := env.installShim()
	env.setVariables("STUB_KEY=")
	env.Dir = env.Home // no workspace either
	env.Run(env.Command(shim, "--version")).AssertExitCode(0).AssertContains("stub 1.0, sandboxed: no")
	env.Dir = env.Repo
	env.assertNoRun()
}

func TestAShimNeverReplacesARealProgram(t *testing.T) {
	t.Parallel()
	env := newStubAgentEnv(testkit.New(t))
	env.Cordon("shim", "stub", env.Root+"/bin").AssertExitCode(3).AssertContains("is not a shim")
	env.assertFileContent(env.Root+"/bin/stub", stubProgram)
	env.installShim()
	env.Run(env.Command(env.installShim(), "say twice")).AssertExitCode(0).AssertContains("twice")
}
