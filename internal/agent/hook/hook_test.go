package hook

import (
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/sandbox/api"
)

func newDialect() Dialect {
	return Dialect{
		Events:       map[string]string{PreToolUse: "before", PostToolUse: "after", PermissionRequest: "ask"},
		Tools:        map[string]string{"Run": shellToolID},
		RewriteReply: "rewrite {{args}}", AllowReply: "allow", DenyReply: "deny {{reason}}",
	}
}

func TestHookResultDeterminesTheReply(t *testing.T) {
	t.Parallel()
	const deny = `echo '{"decision":"Deny","reason":"no"}'`
	const denyWithBOM = `printf '\357\273\277{\r\n"decision":"block"\r\n}\r\n'`
	const rewrite = `echo '{"updated_args":{"command":"pwd"}}'`
	for name, test := range map[string]struct {
		event          string
		commands       []string
		timeout        time.Duration
		expectedCode   int
		expectedOutput string
	}{
		"no decision":      {event: PreToolUse, commands: []string{"echo text"}},
		"unescaped input":  {event: PreToolUse, commands: []string{`grep -q '"command":"ls > a","agent":"tool"'`}},
		"denial after log": {PreToolUse, []string{"echo log; " + deny}, 0, 2, ": no"},
		"denial with BOM":  {PreToolUse, []string{denyWithBOM}, 0, 2, "no reason"},
		"failure":          {PreToolUse, []string{"echo broken >&2; exit 1"}, 0, 2, "exit status 1: broken"},
		"timeout":          {PreToolUse, []string{"sleep 60"}, 50 * time.Millisecond, 2, "within 50ms"},
		"chained rewrite": {
			PreToolUse, []string{rewrite, "grep -q pwd"}, 0, 0, `rewrite {"command":"pwd","cwd":"/"}`,
		},
		"denial after rewrite": {PreToolUse, []string{rewrite, deny}, 0, 2, ": no"},
		"denial after the use": {event: PostToolUse, commands: []string{deny, "exit 1"}},
		"permission granted":   {PermissionRequest, []string{`echo '{"decision":"allow"}'`}, 0, 0, "allow"},
		"permission denied":    {PermissionRequest, []string{deny}, 0, 0, `deny "cordon: blocked by`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var hooks []api.Hook
			for _, command := range test.commands {
				hooks = append(hooks, api.Hook{Event: test.event, Matcher: "bash", Command: command, Timeout: test.timeout})
			}
			rules, err := Compile(hooks, "tool", newDialect())
			if err != nil {
				t.Fatal(err)
			}
			request := `{"hook_event_name":"` + newDialect().Events[test.event] +
				`","tool_name":"Run","tool_input":{"command":"ls > a","cwd":"/"}}`
			reply := rules.HandleCall(t.Context(), []byte(request), Host{
				Dir: t.TempDir(), Env: []string{"PATH=/usr/bin:/bin"}, Audit: func(api.Event) {}, Notify: func(string) {},
			})
			output := reply.Stdout + reply.Stderr
			if reply.Code != test.expectedCode || !strings.Contains(output, test.expectedOutput) ||
				test.expectedOutput == "" && output != "" {
				t.Errorf("reply is %+v, expected code %d and %q", reply, test.expectedCode, test.expectedOutput)
			}
		})
	}
}

func TestInvalidCallIsBlocked(t *testing.T) {
	t.Parallel()
	rules, err := Compile(nil, "tool", newDialect())
	if err != nil {
		t.Fatal(err)
	}
	for request, expected := range map[string]int{
		`{"event":"before"}`: 0, `{"event":"before"`: 2, `{"event":"other"}`: 2, `[]`: 2, ``: 2,
	} {
		if reply := rules.HandleCall(t.Context(), []byte(request), Host{}); reply.Code != expected {
			t.Errorf("%q: reply is %+v, expected code %d", request, reply, expected)
		}
	}
}

func TestMatcherIgnoresCase(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		pattern, toolName string
		expected          bool
	}{
		{"", "server/tool", true},
		{" File-* ", "file-READ", true},
		{"file-*", "shell", false},
		{"re:^(read|write)$", "Write", true},
		{"re:^read$", "reader", false},
	} {
		matches, err := compileMatcher(test.pattern)
		if err != nil || matches(test.toolName) != test.expected {
			t.Errorf("%q on %q: expected %t (error: %v)", test.pattern, test.toolName, test.expected, err)
		}
	}
}

func TestCompileRejectsInvalidAndUnenforceableHooks(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		hook         api.Hook
		expectedCode int
	}{
		{api.Hook{Event: "posttooluse"}, api.ExitOK},
		{api.Hook{Event: "Stop"}, api.ExitInput},
		{api.Hook{Event: PostToolUse, Matcher: "["}, api.ExitInput},
		{api.Hook{Event: PostToolUse, Matcher: "re:("}, api.ExitInput},
		{api.Hook{Event: PreToolUse}, api.ExitEnvironment},
	} {
		if _, err := Compile([]api.Hook{test.hook}, "tool", Dialect{}); api.ExitCode(err) != test.expectedCode {
			t.Errorf("%+v: error is %v, expected exit code %d", test.hook, err, test.expectedCode)
		}
	}
}
