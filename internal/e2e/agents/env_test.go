//go:build linux

// Package agents runs coding agents through the real binary, against the mock model server.
// The real CLIs are slow, so a stub replaces the agent in tests of Cordon's own behaviour.
package agents

import (
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/internal/testkit/agentcli"
	"github.com/cordon/cordon/internal/testkit/model"
	"github.com/cordon/cordon/sandbox/api"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// agentEnv is a test environment with an agent and a mock model server.
type agentEnv struct {
	*testkit.Env
	cli   agentcli.CLI
	model *model.Server
}

// newRealAgentEnv configures cli in base, with a mock model server on loopback as its base URL.
func newRealAgentEnv(base *testkit.Env, cli agentcli.CLI, script ...model.Step) *agentEnv {
	env := &agentEnv{Env: base, cli: cli, model: model.Start(base.T, script...)}
	cli.Configure(base, env.model.URL)
	return env
}

// runForEachAgent runs a test for each of the real agents.
func runForEachAgent(t *testing.T, test func(*testing.T, agentcli.CLI)) {
	runForAgents(t, agentcli.All(), test)
}

func runForAgents(t *testing.T, clis []agentcli.CLI, test func(*testing.T, agentcli.CLI)) {
	t.Parallel()
	for _, cli := range clis {
		t.Run(cli.Name, func(t *testing.T) {
			t.Parallel()
			test(t, cli)
		})
	}
}

// runAgent runs the agent, passing args to `cordon run`.
func (env *agentEnv) runAgent(args ...string) testkit.CommandResult {
	env.T.Helper()
	return env.Cordon(env.buildRunArgs(args...)...)
}

func (env *agentEnv) buildRunArgs(args ...string) []string {
	return slices.Concat([]string{"run", "--agent", env.cli.Name, "--model=" + env.cli.Model}, args)
}

func (env *agentEnv) writeConfig(yaml string) { env.Write(env.Home+"/.config/cordon/config.yml", yaml) }

func (env *agentEnv) setVariables(variables ...string) {
	env.Variables = append(env.Variables, variables...)
}

// assertReason asserts the latest run's reason and returns its result.
func (env *agentEnv) assertReason(reason api.Reason) api.Result {
	env.T.Helper()
	result := env.Result()
	if result.Reason != reason {
		env.T.Fatalf("expected reason %s, but the result is %+v", reason, result)
	}
	return result
}

func (env *agentEnv) assertFileContent(path, content string) {
	env.T.Helper()
	if actual := env.Read(path); actual != content {
		env.T.Errorf("content of %s = %q, expected %q", path, actual, content)
	}
}

// assertChangedPaths checks the paths that the latest run changed.
func (env *agentEnv) assertChangedPaths(paths ...string) {
	env.T.Helper()
	var actual []string
	for _, change := range env.Result().Changes {
		actual = append(actual, change.Path)
	}
	if !slices.Equal(actual, paths) {
		env.T.Errorf("the run changed %q, expected %q", actual, paths)
	}
}

// assertLastRequestContains checks that the model's last request contains each of substrings.
func (env *agentEnv) assertLastRequestContains(substrings ...string) {
	env.T.Helper()
	for _, substring := range substrings {
		if !env.model.LastRequest().Contains(substring) {
			env.T.Errorf("the model's last request lacks %q", substring)
		}
	}
}

// assertCredentialUsed checks that the model received requests, all with credential.
func (env *agentEnv) assertCredentialUsed(credential string) {
	env.T.Helper()
	requests := env.model.Requests()
	if len(requests) == 0 {
		env.T.Error("the model received no request")
	}
	for _, request := range requests {
		if request.Credential != credential {
			env.T.Errorf("the credential of the request to %s = %q, expected %q", request.Path, request.Credential, credential)
		}
	}
}

// The stub evaluates its prompt, or a shim's first argument, as a shell script.
const (
	stubProgram = `#!/bin/sh
say() { printf '{"said": "%s"}\n' "$1"; }
think() {
	curl -sS --fail-with-body -H "x-api-key: $STUB_TOKEN$STUB_KEY" -d '{"tools":[{}]}' "$STUB_URL/v1/messages" >/dev/null
}
[ "$1" = --version ] && echo "stub 1.0, sandboxed: ${CORDON_SANDBOX:-no}" && exit
eval "$1"
`
	stubFile = `program: stub
unattended: ["{{prompt}}", "{{args}}"]
credentials:
  - {variable: STUB_TOKEN, subscription: true, obtain: stub token, url: https://api.stub.test}
  - {variable: STUB_KEY, url: https://api.stub.test}
base_url: [{variable: STUB_URL}]
login: [{file: .stub/login.json}]
env: {STUB_URL: "{{url}}"}
bring: [.stub/skills]
leave: [.stub/settings.json]
hooks:
  events: {SessionStart: SessionStart, PreToolUse: PreToolUse, PostToolUse: PostToolUse}
  tools: {Bash: shell-exec}
output:
  - {message: said}
  - {when: {type: done}, ends_turn: true}
shim:
  probes: [--version]
`
	token = "made-up-subscription-token-0123456789"
)

// newStubAgentEnv configures the stub as a user-defined agent in base, with an API key.
func newStubAgentEnv(base *testkit.Env, script ...model.Step) *agentEnv {
	testkit.RequireProgram(base.T, "curl")
	env := &agentEnv{Env: base, cli: agentcli.CLI{Name: "stub"},
		model: model.Start(base.T, append(script, model.Reply("ok"))...)}
	env.installProgram("stub", stubProgram)
	env.writeAgentFile("stub", stubFile)
	env.setVariables("STUB_KEY="+agentcli.Key, "STUB_URL="+env.model.URL)
	return env
}

// installProgram writes script as the program name, in a directory that is first on PATH.
func (env *agentEnv) installProgram(name, script string) {
	env.Write(env.Root+"/bin/"+name, script)
	env.setVariables("PATH=" + env.Sh(`chmod +x `+env.Root+`/bin/*; echo `+env.Root+`/bin:"$PATH"`))
}

func (env *agentEnv) writeAgentFile(name, yaml string) {
	env.Write(env.Home+"/.config/cordon/agents/"+name+".yml", yaml)
}

// assertNoRun checks that Cordon refused before it stored or started anything.
func (env *agentEnv) assertNoRun() {
	env.T.Helper()
	listed := env.Cordon("list", "--json").AssertExitCode(0)
	if strings.TrimSpace(listed.Stdout) != "[]" || len(env.model.Requests()) > 0 {
		env.T.Errorf("expected no run and no model request, but: %s", listed)
	}
}
