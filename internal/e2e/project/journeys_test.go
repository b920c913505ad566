//go:build linux

package project

import (
	"errors"
	"os/exec"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/cordon/cordon/internal/testkit"
)

func TestJourneys(t *testing.T) {
	testkit.RequireNamespace(t)
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(script *testscript.Env) error {
			env := testkit.New(t)
			script.Vars = append(env.Variables, "WORK="+script.WorkDir)
			script.Cd = env.Repo
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": assertExitCode},
	})
}

// assertExitCode is `exits CODE PROGRAM ARG...`.
func assertExitCode(script *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := script.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		script.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		script.Fatalf("exit code = %d, expected %s", code, args[0])
	}
}
