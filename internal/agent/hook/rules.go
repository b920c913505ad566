package hook

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

// maxConcurrentHooks limits the hook processes that one sandbox can have running on the host.
const maxConcurrentHooks = 4

// Rules are the compiled hooks of one run. They are safe for concurrent use.
type Rules struct {
	agentName    string
	dialect      Dialect
	rules        []rule
	runningHooks *semaphore.Weighted
}

type rule struct {
	api.Hook
	matchesTool func(name string) bool
}

func (r rule) String() string {
	return fmt.Sprintf("the hook %q", cmp.Or(r.ID, textutil.Truncate(r.Command, 60)))
}

// Compile validates hooks. It fails for a PreToolUse hook if dialect lacks that event, because the hook could not
// be enforced.
func Compile(hooks []api.Hook, agentName string, dialect Dialect) (*Rules, error) {
	compiled := &Rules{agentName: agentName, dialect: dialect, runningHooks: semaphore.NewWeighted(maxConcurrentHooks)}
	for _, hook := range hooks {
		rule, err := compileRule(hook)
		if err != nil {
			return nil, err
		}
		if rule.Event == PreToolUse && dialect.Events[PreToolUse] == "" {
			return nil, api.NewMissingDependencyError(
				agentName+" cannot be held to PreToolUse hooks: its agent file has no such event",
				"Add `hooks` to the agent file, or remove the hook.")
		}
		compiled.rules = append(compiled.rules, rule)
	}
	return compiled, nil
}

// Validate rejects a hook with an unknown event or a malformed matcher.
func Validate(hook api.Hook) error {
	_, err := compileRule(hook)
	return err
}

func compileRule(hook api.Hook) (rule, error) {
	events := listEvents()
	index := slices.IndexFunc(events, func(event string) bool { return strings.EqualFold(event, hook.Event) })
	if index < 0 {
		return rule{}, api.NewInvalidArgumentError(
			fmt.Sprintf("unknown hook event %q", hook.Event), textutil.SuggestChoice(hook.Event, events))
	}
	hook.Event = events[index]
	matchesTool, err := compileMatcher(hook.Matcher)
	if err != nil {
		return rule{}, api.NewInvalidArgumentError(fmt.Sprintf("the hook matcher %q is malformed: %v", hook.Matcher, err),
			"Write a glob such as file-*, or re:REGEX.")
	}
	return rule{Hook: hook, matchesTool: matchesTool}, nil
}

// compileMatcher compiles a glob, or a regular expression with the prefix "re:". Matching is case-insensitive,
// because agents capitalize tool names differently.
func compileMatcher(pattern string) (func(toolName string) bool, error) {
	if expression, ok := strings.CutPrefix(pattern, "re:"); ok {
		compiled, err := regexp.Compile("(?i)" + expression)
		if err != nil {
			return nil, err
		}
		return compiled.MatchString, nil
	}
	glob := strings.ToLower(cmp.Or(strings.TrimSpace(pattern), "*"))
	if _, err := path.Match(glob, ""); err != nil {
		return nil, err
	}
	return func(toolName string) bool {
		isMatch, _ := path.Match(glob, strings.ToLower(toolName))
		return isMatch || glob == "*" // for path.Match, * excludes a slash
	}, nil
}

// IsEmpty reports whether the run has no hooks.
func (r *Rules) IsEmpty() bool { return len(r.rules) == 0 }

// DescribeUnsupportedHooks returns a note for each hook whose event the agent does not have.
func (r *Rules) DescribeUnsupportedHooks() []string {
	var notes []string
	for _, rule := range r.rules {
		if r.dialect.Events[rule.Event] == "" {
			notes = append(notes, fmt.Sprintf("%s has no %s event, so %s did not run.", r.agentName, rule.Event, rule))
		}
	}
	return notes
}

// RenderAgentSettings returns the "hooks" object of the agent's settings as JSON. It lists only the events that
// have rules, so that other events start no process.
func (r *Rules) RenderAgentSettings() string {
	type commandHook struct {
		Type    string `json:"type"`
		Command string `json:"command"`
		Timeout int    `json:"timeout,omitempty"`
	}
	type hookGroup struct {
		Hooks []commandHook `json:"hooks"`
	}
	forwarder := commandHook{Type: "command", Command: Command, Timeout: r.dialect.Timeout}
	groupsByEvent := map[string][]hookGroup{}
	for _, rule := range r.rules {
		if agentEvent := r.dialect.Events[rule.Event]; agentEvent != "" {
			groupsByEvent[agentEvent] = []hookGroup{{Hooks: []commandHook{forwarder}}}
		}
	}
	encoded, _ := json.Marshal(groupsByEvent)
	return string(encoded)
}
