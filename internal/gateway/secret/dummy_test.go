package secret

import (
	"testing"

	"github.com/cordon/cordon/policy"
)

func TestDummyRule(t *testing.T) {
	const modelKeyName = "ANTHROPIC_AUTH_TOKEN"
	for _, test := range []struct {
		name, value string
		hosts       []string
		expected    bool
	}{
		{modelKeyName, "ollama", []string{"http://localhost:11434"}, true},
		{modelKeyName, "ollama", []string{"http://localhost:11434", "api.example.test"}, false},
		{modelKeyName, "EMPTY", []string{"http://models.example.test"}, true},
		{modelKeyName, "x7Kq2mVd", []string{"localhost:1234"}, false},
		{"OPENAI_API_KEY", "lmstudio", []string{"127.0.0.1:1234", "[::1]:1234"}, true},
		{"OPENAI_API_KEY", "lmstudio", []string{"localhost.example.test"}, false},
		{"OPENAI_API_KEY", "EMPTY", []string{"192.0.2.1:8000"}, false},
		{"DB_PASSWORD", "postgres", []string{"localhost:8000"}, false},
	} {
		rule := newDummyRule(policy.Secret{Name: test.name, Hosts: test.hosts}, modelKeyName)
		if actual := rule.matches(test.value); actual != test.expected {
			t.Errorf("%s=%s for %q: dummy = %v, expected %v", test.name, test.value, test.hosts, actual, test.expected)
		}
	}
}
