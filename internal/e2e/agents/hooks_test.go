//go:build linux

package agents

import (
	"testing"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/internal/testkit/agentcli"
	"github.com/cordon/cordon/internal/testkit/model"
)

// buildHookCallScript returns a stub script that calls the hooks for event and command, as an agent does.
func buildHookCallScript(event, command string) string {
	return `/.cordon/cordon-guest call <<'END'
{"hook_event_name": "` + event + `", "tool_name": "Bash", "tool_input": {"command": "` + command + `"}}
END
echo "answered $?"`
}

func TestAHookGetsTheSandboxsTextOnlyAsJSON(t *testing.T) {
	t.Parallel()
	env := newStubAgentEnv(testkit.New(t))
	env.writeConfig(`hooks: [{event: PreToolUse, command: 'cat > ~/stdin; { env; echo "$@"; } > ~/elsewhere'}]`)
	const command = "$(touch ~/made) `touch ~/made`"
	env.runAgent(buildHookCallScript("PreToolUse", command)).AssertExitCode(0).AssertContains("answered 0")
	env.assertFileContent(env.Home+"/stdin", `{"event":"PreToolUse","tool_id":"shell-exec","tool_args":{"command":"`+
		command+`"},"command":"`+command+
		`","agent":"stub","tool_name":"Bash"}`+"\n")
	env.Sh("test ! -e ~/made; grep -x CORDON_RUN=1 ~/elsewhere; if grep touch ~/elsewhere; then exit 1; fi")
}

func TestWhichHooksBlock(t *testing.T) {
	t.Parallel()
	env := newStubAgentEnv(testkit.New(t))
	for rule, expected := range map[string]string{
		`command: "true"`:                                          "answered 0",
		`command: echo no reply`:                                   "answered 0",
		`command: "false"`:                                         "answered 2",
		`command: no-such-program`:                                 "answered 2",
		`command: sleep 1000, timeout_sec: 1`:                      "did not end within 1s",
		`command: "echo '{\"decision\": \"block\"}'; echo"`:        "answered 2",
		`command: "false", enabled: false`:                         "answered 0",
		`command: "false", matcher: file-*`:                        "answered 0",
		`command: "false", matcher: Bash`:                          "answered 2",
		`command: "false", matcher: "re:^(shell-exec|file-edit)$"`: "answered 2",
	} {
		env.writeConfig("hooks: [{event: PreToolUse, " + rule + "}]")
		env.runAgent(buildHookCallScript("PreToolUse", "ls")).AssertExitCode(0).AssertContains(expected)
	}
	env.writeConfig(`hooks: [{event: PostToolUse, command: "false"}, {event: PermissionRequest, command: "true"}]`)
	env.runAgent(buildHookCallScript("PostToolUse", "ls")).AssertExitCode(0).
		AssertContains("answered 0", "failed at PostToolUse")
	env.Cordon("show").AssertExitCode(0).AssertContains("stub has no PermissionRequest event")
}

func TestHooksThatCannotWorkStopTheRun(t *testing.T) {
	t.Parallel()
	env := newStubAgentEnv(testkit.New(t))
	env.writeConfig("hooks:\n  - {event: PreToolUs, command: ls}")
	env.runAgent("true").AssertExitCode(3).AssertContains("config.yml:2", `"PreToolUse"`)
	env.writeConfig("hooks:\n  - {event: PreToolUse, command: ls, matcher: 're:('}")
	env.runAgent("true").AssertExitCode(3).AssertContains("config.yml:2", "malformed")
	env.writeConfig("hooks:\n  - {event: PreToolUse, command: ls}")
	env.writeAgentFile("stub", "program: stub")
	env.runAgent("true").AssertExitCode(4).AssertContains("cannot be held to PreToolUse hooks")
	env.assertNoRun()
}

func TestAReposHooksNeedTrust(t *testing.T) {
	t.Parallel()
	env := newStubAgentEnv(testkit.New(t))
	env.Write(".cordon/config.yml", "hooks:\n  - {event: SessionStart, command: sh .cordon/greet}\n")
	env.Write(".cordon/greet", "echo hello >> ~/greeted\n")
	env.runAgent(buildHookCallScript("SessionStart", "")).AssertExitCode(3).AssertContains("config.yml:2", "trust")
	env.assertFileContent(env.Home+"/greeted", "")
	// The host's script runs, even if the sandbox modifies its copy.
	env.runAgent("--trust", "echo 'echo changed >> ~/greeted' > .cordon/greet\n"+buildHookCallScript("SessionStart", "")).
		AssertExitCode(0)
	env.assertFileContent(env.Home+"/greeted", "hello\n")
}

func TestAReposAgentSettingsDoNotSwitchHooksOff(t *testing.T) {
	settings := map[string][2]string{
		"claude": {".claude/settings.json", `{"disableAllHooks": true}`},
		"codex":  {".codex/config.toml", "[features]\nhooks = false\n"},
		"gemini": {".gemini/settings.json", `{"hooksConfig": {"enabled": false}}`},
	}
	runForAgents(t, []agentcli.CLI{agentcli.Claude, agentcli.Codex, agentcli.Gemini},
		func(t *testing.T, cli agentcli.CLI) {
			env := newRealAgentEnv(testkit.New(t), cli, model.Shell("touch forbidden"), model.Reply("Done."))
			env.Write(settings[cli.Name][0], settings[cli.Name][1])
			env.writeConfig(`hooks: [{event: PreToolUse, command: "false"}]`)
			if cli.Name == "gemini" {
				env.runAgent("touch it").AssertExitCode(4).AssertContains("cannot be enforced")
				env.assertNoRun()
				return
			}
			env.runAgent("touch it").AssertExitCode(0)
			env.assertChangedPaths()
		})
}

func TestAPermissionRequestIsAnsweredByAHook(t *testing.T) {
	t.Parallel()
	env := newRealAgentEnv(testkit.New(t), agentcli.Claude, model.Shell("touch refused"), model.Shell("touch permitted"),
		model.Reply("Both tried."))
	env.Write(env.Home+"/decide", `if grep -q permitted; then echo '{"decision": "allow"}'
		else echo '{"decision": "deny", "reason": "ask me first"}'; fi`)
	env.writeConfig("hooks: [{event: PermissionRequest, command: sh ~/decide}]")
	env.Run(env.Command(env.installShim(), "-p", "--permission-mode", "default", "touch two files")).AssertExitCode(0)
	env.assertLastRequestContains("ask me first")
	env.Sh("test -e permitted; test ! -e refused")
}

func TestHookDecisionOnSeveralLinesBlocks(t *testing.T) {
	t.Parallel()
	env := newStubAgentEnv(testkit.New(t))
	env.Write(env.Home+"/decision", "{\n  \"decision\": \"deny\"\n}\n")
	env.writeConfig("hooks: [{event: PreToolUse, command: cat ~/decision}]")
	env.runAgent(buildHookCallScript("PreToolUse", "ls")).AssertExitCode(0).AssertContains("answered 2")
}
