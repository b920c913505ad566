package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/sandbox/api"
)

// newTestApp returns an app whose streams are regular files, and a function that returns its stdout and stderr.
func newTestApp(t *testing.T) (a *app, readOutput func() string) {
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = output.Close() })
	return &app{stdin: output, stdout: &checkedOutput{file: output}, stderr: output}, func() string {
		data, err := os.ReadFile(output.Name())
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
}

func TestInvalidCommandLinesExit3(t *testing.T) {
	t.Parallel()
	for commandLine, expected := range map[string]string{
		"rnu --timeout 5":           `Did you mean "run"`,
		"policy shw":                `Did you mean "show"`,
		"run --timout 5":            `"--timeout"`,
		"run ls -l":                 "after two dashes",
		"run --timeout":             "needs an argument",
		"run --cpus inf":            "expected a number",
		"run --cpus nan":            "expected a number",
		"run --pids 0":              "greater than 0",
		"run --pids 1.5":            "expected an integer",
		"run --publish 80:0":        "from 1 to 65535",
		"run --exit-code x":         "table or raw",
		"run --agent a --agent b":   "takes one value",
		"merge --branch=":           "--branch is empty",
		"merge --message x":         "no effect without --branch",
		"list --all --watch":        "cannot be combined",
		"audit --json=false":        "only JSON",
		"policy explain x --pids 1": "has no effect",
		"export 1":                  "needs 2 arguments",
		"diff 1 2":                  `unexpected argument "2"`,
		"receipt verify x":          "--key is required",
	} {
		a, readOutput := newTestApp(t)
		code := a.executeCommand(t.Context(), strings.Fields(commandLine))
		if code != api.ExitInput || !strings.Contains(readOutput(), expected) {
			t.Errorf("%s: got exit %d and %q, expected %q", commandLine, code, readOutput(), expected)
		}
	}
}

func TestHelpPrintsNoValueForBooleanFlags(t *testing.T) {
	t.Parallel()
	for _, commandLine := range []string{"--help", "run --help", "help merge", "policy", "completion zsh --help"} {
		a, readOutput := newTestApp(t)
		code := a.executeCommand(t.Context(), strings.Fields(commandLine))
		help := readOutput()
		if code != 0 || !strings.Contains(help, "--quiet  ") || strings.Contains(help, "false") {
			t.Errorf("%s: got exit %d and:\n%s", commandLine, code, help)
		}
	}
}

func TestRunArgumentsSelectTheWorkload(t *testing.T) {
	t.Parallel()
	promptPath := filepath.Join(t.TempDir(), "prompt")
	if err := os.WriteFile(promptPath, []byte("\ufeffa\r\nb"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct{ agentSetting, commandLine, expected string }{
		{"", "make test", "[make test]"},
		{"claude", "-- make", "[make]"},
		{"claude", "task -- -v", `[-v] claude "task"`},
		{"", "--agent codex -- -v", `[-v] codex ""`},
		{"claude", "--prompt-file " + promptPath, `[] claude "a\nb"`},
		{"claude", "one two", `unexpected argument "two"`},
		{"", "make -- test", `unexpected argument "make"`},
		{"", "--model m -- make", "--model applies only to agents"},
		{"claude", "--prompt-file " + os.DevNull, "the prompt is empty"},
	} {
		var flags runFlags
		cmd := &cobra.Command{}
		flags.addTaskFlags(cmd)
		if err := cmd.ParseFlags(strings.Fields(test.commandLine)); err != nil {
			t.Fatal(err)
		}
		request := api.Request{Agent: &api.AgentRequest{Name: cmp.Or(flags.agent.Name, test.agentSetting)}}
		err := new(app).setWorkload(cmd, &request, flags.promptFile, cmd.Flags().Args())
		actual := fmt.Sprint(request.Command)
		if err != nil {
			actual = err.Error()
		} else if request.Agent != nil {
			actual += fmt.Sprintf(" %s %q", request.Agent.Name, request.Agent.Prompt)
		}
		if actual != test.expected {
			t.Errorf("%+v: got %s", test, actual)
		}
	}
}

func TestQuietSuppressesOnlyStatusMessages(t *testing.T) {
	t.Parallel()
	a, readOutput := newTestApp(t)
	a.quiet = true
	a.printInfo("status")
	a.printError("one\ntwo\x1b[2J")
	if output := readOutput(); !strings.HasPrefix(output, "cordon: one\ncordon: two") || strings.Contains(output, "\x1b") {
		t.Errorf("got %q", output)
	}
}

func TestFailedWriteToStdoutSetsTheExitCode(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		writeError, commandError error
		expected                 int
	}{
		{syscall.ENOSPC, nil, api.ExitEnvironment},
		{syscall.ENOSPC, exitCode(api.ExitFailed), api.ExitFailed},
		{syscall.EPIPE, nil, api.ExitOK},
		{syscall.EPIPE, syscall.EPIPE, api.ExitSignal + int(syscall.SIGPIPE)},
	} {
		a, _ := newTestApp(t)
		a.stdout.writeError.Store(&test.writeError)
		if code := a.reportError(a.checkOutput(test.commandError)); code != test.expected {
			t.Errorf("%+v: got exit %d", test, code)
		}
	}
}
