//go:build linux

package agents

import (
	"os"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
)

// newPlannerEnv installs a stub that writes each prompt to a file named after the prompt's first word.
func newPlannerEnv(t *testing.T) *agentEnv {
	t.Parallel()
	env := newStubAgentEnv(testkit.New(t))
	env.installProgram("stub", "#!/bin/sh\nprintf '%s\\nafter: %s\\n' \"$1\" \"$(echo *.done)\" > \"${1%%[ .]*}.done\"\n")
	return env
}

func TestBatchReadsAutospecsTasks(t *testing.T) {
	env := newPlannerEnv(t)
	env.Write("specs/001/tasks.yaml", `_meta: {version: "1.0.0"}
tasks: {branch: 001-login}
summary: {total_tasks: 5}
phases:
  - number: 1
    title: Setup
    tasks:
      - {id: T001, title: Zero step, status: Done, dependencies: []}
      - {id: T002, title: First step, status: Pending, type: setup, parallel: true, file_path: a.go, `+
		`dependencies: [T001], acceptance_criteria: [it compiles]}
  - number: 2
    tasks:
      - {id: T003, title: Second step, status: InProgress, dependencies: [T002]}
      - {id: T004, title: Third step, status: Blocked, blocked_reason: waits for legal}
      - {id: T005, title: Fourth step, status: Pending, dependencies: [T004]}
`)
	env.Write("specs/001/HUMAN_INPUT.md", "\ufeffUse tabs.\r\n")
	env.Cordon("batch", "specs/001/tasks.yaml", "--agent", "stub").AssertExitCode(1).
		AssertContains("waits for legal", "it needs T004", "3 of 5 tasks done")
	env.Cordon("diff", "T003").AssertExitCode(0).AssertContains("- it compiles", "Use tabs.", "after: First.done").
		AssertNotContains("Zero", "Third")
}

func TestBatchReadsAutoClaudesPlan(t *testing.T) {
	env := newPlannerEnv(t)
	env.Write("plan/implementation_plan.json", `{"feature": "login", "workflow_type": "feature", "phases": [
		{"phase": 1, "name": "Back", "chunks": [
			{"id": "1.1", "description": "First step", "files_to_create": ["a.go"], "verification": {"type": "command", `+
		`"run": "test -e First.done"}},
			{"id": "1.2", "description": "Second step", "status": "not_started"}]},
		{"id": "front", "depends_on": [1], "parallel_safe": true, "subtasks": [
			{"id": "2.1", "description": "Third step", "status": "pending", "verification": {"type": "browser", "url": "x"}},
			{"id": "2.2", "description": "Fourth step", "status": "failed", "verification": {"type": "command", `+
		`"command": "false"}}]}]}`)
	env.Write("plan/PAUSE", "")
	env.Cordon("batch", "plan/implementation_plan.json", "--agent", "stub").AssertExitCode(1).AssertContains("paused")
	env.assertNoRun()
	env.Sh("rm plan/PAUSE")
	env.Cordon("batch", "plan/implementation_plan.json", "--agent", "stub").AssertExitCode(1).
		AssertContains("3 of 4 tasks done", "`false`")
	env.Cordon("diff", "2.1").AssertExitCode(0).AssertContains("after: First.done Second.done\n")
}

func TestTheSpecDrivenExampleRuns(t *testing.T) {
	env := newPlannerEnv(t)
	example, err := os.ReadFile("../../../docs/examples/spec-driven.yml")
	testkit.Must(t, err)
	env.Write("spec-driven.yml", string(example))
	env.Write("FEATURE.md", "A login page.\n")
	env.Write("Makefile", "test:\n\ttrue\n")
	// The stub writes the file that the prompt names, and approves in its second review.
	env.installProgram("stub", `#!/bin/sh
mkdir -p specs; file=$(echo "$1" | sed -n 's/.*[Ww]rite \(specs[a-z/]*\.md\).*/\1/p' | head -n 1)
if [ -e specs/review.md ]; then echo 'VERDICT: approved' > specs/review.md; else echo draft > "${file:-code}"; fi`)
	env.Cordon("batch", "spec-driven.yml", "--agent", "stub").AssertExitCode(0).
		AssertContains("6 of 6 tasks done", "cordon merge review")
	if attempts := env.Result("review").Attempts; attempts != 2 {
		t.Errorf("the review took %d attempts", attempts)
	}
}
