package agent

import (
	"strings"
	"testing"

	"github.com/cordon/cordon/sandbox/api"
)

func TestAccountSelection(t *testing.T) {
	const definition = inImageProgram + `
credentials:
  - {variable: TOKEN, subscription: true, url: https://api.example.test}
  - {variable: KEY, url: https://api.example.test}
  - {variable: SECOND_KEY, url: https://api.example.test}
base_url: [{variable: URL}]
login: [{variable: LOGIN}]
own_provider:
  name: [{file: config.toml, key: provider}]
  url: [{file: config.toml, key: "{{provider}}.url"}]
  variable: [{file: config.toml, key: "{{provider}}.variable"}]`
	const customProvider = "\ufeffprovider = 'p'\r\n[p]\r\nurl = 'http://[::1]:8000'\r\n"
	for _, test := range []struct {
		env, config     string
		useAPIKey       bool
		expectedBilling string
		expectedError   string
	}{
		{expectedError: "has no credential"},
		{env: "TOKEN=t KEY=k", expectedBilling: "subscription (TOKEN)"},
		{env: "TOKEN=t KEY=k", useAPIKey: true, expectedBilling: "API key (KEY)"},
		{env: "TOKEN=t", useAPIKey: true, expectedError: "has no API key"},
		{env: "SECOND_KEY=s KEY=k", expectedBilling: "API key (KEY)"},
		{env: "SECOND_KEY=s", expectedBilling: "API key (SECOND_KEY)"},
		{env: "KEY=k LOGIN=1", expectedError: "would bill KEY"},
		{env: "KEY=k LOGIN=1", useAPIKey: true, expectedBilling: "API key (KEY)"},
		{env: "TOKEN=t URL=https://proxy.test", expectedError: "not sent to https://proxy.test"},
		{env: "TOKEN=t URL=http://api.example.test", expectedError: "not sent to http://api.example.test"},
		{env: "TOKEN=t URL=https://api.example.test:8443", expectedError: "not sent to"},
		{env: "TOKEN=t URL=https://API.example.test/", expectedBilling: "subscription (TOKEN) at https://API.example.test"},
		{env: "TOKEN=t KEY=k URL=https://proxy.test", expectedBilling: "API key (KEY) at https://proxy.test"},
		{env: "KEY=k URL=http://127.0.0.1:1234", expectedBilling: "API key (KEY) at http://localhost:1234"},
		{env: "KEY=k URL=https://user:password@proxy.test", expectedError: "the base URL in URL cannot be used"},
		{config: customProvider, expectedBilling: "model with no credential at http://localhost:8000"},
		{config: customProvider + "variable = 'CUSTOM'", expectedError: `for the provider "p"`},
	} {
		t.Run(test.env, func(t *testing.T) {
			writeFiles(t, setUpHome(t, definition), map[string]string{"config.toml": test.config})
			for entry := range strings.FieldsSeq(test.env) {
				name, value, _ := strings.Cut(entry, "=")
				t.Setenv(name, value)
			}
			agent, err := New(Options{Request: api.AgentRequest{Name: "test", UseAPIKey: test.useAPIKey}})
			assertErrorContains(t, err, test.expectedError)
			if err == nil && agent.DescribeBilling() != test.expectedBilling {
				t.Errorf("billing is %q, expected %q", agent.DescribeBilling(), test.expectedBilling)
			}
		})
	}
}
