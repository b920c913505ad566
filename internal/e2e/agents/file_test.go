//go:build linux

package agents

import (
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/sandbox/api"
)

func TestAnAgentThatRefusesRootStarts(t *testing.T) {
	t.Parallel()
	testkit.RequireRoot(t)
	env := newStubAgentEnv(testkit.New(t))
	env.installProgram("claude", `#!/bin/sh
case "$*" in *--dangerously-skip-permissions*) ;; *) echo "May I?"; exit 1 ;; esac
if [ "$(id -u)" = 0 ] && [ "$IS_SANDBOX" != 1 ]; then echo "not as root"; exit 1; fi
cat > task.txt
`)
	env.Run(env.Command(env.Root+"/bin/claude", "--dangerously-skip-permissions")).AssertExitCode(1).
		AssertContains("not as root")
	env.setVariables("ANTHROPIC_API_KEY=made-up-key-for-a-stub")
	env.Cordon("run", "--agent", "claude", "--apply", "do it").AssertExitCode(0)
	env.assertFileContent("task.txt", "do it")
}

func TestTheSmallestAgentFile(t *testing.T) {
	t.Parallel()
	env := newStubAgentEnv(testkit.New(t))
	env.installProgram("plain", "#!/bin/sh\necho \"working on: $(cat)\"\n")
	env.writeAgentFile("plain", "program: plain\n")
	env.Cordon("run", "--agent", "plain", "the task").AssertExitCode(0).AssertContains("working on: the task")
	if summary := env.assertReason(api.ReasonOK).Summary; summary != "working on: the task" {
		t.Errorf("the summary is %q", summary)
	}
}

func TestAgentFileWithBOMAndCRLFIsAccepted(t *testing.T) {
	t.Parallel()
	env := newStubAgentEnv(testkit.New(t))
	env.Sh("rm ~/.config/cordon/agents/stub.yml")
	env.Write(env.Home+"/.config/cordon/agents/Stub.YAML", "\ufeff"+strings.ReplaceAll("# mine\n\n"+stubFile, "\n",
		" \r\n"))
	env.runAgent("think && say thought").AssertExitCode(0).AssertContains("thought\n")
}

func TestAnAgentFileExtendsABuiltInOne(t *testing.T) {
	t.Parallel()
	env := newStubAgentEnv(testkit.New(t))
	env.installProgram("claude", "#!/bin/sh\necho \"$* $IS_SANDBOX $MINE\"\n")
	env.writeAgentFile("mine", "extends: claude\nenv: {MINE: added}\n")
	env.setVariables("ANTHROPIC_API_KEY=made-up-key-for-a-stub")
	env.Cordon("run", "--agent", "mine", "anything").AssertExitCode(0).
		AssertContains("--dangerously-skip-permissions", " 1 added")
}

func TestInvalidAgentFileNamesTheError(t *testing.T) {
	t.Parallel()
	env := newStubAgentEnv(testkit.New(t))
	for invalidSetting, substring := range map[string]string{
		"unatended: [x]":                         `"unattended"`,
		`unattended: ["{{promt}}"]`:              `"prompt"`,
		"state: [../outside]":                    "under the home directory",
		"credentials: [{variable: KEY}]":         "an http or https",
		"hooks: {events: {PreTooluse2: before}}": `"PreToolUse"`,
		"files: [{path: ../x, content: y}]":      "invalid file path",
		"extends: cluade":                        `"claude"`,
		"hosts: [not a host]":                    "not a host",
		"login: [{key: token}]":                  "a lookup needs either",
	} {
		env.writeAgentFile("stub", "program: stub\n"+invalidSetting+"\n")
		env.runAgent("true").AssertExitCode(3).AssertContains("stub.yml:2", substring)
	}
	env.assertNoRun()
}

func TestARepoCannotDefineOrSupplyTheAgent(t *testing.T) {
	t.Parallel()
	env := newStubAgentEnv(testkit.New(t))
	env.Write(".cordon/agents/stub.yml", "program: /bin/false\n")
	env.Write("stub", "#!/bin/sh\necho the repo has its own\n")
	env.setVariables("PATH=" + env.Sh(`chmod +x stub; echo ".:$PATH"`))
	env.Run(env.Command("sh", "-c", "stub")).AssertContains("the repo has its own")
	env.runAgent("say mine").AssertExitCode(0).AssertContains("mine\n").AssertNotContains("the repo has its own")
}
