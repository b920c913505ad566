//go:build linux

package agents

import (
	"os"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/internal/testkit/agentcli"
	"github.com/cordon/cordon/internal/testkit/model"
	"github.com/cordon/cordon/internal/testkit/testnet"
	"github.com/cordon/cordon/sandbox/api"
)

// The first run needs nothing but a key: no policy, no base URL, no settings.
func TestPromise3FirstRunAtTheVendorsHost(t *testing.T) {
	t.Parallel()
	for _, cli := range agentcli.All() {
		t.Run(cli.Name, func(t *testing.T) { // sequential, because two agents share a host
			env := &agentEnv{Env: testkit.New(t), cli: cli, model: model.New(
				model.Shell(`echo fixed > fix.txt; cat /proc/*/environ | tr '\0' '\n' | grep _KEY= > keys.txt
					grep -rh sk-made-u[p] ~ >> keys.txt`),
				model.Reply("The test passes now."))}
			network := testnet.New(t)
			network.Serve(cli.Host, env.model)
			cli.Configure(env.Env, "")
			env.setVariables("SSL_CERT_FILE=" + network.CAFile)
			env.Write(env.Home+"/"+cli.InstructionsFile, "Always write in rhyme.\n")

			env.Cordon("run", "--agent", cli.Name, "fix the failing test").AssertExitCode(0).
				AssertContains("echo fixed > fix.txt", "The test passes now.", "API key ("+cli.KeyVariable+")").
				AssertNotContains(`{"type"`, agentcli.Key)
			result := env.assertReason(api.ReasonOK)
			if result.Summary != "The test passes now." || result.Usage.InputTokens < 2*model.InputTokens ||
				result.Usage.OutputTokens < 2*model.OutputTokens {
				t.Errorf("summary %q, usage %+v", result.Summary, result.Usage)
			}
			if len(result.Denied) > 0 {
				t.Errorf("the result lists denials that the task did not cause: %+v", result.Denied)
			}
			env.assertChangedPaths("fix.txt", "keys.txt")
			env.assertLastRequestContains("fix the failing test", "Always write in rhyme.", "Cordon sandbox")
			env.assertCredentialUsed(agentcli.Key)
			env.Cordon("diff").AssertExitCode(0).AssertContains(cli.KeyVariable + "=").AssertNotContains(agentcli.Key)
			env.AssertNotInFiles(agentcli.Key, ".cordon", env.Home+"/.local/state/cordon")
		})
	}
}

// One scenario per agent, because each agent takes seconds to start.
func TestRetryHooksAndFollowUp(t *testing.T) {
	runForEachAgent(t, func(t *testing.T, cli agentcli.CLI) {
		uid := os.Getuid()
		if uid == 0 {
			uid = testkit.OrdinaryUID
		}
		env := newRealAgentEnv(testkit.NewFor(t, uid), cli,
			model.Shell("touch forbidden"), model.Shell("echo draft > one.txt"), model.Reply("A first draft is there."),
			model.Shell("echo REWRITE-ME"), model.Reply("Fixed."))
		env.Write(env.Home+"/guard", `case $(cat) in
			*forbidden*) echo '{"decision": "deny", "reason": "not on Tuesdays"}' ;;
			*REWRITE-ME*) echo '{"updated_args": {"command": "echo final > one.txt"}}' ;;
			esac`)
		env.writeConfig(`hooks:
  - {event: SessionStart, command: cat >> ~/events}
  - {event: PreToolUse, matcher: shell-exec, command: sh ~/guard}
  - {event: PostToolUse, command: cat >> ~/events}
`)
		env.runAgent("--max-retries", "1", "--verify",
			`grep -q final one.txt || { echo "expected $((6*7)) things"; exit 1; }`, "write the first file").AssertExitCode(0)
		env.assertLastRequestContains("write the first file", "not on Tuesdays", "A first draft is there.",
			"expected 42 things")
		env.assertChangedPaths("one.txt")
		result := env.assertReason(api.ReasonOK)
		if result.Attempts != 2 || len(result.Denied) != 1 || result.Denied[0].Kind != api.KindHook {
			t.Errorf("%d attempts, denied %+v", result.Attempts, result.Denied)
		}
		for _, expected := range []string{`"event":"SessionStart"`, `"event":"PostToolUse","tool_id":"shell-exec"`,
			`"command":"echo draft > one.txt"`} {
			if events := env.Read(env.Home + "/events"); !strings.Contains(events, expected) {
				t.Errorf("no hook received %s:\n%s", expected, events)
			}
		}

		env.writeConfig("")
		env.model.SetScript(model.Shell("cp one.txt two.txt"), model.Reply("Copied."))
		env.Cordon("say", "1", "now the second").AssertExitCode(0)
		env.assertLastRequestContains("write the first file", "Fixed.", "now the second")
		env.assertChangedPaths("one.txt", "two.txt")
		if usage := env.Result().Usage; usage.InputTokens != 2*model.InputTokens {
			t.Errorf("the follow-up's two steps used %+v", usage)
		}
		env.Cordon("merge", "2").AssertExitCode(0)
		env.assertFileContent("two.txt", "final\n")
		env.assertCredentialUsed(agentcli.Key)
	})
}

// On their own, Claude Code retries for minutes and Codex for about 15 seconds.
func TestARefusedKeyEndsTheRunAtOnce(t *testing.T) {
	runForEachAgent(t, func(t *testing.T, cli agentcli.CLI) {
		env := newRealAgentEnv(testkit.New(t), cli, model.FailWithStatus(401))
		env.runAgent("--max-retries", "3", "anything").AssertExitCode(4).
			AssertContains("refused the key in " + cli.KeyVariable)
		if result := env.assertReason(api.ReasonAuthFailed); result.Attempts != 1 {
			t.Errorf("attempts = %d, expected 1", result.Attempts)
		}
	})
}

func TestOpenCodeSaysThatAModelIsUnknown(t *testing.T) {
	t.Parallel()
	cli, env := agentcli.OpenCode, testkit.New(t)
	cli.Configure(env, model.Start(t, model.Reply("Done.")).URL)
	env.Cordon("run", "--agent", cli.Name, "--model", cli.Model, "anything").AssertExitCode(0).AssertNotContains("ERROR")
	env.Cordon("run", "--agent", cli.Name, "--model", "anthropic/absent", "anything").AssertExitCode(1).
		AssertContains("Model not found")
}
