//go:build linux

package agents

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/internal/testkit/agentcli"
	"github.com/cordon/cordon/internal/testkit/model"
	"github.com/cordon/cordon/internal/testkit/testnet"
	"github.com/cordon/cordon/sandbox/api"
)

func TestASubscriptionTokenWinsAndTheKeyIsWithheld(t *testing.T) {
	t.Parallel()
	env := newRealAgentEnv(testkit.New(t), agentcli.Claude, model.Shell(`echo "key: ${ANTHROPIC_API_KEY:-withheld}"`),
		model.Reply("Done."))
	env.setVariables("CLAUDE_CODE_OAUTH_TOKEN=" + token)
	env.runAgent("--secret", "CLAUDE_CODE_OAUTH_TOKEN@"+env.model.URL, "--env", "ANTHROPIC_API_KEY", "look around").
		AssertExitCode(0).AssertContains("uses your subscription (CLAUDE_CODE_OAUTH_TOKEN)")
	env.assertCredentialUsed(token)
	env.assertLastRequestContains("key: withheld")
	if billing := env.Result().Billing; !strings.HasPrefix(billing, "subscription") {
		t.Errorf("the record says %q", billing)
	}
}

func TestUseSubscriptionFalseBillsTheKey(t *testing.T) {
	t.Parallel()
	env := newStubAgentEnv(testkit.New(t))
	env.setVariables("STUB_TOKEN=" + token)
	env.Write(env.Home+"/.stub/login.json", "{}")
	env.Cordon("config", "set", "use_subscription", "false").AssertExitCode(0)
	env.runAgent(`think; echo "token: ${STUB_TOKEN:-withheld}"`).AssertExitCode(0).
		AssertContains("API key (STUB_KEY)", "token: withheld")
	env.assertCredentialUsed(agentcli.Key)
}

func TestAKeyIsNotBilledBesideALogin(t *testing.T) {
	logins := map[string][2]string{
		"claude":   {".claude/.credentials.json", `{"claudeAiOauth": {}}`},
		"codex":    {".codex/auth.json", `{"tokens": {"refresh_token": "made-up"}}`},
		"opencode": {".local/share/opencode/auth.json", `{"anthropic": {"type": "oauth", "refresh": "made-up"}}`},
		"gemini":   {".gemini/oauth_creds.json", `{}`},
	}
	runForEachAgent(t, func(t *testing.T, cli agentcli.CLI) {
		env := newRealAgentEnv(testkit.New(t), cli, model.Reply("Done."))
		env.runAgent("--dry-run", "anything").AssertExitCode(0)
		env.Write(env.Home+"/"+logins[cli.Name][0], logins[cli.Name][1])
		env.runAgent("anything").AssertExitCode(4).AssertContains("would bill "+cli.KeyVariable, "subscription, ",
			"use_subscription: false")
		env.assertNoRun()
		env.setVariables("CORDON_USE_SUBSCRIPTION=false")
		env.runAgent("--dry-run", "anything").AssertExitCode(0).AssertNotContains(agentcli.Key)
	})
}

func TestCodexsTokenIsNeverPassedIn(t *testing.T) {
	t.Parallel()
	env := newRealAgentEnv(testkit.New(t), agentcli.Codex, model.Reply("Done."))
	env.setVariables("CODEX_ACCESS_TOKEN=" + token)
	env.runAgent("anything").AssertExitCode(4).AssertContains("use_subscription: false").AssertNotContains(token)
	env.assertNoRun()
}

func TestAMissingAgentOrCredentialStartsNothing(t *testing.T) {
	t.Parallel()
	env := newStubAgentEnv(testkit.New(t))
	env.writeAgentFile("absent", "extends: claude\nprogram: {name: not-installed, package: some-package}")
	env.Cordon("run", "--agent", "absent", "--image", "registry.test/never:pulled", "anything").AssertExitCode(4).
		AssertContains("npm install -g some-package")
	env.Cordon("run", "--agent", "cluade", "anything").AssertExitCode(3).AssertContains(`"claude"`)
	env.setVariables("STUB_KEY= ")
	env.runAgent("--image", "registry.test/never:pulled", "true").AssertExitCode(4).
		AssertContains("has no credential", "`stub token`", "STUB_KEY")
	env.assertNoRun()
}

func TestTheKeyCanComeFromAPolicysSecret(t *testing.T) {
	t.Parallel()
	env := newStubAgentEnv(testkit.New(t))
	env.setVariables("STUB_KEY=")
	env.Write(env.Home+"/.config/cordon/policy.yml",
		`secrets: {STUB_KEY: {from: "cmd:echo from-the-password-manager", hosts: [api.stub.test]}}`)
	env.runAgent("think").AssertExitCode(0)
	env.assertCredentialUsed("from-the-password-manager")
}

func TestABaseURLIsAllowedForThatRunAlone(t *testing.T) {
	t.Parallel()
	env := newStubAgentEnv(testkit.New(t))
	network := testnet.New(t)
	network.Serve("gateway.company.test", env.model)
	env.setVariables("SSL_CERT_FILE="+network.CAFile, "STUB_URL=https://gateway.company.test/models/")
	env.runAgent("think").AssertExitCode(0).AssertContains("at https://gateway.company.test")
	env.assertCredentialUsed(agentcli.Key)
	if path := env.model.LastRequest().Path; path != "/models/v1/messages" {
		t.Errorf("asked for %s", path)
	}
	env.RunInSandbox("curl -sS --fail-with-body https://gateway.company.test/").AssertExitCode(1).
		AssertContains("--allow gateway.company.test")

	env.setVariables("STUB_URL=https://me:made-up-password@gateway.company.test")
	env.runAgent("think").AssertExitCode(3).AssertContains("STUB_URL").AssertNotContains("made-up-password")
}

func TestCodexFollowsTheUsersOwnProvider(t *testing.T) {
	t.Parallel()
	env := newRealAgentEnv(testkit.New(t), agentcli.Codex, model.Reply("Done."))
	env.setVariables("OPENAI_BASE_URL=", "COMPANY_KEY=made-up-company-key")
	provider := "model_provider = 'company'\n[model_providers.company]\nbase_url = '" + env.model.URL + "/v1'\n"
	env.Write(env.Home+"/.codex/auth.json", `{"tokens": {"refresh_token": "made-up"}}`)
	env.Write(env.Home+"/.codex/config.toml", provider+"env_key = 'COMPANY_KEY'\n")
	env.runAgent("anything").AssertExitCode(0).AssertContains("API key (COMPANY_KEY)")
	env.assertCredentialUsed("made-up-company-key")

	env.Write(env.Home+"/.codex/config.toml", provider)
	env.runAgent("anything").AssertExitCode(0).AssertContains("no credential at http://localhost")
	if sent := env.model.LastRequest().Credential; sent != "" {
		t.Errorf("a provider that takes no key got %q", sent)
	}
}

// tokenIssuer takes each refresh token once, as the vendors' are reported to.
type tokenIssuer struct{ generation atomic.Int32 }

func (i *tokenIssuer) ServeHTTP(writer http.ResponseWriter, r *http.Request) {
	now := i.generation.Load()
	if r.FormValue("token") != fmt.Sprint("refresh-", now) || !i.generation.CompareAndSwap(now, now+1) {
		writer.WriteHeader(http.StatusBadRequest)
	}
}

func TestTheHostsLoginOutlivesTwoRuns(t *testing.T) {
	t.Parallel()
	env := newStubAgentEnv(testkit.New(t))
	env.model.SetScript(model.Reply("ok"), model.FailWithStatus(401))
	network := testnet.New(t)
	network.Serve("issuer.stub.test", &tokenIssuer{})
	env.setVariables("STUB_TOKEN=" + token)
	env.Write(env.Home+"/.config/cordon/policy.yml", "secrets: {STUB_TOKEN: {hosts: ['"+env.model.URL+"']}}")
	env.Write(env.Home+"/.stub/login.json", "refresh-0")
	const refresh = `curl -sSf -d "token=$(cat ~/.stub/login.json)" http://issuer.stub.test/`

	var runs sync.WaitGroup
	for _, name := range []string{"one", "two"} {
		runs.Go(func() {
			output := env.runAgent("--name", name, "--allow", "issuer.stub.test",
				"grep -r refresh- ~; "+refresh+"; while think; do :; done; exit 1")
			output.AssertContains("the login has expired", "stub token").AssertNotContains("refresh-0", token)
			if output.Code != api.ExitEnvironment {
				t.Error(output)
			}
		})
	}
	runs.Wait()
	env.assertFileContent(env.Home+"/.stub/login.json", "refresh-0")
	env.Sh(refresh)
	// The second refresh gets an HTTP error, so a refresh in a sandbox would have invalidated the host's login.
	env.Run(env.Command("sh", "-c", refresh)).AssertExitCode(22)
}
