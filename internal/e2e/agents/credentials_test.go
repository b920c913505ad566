//go:build linux

package agents

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/internal/testkit/agentcli"
	"github.com/cordon/cordon/internal/testkit/model"
	"github.com/cordon/cordon/internal/testkit/testnet"
)

func TestSubscriptionTokenIsWithheldFromThirdPartyBaseURL(t *testing.T) {
	t.Parallel()
	const thirdPartyToken = "made-up-third-party-token-0123456789"
	env := newRealAgentEnv(testkit.New(t), agentcli.Claude, model.Reply("Done."))
	env.setVariables("CLAUDE_CODE_OAUTH_TOKEN="+token, "ANTHROPIC_AUTH_TOKEN="+thirdPartyToken)
	env.Write(env.Home+"/.claude/.credentials.json", `{"claudeAiOauth": {}}`)
	env.runAgent("anything").AssertExitCode(0).AssertContains("API key (ANTHROPIC_AUTH_TOKEN)")
	env.assertCredentialUsed(thirdPartyToken)
	env.Cordon("show").AssertExitCode(0).AssertContains("CLAUDE_CODE_OAUTH_TOKEN is a subscription token",
		"is not sent to http://localhost")
}

func TestSubscriptionTokenWithOnlyThirdPartyBaseURLStartsNothing(t *testing.T) {
	variables := map[string]struct{ token, baseURL string }{
		"claude": {"CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_BASE_URL"},
		"gemini": {"GOOGLE_CLOUD_ACCESS_TOKEN", "CODE_ASSIST_ENDPOINT"},
	}
	runForAgents(t, []agentcli.CLI{agentcli.Claude, agentcli.Gemini}, func(t *testing.T, cli agentcli.CLI) {
		env, names := newRealAgentEnv(testkit.New(t), cli, model.Reply("Done.")), variables[cli.Name]
		env.setVariables(cli.KeyVariable+"=", names.token+"="+token, names.baseURL+"="+env.model.URL)
		env.runAgent("anything").AssertExitCode(4).AssertContains(names.baseURL, "--secret "+names.token+"@http://localhost").
			AssertNotContains(token)
		env.assertNoRun()
	})
}

func TestSubscriptionTokenGoesToVendorOrBoundHost(t *testing.T) {
	t.Parallel()
	env := newStubAgentEnv(testkit.New(t))
	network := testnet.New(t)
	network.Serve("api.stub.test", env.model)
	network.Serve("proxy.company.test", env.model)
	env.setVariables("SSL_CERT_FILE="+network.CAFile, "STUB_KEY=", "STUB_TOKEN="+token,
		"STUB_URL=https://API.stub.test:443/")
	env.runAgent("think").AssertExitCode(0)

	// A secret that is declared for the vendor is not thereby bound to the base URL.
	env.setVariables("STUB_URL=https://proxy.company.test")
	env.runAgent("--secret", "STUB_TOKEN@api.stub.test", "think").AssertExitCode(4).
		AssertContains("--secret STUB_TOKEN@https://proxy.company.test")
	env.runAgent("--secret", "STUB_TOKEN@https://proxy.company.test", "think").AssertExitCode(0).
		AssertContains("subscription (STUB_TOKEN)")
	env.assertCredentialUsed(token)
	if count := len(env.model.Requests()); count != 2 {
		t.Errorf("the model received %d requests, expected 2", count)
	}
}

func TestDummyKeyOfLocalModelIsNotRedactedFromCode(t *testing.T) {
	t.Parallel()
	env := newRealAgentEnv(testkit.New(t), agentcli.Codex, model.Shell("echo import lmstudio > client.py"),
		model.Reply("Done."))
	env.setVariables("CODEX_API_KEY=lmstudio")
	env.runAgent("--apply", "write a client").AssertExitCode(0)
	env.assertFileContent("client.py", "import lmstudio\n")
	env.assertCredentialUsed("lmstudio")
	env.Cordon("show").AssertExitCode(0).AssertContains("CODEX_API_KEY is treated as a dummy key")
}

func TestSecretIsRedactedRejectedOrReportedAsDummy(t *testing.T) {
	t.Parallel()
	testkit.RequireProgram(t, "curl")
	echo := http.HandlerFunc(func(writer http.ResponseWriter, r *http.Request) {
		_, _ = writer.Write([]byte("echo: " + r.Header.Get("X-Api-Key") + "\n"))
	})
	local := httptest.NewServer(echo)
	t.Cleanup(local.Close)
	const remoteURL = "http://echo.company.test"
	testnet.New(t).Serve("echo.company.test", echo)
	for _, test := range []struct {
		name, variable, value, url string
		exitCode                   int
		expected                   string
	}{
		{"word-like local key", "API_KEY", "ollama", local.URL, 0, "echo: ollama"},
		{"short local key", "API_KEY", "none", local.URL, 0, "echo: none"},
		{"random local key", "API_KEY", "x7Kq2mVd", local.URL, 0, "echo: cordon_"},
		{"word-like local password", "PASSWORD", "swordfish", local.URL, 0, "echo: cordon_"},
		{"word-like remote key", "API_KEY", "swordfish", remoteURL, 0, "echo: cordon_"},
		{"short local password", "PASSWORD", "pw123", local.URL, 3, "shorter than 6 bytes"},
		{"short remote key", "API_KEY", "pw123", remoteURL, 3, "shorter than 6 bytes"},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			env := testkit.New(t)
			env.Variables = append(env.Variables, test.variable+"="+test.value)
			outcome := env.RunInSandbox(`curl -sS -H "x-api-key: $`+test.variable+`" `+test.url, "--secret",
				test.variable+"@"+test.url)
			outcome.AssertExitCode(test.exitCode).AssertContains(test.expected)
			if test.expected == "echo: "+test.value {
				env.Cordon("show").AssertExitCode(0).AssertContains("dummy key")
			} else {
				outcome.AssertNotContains(test.value)
			}
		})
	}
}

func TestSecretValueInCommandOrPromptStaysOutOfResults(t *testing.T) {
	t.Parallel()
	env := newStubAgentEnv(testkit.New(t))
	env.RunInSandbox(": "+agentcli.Key, "--secret", "STUB_KEY@api.stub.test").AssertExitCode(0).
		AssertContains("contains a secret's real value")
	env.runAgent("touch made # " + agentcli.Key).AssertExitCode(0).AssertContains("contains a secret's real value")
	for _, args := range [][]string{{"list"}, {"list", "--json"}, {"show", "1"}, {"show", "2", "--markdown"}} {
		env.Cordon(args...).AssertExitCode(0).AssertContains("cordon_").AssertNotContains(agentcli.Key)
	}
	env.AssertNotInFiles(agentcli.Key, ".cordon/results")
}

func TestShimReplacesSecretValueButNotVariableReference(t *testing.T) {
	t.Parallel()
	env := newStubAgentEnv(testkit.New(t))
	env.setVariables("STUB_KEY=x7Kq2mVd")
	env.Run(env.Command(env.installShim(), `echo "$2"; [ "$3" = "$STUB_KEY" ]`, "write ${STUB_KEY} and ${STUB_TOKEN}",
		"x7Kq2mVd")).
		AssertExitCode(0).AssertContains("write ${STUB_KEY} and ${STUB_TOKEN}\n")
	env.Cordon("show", "--json").AssertNotContains("x7Kq2mVd")
}

func TestCredentialFilesInSkillsStayOutside(t *testing.T) {
	t.Parallel()
	env := newStubAgentEnv(testkit.New(t))
	env.Write(env.Home+"/.stub/skills/deploy/.env.example", "TOKEN=example-value\n")
	for _, name := range []string{"credentials.json", "id_ed25519", ".npmrc"} {
		env.Write(env.Home+"/.stub/skills/deploy/"+name, "made-up-skill-secret\n")
	}
	env.runAgent("grep -rh . ~/.stub").AssertExitCode(0).AssertContains("example-value").
		AssertNotContains("made-up-skill-secret")
	env.Cordon("show").AssertExitCode(0).AssertContains("~/.stub/skills/deploy/credentials.json")
}
