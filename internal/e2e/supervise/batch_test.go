//go:build linux

package supervise

import (
	"strings"
	"syscall"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
)

func TestBatchRunsAGraphAndContinues(t *testing.T) {
	env := newParallelEnv(t)
	const tasks = `tasks:
  - {name: spec, command: "echo spec > spec.yaml", produces: [spec.yaml]}
  - {name: left, needs: [spec], requires: [spec.yaml], command: [cp, spec.yaml, left]}
  - {name: right, needs: spec, command: "echo wrong > elsewhere", produces: [right]}
  - {name: join, needs: [left, right], command: "cat left right > both", verify: "test -s both", timeout: 10m}
  - {name: alone, command: "true"}
`
	env.Write("../tasks.yml", tasks)
	env.Cordon("batch", "../tasks.yml", "--jobs", "3").AssertExitCode(1).
		AssertContains("did not produce `right`", "it needs right", "3 of 5 tasks done")
	env.Write("../tasks.yml", strings.Replace(tasks, "wrong > elsewhere", "right > right", 1))
	env.Cordon("batch", "../tasks.yml").AssertExitCode(0).AssertContains("done before", "to review: join\n")
	env.Cordon("batch", "../tasks.yml", "--json").AssertExitCode(0).AssertContains(`"earlier": true`)
	if last := env.Result(); last.ID != 6 || last.Name != "join" {
		t.Errorf("the last run is %d, %s", last.ID, last.Name)
	}
	env.Cordon("merge", "join").AssertExitCode(0)
	if actual := env.Read("both"); actual != "spec\nright\n" {
		t.Errorf("content of both = %q", actual)
	}
	env.Cordon("status", "--oneline").AssertExitCode(0).AssertContains("1 pending")
}

func TestBatchExitsWithTheMostSevereCode(t *testing.T) {
	env := newParallelEnv(t)
	tasks := "tasks:\n"
	for _, step := range []struct {
		task string
		code int
	}{{"{name: a, command: 'false'}", 1}, {"{name: b, command: 'false', max_retries: 1}",
		2}, {"{name: c, command: sleep 600, timeout: 1}", 5}, {"{name: d, command: [absent]}", 4}} {
		tasks += "  - " + step.task + "\n"
		env.Write("tasks.yml", tasks)
		env.Cordon("batch", "tasks.yml").AssertExitCode(step.code)
	}
}

func TestPromise4AKilledBatchResumesFromItsChanges(t *testing.T) {
	env := newParallelEnv(t)
	env.Write("../tasks.yml", `tasks:
  - {name: long, command: "[ -e half ] && exec cp half whole; touch half; echo ready; sleep 6000"}
  - {name: after, needs: [long], requires: [README.md], command: "cp whole last"}`)
	batch := env.Command(testkit.Binary(), "batch", "../tasks.yml")
	testkit.Must(t, batch.Start())
	waitUntilReady(env, "long")
	env.Cordon("batch", "../tasks.yml").AssertExitCode(3).AssertContains("another cordon")
	testkit.Must(t, batch.Process.Signal(syscall.SIGKILL))
	_ = batch.Wait()
	env.Cordon("batch", "../tasks.yml").AssertExitCode(0)
	env.Cordon("diff", "after", "--stat").AssertExitCode(0).AssertContains("half", "whole", "last")
}

func TestABadTaskFileStartsNothing(t *testing.T) {
	env := newParallelEnv(t)
	for second, substring := range map[string]string{
		"{name: A, command: x}":                     "taken",
		"{name: b, command: x, needs: [aa]}":        `"a"`,
		"{name: b, command: x, needs: [b]}":         "b needs b",
		"{name: b, command: x, requires: [made]}":   "until the task a produces it",
		"{name: b, command: x, requires: [never]}":  "no task produces",
		"{name: b, command: x, produces: [../out]}": "not in the workspace",
		"{name: b, comand: x}":                      `"command"`,
		"{name: b}":                                 "either a command or a prompt",
		"{name: b, prompt: x}":                      "no agent",
		"{name: 7, command: x}":                     "cannot be a run's name",
		"{name: b, command: x, timeout: soon}":      "soon",
		"{name: b, command: x, allow: [evil.test]}": "allow",
	} {
		env.Write("tasks.yml", "tasks:\n  - {name: a, command: touch made, produces: [made]}\n  - "+second+"\n")
		env.Cordon("batch", "tasks.yml").AssertExitCode(3).AssertContains("tasks.yml:3", substring)
	}
	env.Cordon("batch", "absent.yml").AssertExitCode(3)
	env.Cordon("show").AssertExitCode(3).AssertContains("no runs")
}

func TestATasksCheckAddsToTheUsers(t *testing.T) {
	env := newParallelEnv(t)
	env.Write("../tasks.yml", "tasks: [{name: a, command: touch made, verify: test -e made}]")
	env.Cordon("batch", "../tasks.yml", "--verify", "true").AssertExitCode(0)
	env.Cordon("batch", "../tasks.yml").AssertExitCode(0).AssertContains("done before")
	env.Cordon("batch", "../tasks.yml", "--verify", "test -e absent").AssertExitCode(1).AssertContains("absent")
}

func TestChangesFromBeforeAnInterruptionCount(t *testing.T) {
	for first, code := range map[string]int{"touch own": 0, "true": 1} {
		t.Run(first, func(t *testing.T) {
			env := newParallelEnv(t)
			env.Write("../tasks.yml", `tasks:
  - {name: parent, command: touch inherited}
  - {name: child, needs: parent, require_changes: true, command: "[ $AGAIN ] && exit; `+first+
				`; echo ready; sleep 6000"}`)
			batch := env.Command(testkit.Binary(), "batch", "../tasks.yml")
			testkit.Must(t, batch.Start())
			waitUntilReady(env, "child")
			testkit.Must(t, batch.Process.Signal(syscall.SIGTERM))
			_ = batch.Wait()
			env.Cordon("batch", "../tasks.yml", "--env", "AGAIN=1").AssertExitCode(code)
		})
	}
}
