//go:build linux

package company

import (
	"os"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/internal/testkit/testnet"
)

func runUnderCeiling(env *testkit.Env, script string) testkit.CommandResult {
	return env.Run(env.CommandWithEtcOverlay("sh", "-c", script))
}

func TestTheCeilingBoundsEachKindOfRequest(t *testing.T) {
	env := newParallelEnv(t)
	env.Write(env.Home+"/.config/cordon/agents/mine.yml", "program: 'true'\nhooks: {events: {PreToolUse: PreToolUse}}\n")
	env.Write("Dockerfile", "FROM scratch\n")
	env.Write(env.Home+"/hooked/cordon/config.yml", "hooks: [{event: PreToolUse, command: 'true'}]")
	env.Sh("cp -r ~/.config/cordon/agents ~/hooked/cordon")
	for ceiling, command := range map[string]string{
		"engines: [docker]":           "cordon run --engine native -- true",
		"images: ['registry.test/*']": "cordon run -- true",
		"images: [host]":              "cordon image pull registry.test/other",
		"builds: false":               "cordon run --image ./Dockerfile -- true",
		"agents: [claude]":            "cordon run --agent mine hello",
		"mounts: [/opt]":              "cordon run --mount /usr/share -- true",
		"host_ports: [5432]":          "cordon run --host-port 22 -- true",
		"publish: []":                 "cordon run --publish 0:80 -- true",
		"env: {pass: [RUST_LOG]}":     "cordon run --env HOME -- true",
		"hooks: false":                "XDG_CONFIG_HOME=~/hooked cordon run --agent mine hello",
		"trust: pinned":               "cordon run --trust -- true",
	} {
		env.Write(env.EtcOverlayDir()+"/cordon/policy.yml", "# made by the administrator\n"+ceiling+"\n")
		runUnderCeiling(env, command).AssertExitCode(3).AssertContains("/etc/cordon/policy.yml:2", "ceiling")
		if !strings.Contains(command, "image") { // these would need a registry or a daemon
			env.Run(env.Command("sh", "-c", command)).AssertExitCode(0)
		}
	}
}

func TestCeilingOverridesAllowFlag(t *testing.T) {
	env := newParallelEnv(t)
	testnet.New(t).Serve("other.ceiling.test", testnet.NewTextHandler("reached"))
	env.Write(env.EtcOverlayDir()+"/cordon/policy.yml", "network: {allow: ['*.company.test']}\n")
	const run = "cordon run --allow other.ceiling.test -- curl -s http://other.ceiling.test"
	env.Run(env.Command("sh", "-c", run)).AssertExitCode(0).AssertContains("reached")
	runUnderCeiling(env, run).AssertContains("ceiling").AssertNotContains("reached")
}

func TestCeilingAppliesToEveryEntryPoint(t *testing.T) {
	env := newParallelEnv(t)
	env.Write(env.Home+"/.config/cordon/agents/mine.yml", "program: 'true'\n")
	env.Write(env.Root+"/tasks.yml", "tasks: [{name: task, command: 'true'}]")
	env.Write(env.Root+"/calls",
		`{"jsonrpc":"2.0","id":1,"method":"initialize","params":`+
			`{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"run_task","arguments":{"command":"true"}}}
`)
	env.Sh(`cordon run --agent mine hello; cordon run -- touch new; cordon shim mine ../shims`)
	env.Write(env.EtcOverlayDir()+"/cordon/policy.yml", "engines: [kube]\n")
	for _, entryPoint := range []string{
		"cordon run --detach -- true", "cordon shell", "cordon batch ../tasks.yml", "cordon say 1 more", "cordon update 2",
		"cordon merge 2 --verify true", "../shims/mine hello",
		`(cat ../calls; until grep -qs '"id":2' ../replies; do sleep 0.05; done) | cordon mcp > ../replies
			cat ../replies; exit 3`,
	} {
		runUnderCeiling(env, entryPoint).AssertExitCode(3).AssertContains("/etc/cordon/policy.yml:1")
	}
}

func TestExampleCeilingIsValid(t *testing.T) {
	env := newParallelEnv(t)
	example, err := os.ReadFile(getProjectPath(t, "docs/examples/ceiling.yml"))
	testkit.Must(t, err)
	env.Write(env.EtcOverlayDir()+"/cordon/policy.yml", string(example))
	runUnderCeiling(env, "cordon run --allow api.anthropic.com -- true").AssertExitCode(0).AssertContains("succeeded")
	runUnderCeiling(env, "cordon policy explain pastebin.com").AssertContains("deny")
}
