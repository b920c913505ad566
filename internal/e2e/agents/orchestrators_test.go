//go:build linux

package agents

import (
	"strings"
	"syscall"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/internal/testkit/agentcli"
	"github.com/cordon/cordon/internal/testkit/model"
)

// Each test starts the real Claude Code just as that orchestrator does.

func TestAutospecFindsItsBranchAndIgnoredSpecs(t *testing.T) {
	t.Parallel()
	env := newRealAgentEnv(testkit.New(t), agentcli.Claude,
		model.Shell("git checkout -qb 001-login && mkdir -p specs/001-login && "+
			"cp .autospec/memory/constitution.yaml specs/001-login/spec.yaml"), model.Reply("Specified."))
	env.Sh(`printf '.autospec\nspecs\n' > .gitignore; git add -A; git commit -qm ignore; mkdir -p .autospec/memory
		echo rules > .autospec/memory/constitution.yaml`)
	env.Cordon("doctor").AssertContains("outside Cordon")
	env.Cordon("init").AssertExitCode(0).AssertContains("autospec")
	settings := env.Read(".autospec/config.yml")
	if !strings.Contains(settings, `args: [run, --apply, --agent, claude, "{{PROMPT}}"]`) {
		t.Fatalf("autospec's settings are %q", settings)
	}
	env.Cordon("doctor").AssertContains("starts its agent in Cordon")
	env.Cordon("run", "--apply", "--agent", "claude", "specify login").AssertExitCode(0)
	env.assertFileContent("specs/001-login/spec.yaml", "rules\n")
	if branch := env.Sh("git branch --show-current"); branch != "001-login" {
		t.Errorf("the checkout is on %s", branch)
	}
}

func TestSkepFindsCommitsResultAndTranscript(t *testing.T) {
	t.Parallel()
	env := newRealAgentEnv(testkit.New(t), agentcli.Claude,
		model.Shell("git checkout -qb skep/task-1-fix && echo fix > fix && git add fix && git commit -qm fix && "+
			"echo ok > .skep/task-1-result.md"), model.Reply("Committed."))
	env.Sh(`echo .skep > .gitignore; git add -A; git commit -qm ignore; mkdir .skep; echo index > .skep/index.db`)
	env.Write(env.Root+"/mcp.json", `{"mcpServers": {}}`)
	shim := env.installShim()
	env.Run(env.Command(shim, "-p", "--dangerously-skip-permissions", "--allowedTools", "Edit,Write,Bash", "--mcp-config",
		env.Root+"/mcp.json", "--", "do task 1")).AssertExitCode(0).AssertContains("Committed.")
	env.assertFileContent(".skep/task-1-result.md", "ok\n")
	if actual := env.Sh("git log --format=%s main..skep/task-1-fix"); actual != "fix" {
		t.Errorf("the task's branch has %q", actual)
	}
	session := env.Sh(`basename ~/.claude/projects/*-repo/*.jsonl .jsonl`)
	env.model.SetScript(model.Reply("Resumed."))
	env.Run(env.Command(shim, "--resume", session, "-p", "go on")).AssertExitCode(0).AssertContains("Resumed.")
	env.assertLastRequestContains("do task 1", "go on")
}

func TestAutoClaudeUsesPipesAndExitsOnSIGTERM(t *testing.T) {
	t.Parallel()
	const plan = ".auto-claude/specs/001/implementation_plan.json"
	env := newRealAgentEnv(testkit.New(t), agentcli.Claude,
		model.Shell("echo code > code && git add code && git commit -qm subtask && sed -i s/pending/completed/ "+plan),
		model.Reply("Built."))
	env.Sh(`printf '.auto-claude\n.claude_settings.json\n' > .gitignore; git add -A; git commit -qm ignore
		git worktree add -q -b auto-claude/001 .auto-claude/worktrees/tasks/001`)
	env.Dir = env.Repo + "/.auto-claude/worktrees/tasks/001"
	env.Write(plan, "status: pending\n\n\n\nnotes: none\n")
	env.Write(".claude_settings.json", `{"sandbox": {"enabled": true, "autoAllowBashIfSandboxed": true}, `+
		`"permissions": {"defaultMode": "acceptEdits", "allow": ["Bash(*)"]}}`)
	shim := env.installShim()
	env.Run(env.Command(shim, "-v")).AssertExitCode(0).AssertContains("Claude Code")
	c := env.startPiped(shim, "--output-format", "stream-json", "--verbose", "--settings",
		env.Dir+"/.claude_settings.json",
		"--mcp-config", `{"mcpServers": {}}`, "--input-format", "stream-json")
	c.sendLine(`{"type": "user", "message": {"role": "user", "content": "build it"}}`)
	c.waitForLine(`"type":"result"`)
	env.Sh("sed -i s/none/from-the-host/ " + plan) // its own tools edit the plan meanwhile
	testkit.Must(t, c.stdin.Close())
	c.signalAndAssertExitCode(syscall.SIGTERM, 0)
	env.assertFileContent(plan, "status: completed\n\n\n\nnotes: from-the-host\n")
	if actual := env.Sh("git log --format=%s main..auto-claude/001"); actual != "subtask" {
		t.Errorf("the spec's branch has %q", actual)
	}
}
