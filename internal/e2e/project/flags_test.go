//go:build linux

package project

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cordon/cordon/internal/cli"
	"github.com/cordon/cordon/internal/testkit"
)

// flagEffect shows that a flag is not ignored: a script's output has expected with the flag, and not without it.
type flagEffect struct {
	// value is the flag's argument, or empty for a boolean flag.
	value, expected string
	// script replaces the command's script for this flag.
	script string
}

// commandCase holds the effects of one command's flags.
type commandCase struct {
	// setup runs once. script runs for each flag, which it gets as "$@".
	setup, script string
	// shared is consulted for a flag that effects does not list.
	effects, shared map[string]flagEffect
}

// scriptPrelude defines the shell functions that the scripts of each commandCase use.
const scriptPrelude = `
print_request() { cat "$(ls -t ~/.local/state/cordon/*/*/runs/*/record.json | head -n 1)"; }
create_run() { cordon run -q -- sh -ec "${1:-mktemp -p .}" >/dev/null; }
print_latest_id() { cordon wait -q --any; }
start_run() { cordon run -q --detach --name live -- sleep 600 >/dev/null; }
with_untrusted_policy() {
	mkdir -p .cordon; echo 'env: {pass: [LANG]}' > .cordon/policy.yml
	"$@" 2>&1 | tee ../output; rm .cordon/policy.yml
	grep -q 'policy trust' ../output || echo 'trust accepted'
}
`

func newFlagEnv(t *testing.T) *testkit.Env {
	env := newParallelEnv(t)
	env.Write(env.Root+"/bin/stub", `#!/bin/sh
[ "$1" != hang ] || { touch partial; echo started >&2; exec sleep 600; }
`)
	writeUserFile(env, "agents/stub.yml", "program: stub\nunattended: ['{{prompt}}', '{{model}}']\n"+
		"credentials: [{variable: TOKEN, url: 'https://model.test'}]\n")
	writeUserFile(env, "agents/other.yml", "program: stub\nunattended: ['{{prompt}}']\n")
	env.Write(env.Root+"/extra.yml", "network: {deny: [denied.test]}")
	env.Write(env.Root+"/prompt.md", "prompt from a file")
	env.Variables = append(env.Variables, "TOKEN=made-up-token-value",
		"PATH="+env.Sh(`chmod +x ../bin/stub; echo "`+env.Root+`/bin:$PATH"`))
	t.Cleanup(func() { env.Run(env.Command("sh", "-c", "cordon stop live")) })
	return env
}

// runScript returns the output of script, followed by its exit code.
func runScript(env *testkit.Env, script string, args ...string) string {
	outcome := env.Run(env.Command("timeout",
		append([]string{"-k", "1", "120", "sh", "-c", scriptPrelude + script, "sh"}, args...)...))
	return fmt.Sprintf("%s%s\nexit=%d", outcome.Stdout, outcome.Stderr, outcome.Code)
}

// listFlags returns the names of the flags that each visible command under root declares, by command path.
func listFlags(root *cobra.Command) map[string][]string {
	flags := map[string][]string{}
	root.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		flags[root.CommandPath()] = append(flags[root.CommandPath()], flag.Name)
	})
	for _, child := range root.Commands() {
		if !child.Hidden {
			maps.Copy(flags, listFlags(child))
		}
	}
	return flags
}

func TestEveryFlagHasAnEffect(t *testing.T) {
	t.Parallel()
	flags, cases := listFlags(cli.NewCommandTree()), buildCommandCases()
	for command, c := range cases {
		for name := range c.effects {
			if !slices.Contains(flags[command], name) {
				t.Errorf("buildCommandCases lists `%s --%s`, which does not exist", command, name)
			}
		}
	}
	for command, names := range flags {
		t.Run(command, func(t *testing.T) { assertFlagEffects(newFlagEnv(t), cases[command], names) })
	}
}

func assertFlagEffects(env *testkit.Env, c commandCase, names []string) {
	env.Sh(scriptPrelude + c.setup)
	baselines := map[string]string{}
	for _, name := range names {
		effect, isListed := c.effects[name]
		if !isListed {
			effect, isListed = c.shared[name]
		}
		if !isListed {
			env.T.Errorf("--%s has no entry in buildCommandCases that shows its effect", name)
			continue
		}
		script, flag := c.script, "--"+name
		if effect.script != "" {
			script = effect.script
		}
		if effect.value != "" {
			flag += "=" + effect.value
		}
		if _, isCached := baselines[script]; !isCached {
			baselines[script] = runScript(env, script)
		}
		if strings.Contains(baselines[script], effect.expected) {
			env.T.Errorf("without %s, the output already has %q:\n%s", flag, effect.expected, baselines[script])
		}
		if output := runScript(env, script, flag); !strings.Contains(output, effect.expected) {
			env.T.Errorf("with %s, expected %q in:\n%s", flag, effect.expected, output)
		}
	}
}

func TestFlagThatWouldBeIgnoredExits3(t *testing.T) {
	env := newFlagEnv(t)
	env.Write(env.Root+"/tasks.yml", "tasks: [{name: task, command: 'true'}]")
	env.Sh(scriptPrelude + "create_run; start_run; cordon stop live; start_run; cordon pause live")
	for command, expected := range map[string]string{
		"run --model m -- true":                                "--model",
		"run --max-tokens 5 -- true":                           "--max-tokens",
		"run --prompt-file ../prompt.md -- true":               "--prompt-file",
		"run --agent stub --tty task":                          "--tty",
		"run --agent stub --agent other task":                  "--agent",
		"run --agent '' -- true":                               "--agent",
		"run --from '' -- true":                                "--from",
		"run --policy '' -- true":                              "--policy",
		"run --policy ../extra.yml --policy /dev/null -- true": "--policy",
		"run --detach --exit-code raw -- true":                 "--exit-code",
		"batch ../tasks.yml --agent stub":                      "--agent",
		"batch ../tasks.yml --model m":                         "--model",
		"batch ../tasks.yml --max-tokens 5":                    "--max-tokens",
		"batch ../tasks.yml --dry-run --allow 'not a host'":    "--allow",
		"resume 2 --model m":                                   "--model",
		"resume 3 --allow example.test":                        "--allow",
		"say 3 --verify false text":                            "--verify",
		"update 1 --agent absent":                              "absent",
		"merge 1 --message text":                               "--branch",
		"merge 1 --trust":                                      "--verify",
		"diff 1 --stat --json":                                 "--stat",
		"list --watch --json":                                  "--json",
		"status --oneline --json":                              "--oneline",
		"show 1 --html --markdown":                             "--html",
		"show 1 --markdown --json":                             "--markdown",
		"show 1 --max-bytes 100":                               "--markdown",
		"policy check ../extra.yml --policy ../extra.yml":      "--policy",
		"receipt verify receipt.json --key key --patch ''":     "--patch",
	} {
		if output := runScript(env, "cordon "+command); !strings.HasSuffix(output, "exit=3") ||
			!strings.Contains(output, expected) {
			t.Errorf("cordon %s: expected exit 3 and %q, got:\n%s", command, expected, output)
		}
	}
}
