package agent

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/environ"
	"github.com/cordon/cordon/sandbox/api"
)

const keyCredential = "credentials: [{variable: KEY, url: https://api.example.test}]\n"

func TestLoadRejectsInvalidDefinitions(t *testing.T) {
	for definition, expected := range map[string]string{
		"extends: Claude\n":                                    "",
		"extends: claud\n":                                     "not a built-in agent",
		"state: [.tool/x]\n":                                   "has no program",
		"program: x\nunattended: ['{{promt}}']\n":              "unknown placeholder {{promt}}",
		"program: x\nbring: [../other]\n":                      "under the home directory",
		"program: x\nmodel: [{variable: A, file: b}]\n":        "either `variable` or `file`",
		"program: x\ncredentials: [{variable: A, url: b}]\n":   "http or https",
		"program: x\nfiles: [{path: a/../b}]\n":                "invalid file path",
		"program: x\nfiles: [{path: a, encoding: rot13}]\n":    "unknown encoding",
		"program: x\nhooks: {events: {Stop: stop}}\n":          "unknown hook event",
		"program: x\noutput: [{usage: {covers: sometimes}}]\n": "`covers`",
	} {
		setUpHome(t, definition)
		_, err := Load("Test")
		assertErrorContains(t, err, expected)
	}
}

func TestNewRejectsRequestsThatTheDefinitionCannotApply(t *testing.T) {
	const promptArgument = "unattended: ['{{prompt}}']\n"
	longPrompt := strings.Repeat("x", MaxArgumentBytes+1)
	for name, test := range map[string]struct {
		definition string
		request    api.AgentRequest
		expected   string
	}{
		"limit without counts":    {"", api.AgentRequest{MaxTokens: 1}, "no `credentials` and no `usage` in `output`"},
		"limit with a credential": {keyCredential, api.AgentRequest{MaxTokens: 1}, ""},
		"limit with a usage rule": {"output: [{usage: {input: n}}]", api.AgentRequest{MaxTokens: 1}, ""},
		"long prompt on stdin":    {"", api.AgentRequest{Prompt: longPrompt}, ""},
		"longest prompt argument": {promptArgument, api.AgentRequest{Prompt: longPrompt[1:]}, ""},
		"long prompt argument":    {promptArgument, api.AgentRequest{Prompt: longPrompt}, "128 KiB"},
		"NUL in prompt argument":  {promptArgument, api.AgentRequest{Prompt: "a\x00"}, "NUL"},
	} {
		t.Run(name, func(t *testing.T) {
			setUpHome(t, inImageProgram+test.definition)
			test.request.Name = "test"
			_, err := New(Options{Request: test.request, DeclaredSecrets: []string{"KEY"}})
			assertErrorContains(t, err, test.expected)
			if err != nil && api.ExitCode(err) != api.ExitInput {
				t.Errorf("exit code is %d, expected %d", api.ExitCode(err), api.ExitInput)
			}
		})
	}
}

func TestModelWarningDependsOnPlaceholders(t *testing.T) {
	for definition, expectedCount := range map[string]int{
		"":                                  1,
		"unattended: ['-m {{model}}']":      0,
		"env: {MODEL: '{{default_model}}'}": 0,
		"files: [{path: a, content: '{{model}}'}]": 0,
	} {
		setUpHome(t, inImageProgram+definition)
		agent, _ := newConfiguredAgent(t, Options{Request: api.AgentRequest{Model: "m"}})
		if warnings := agent.ListUnsupportedOptions(); len(warnings) != expectedCount {
			t.Errorf("%q: warnings are %q, expected %d", definition, warnings, expectedCount)
		}
	}
}

func TestCommandExpandsTemplatesInOrder(t *testing.T) {
	const resume = "resume: --resume {{session}}\nresume_latest: --continue\nunattended: ['{{resume}}', '{{args}}', '-']"
	for _, test := range []struct {
		definition    string
		turn          Turn
		expectedArgs  string
		expectedStdin string
	}{
		{"unattended: ['-m {{model}}', '-p {{ prompt }}']", Turn{Prompt: "a {{key}}"}, "tool|-p|a {{key}}|-x", ""},
		{"unattended: [run]\ninteractive: [tui]", Turn{}, "tool|tui|-x", ""},
		{resume, Turn{Prompt: "p"}, "tool|-x|-", "p"},
		{resume, Turn{Prompt: "p", Session: &SessionState{ID: "s"}}, "tool|--resume|s|-x|-", "p"},
		{resume, Turn{Prompt: "p", Session: &SessionState{}}, "tool|--continue|-x|-", "p"},
	} {
		setUpHome(t, inImageProgram+test.definition)
		agent, _ := newConfiguredAgent(t, Options{Args: []string{"-x"}})
		args, stdin := agent.BuildCommand(test.turn)
		if strings.Join(args, "|") != test.expectedArgs || stdin != test.expectedStdin {
			t.Errorf("Command(%+v) = %q, %q, expected %q, %q", test.turn, args, stdin, test.expectedArgs, test.expectedStdin)
		}
	}
}

func TestEnvironmentHasOnlyTheSelectedCredential(t *testing.T) {
	setUpHome(t, inImageProgram+`
credentials:
  - {variable: KEY, url: https://api.example.test, env: {MODE: credential}}
  - {variable: OTHER_KEY, url: https://api.example.test}
env: {MODE: definition, USER_SET: definition, URL: "{{url}}", OMITTED: "{{custom_url}}"}
pass: [PASSED]`)
	t.Setenv("PASSED", "host")
	_, plan := newConfiguredAgent(
		t,
		Options{DeclaredSecrets: []string{"KEY"}},
		"KEY=placeholder",
		"OTHER_KEY=x",
		"USER_SET=user",
	)
	expected := environ.List{
		"KEY=placeholder", "USER_SET=user", "PASSED=host", "MODE=credential", "URL=https://api.example.test",
	}
	if !slices.Equal(plan.Spec.Process.Env, expected) {
		t.Errorf("environment is %q, expected %q", plan.Spec.Process.Env, expected)
	}
}

func TestBuiltinJSONFilesAreValidForAnyValue(t *testing.T) {
	for _, name := range listBuiltinNames() {
		setUpHome(t, "extends: "+name+"\n"+inImageProgram)
		agent, _ := newConfiguredAgent(t, Options{
			Request:         api.AgentRequest{Model: "anthropic/\"\n{{key}}"},
			Hooks:           []api.Hook{{Event: "PreToolUse", Command: "true"}},
			DeclaredSecrets: []string{"ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"},
			Root:            `/work/a"b\`,
		}, "ANTHROPIC_API_KEY=placeholder")
		for _, file := range agent.renderFiles() {
			if strings.HasSuffix(file.Path, ".json") && !json.Valid(file.Data) {
				t.Errorf("%s: %s is not JSON:\n%s", name, file.Path, file.Data)
			}
		}
	}
}
