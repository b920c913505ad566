// Package agentcli configures the real agent CLIs to use the mock model server.
package agentcli

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/internal/testkit"
)

// Key is the fake API key that Configure gives each agent.
const Key = "sk-made-up-0123456789abcdefghijklmnop"

// CLI is one real agent.
type CLI struct {
	Name        string
	KeyVariable string
	URLVariable string
	// Host is the API host that the agent uses when no base URL is set.
	Host string
	// Model is a model name for which the mock server can respond to this agent.
	Model string
	// InstructionsFile is the path of the user's instructions, relative to the home directory.
	InstructionsFile string
	// unattendedArgs are the agent's arguments for a non-interactive run, which precede the prompt.
	unattendedArgs []string
}

// The agents.
var (
	Claude = CLI{
		"claude", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "api.anthropic.com", "claude-sonnet-4-6", ".claude/CLAUDE.md",
		[]string{"-p", "--dangerously-skip-permissions", "--output-format", "stream-json", "--verbose"},
	}
	Codex = CLI{
		"codex", "CODEX_API_KEY", "OPENAI_BASE_URL", "api.openai.com", "gpt-5.5", ".codex/AGENTS.md",
		[]string{"exec", "--dangerously-bypass-approvals-and-sandbox", "--json"},
	}
	OpenCode = CLI{
		"opencode", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "api.anthropic.com", "anthropic/claude-sonnet-4-6",
		".config/opencode/AGENTS.md",
		[]string{"run", "--auto", "--format", "json"},
	}
	Gemini = CLI{
		"gemini", "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", "generativelanguage.googleapis.com", "gemini-2.5-pro",
		".gemini/GEMINI.md",
		[]string{"--yolo", "--skip-trust", "-o", "stream-json", "-p"},
	}
)

// All returns every supported agent.
func All() []CLI { return []CLI{Claude, Codex, OpenCode, Gemini} }

// Path returns the path of the agent's executable.
func (c CLI) Path() string {
	return filepath.Join(testkit.GetDependencyDir(), "npm/node_modules/.bin", c.Name)
}

// Configure adds the agent to the PATH of env and sets its API key.
// Unless url is empty, it becomes the base URL. It must have no path.
func (c CLI) Configure(env *testkit.Env, url string) {
	env.T.Helper()
	if _, err := os.Stat(c.Path()); err != nil {
		testkit.ReportMissingDependency(env.T, c.Name)
	}
	path := filepath.Dir(c.Path()) + ":" + env.Sh(`echo "$PATH"`) + ":" + filepath.Dir(testkit.RequireProgram(env.T,
		"node"))
	env.Variables = append(env.Variables, "PATH="+path, c.KeyVariable+"="+Key)
	if url != "" {
		env.Variables = append(env.Variables, c.URLVariable+"="+url)
	}
}

// BuildArgs returns the arguments that make the agent, or its shim, run prompt non-interactively.
func (c CLI) BuildArgs(prompt string) []string {
	return slices.Concat(c.unattendedArgs, []string{prompt, "--model", c.Model})
}

// ConfigureUnsandboxed is like Configure, for running the agent outside Cordon. It applies the settings
// that Cordon would, so that the agent neither prompts nor waits for other hosts.
func (c CLI) ConfigureUnsandboxed(env *testkit.Env, url string) {
	env.T.Helper()
	c.Configure(env, url)
	switch c.Name {
	case Claude.Name:
		env.Variables = append(env.Variables, "IS_SANDBOX=1", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1")
	case Codex.Name:
		env.Write(env.Home+"/.codex/config.toml", `model_provider = "test"
model_providers.test.name = "OpenAI"
model_providers.test.base_url = "`+url+`/v1"
model_providers.test.env_key = "CODEX_API_KEY"
model_providers.test.wire_api = "responses"
analytics.enabled = false
features = {plugins = false, api_key_model_discovery = false}
`)
	case OpenCode.Name:
		env.Variables = append(env.Variables, c.URLVariable+"="+url+"/v1", "OPENCODE_DISABLE_MODELS_FETCH=1")
		env.Write(env.Home+"/.config/opencode/.npmrc", "offline=true\n")
	case Gemini.Name:
		env.Variables = append(env.Variables, "GEMINI_CLI_NO_RELAUNCH=true")
		env.Write(env.Home+"/.gemini/settings.json",
			`{"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": false}}`)
	}
}
