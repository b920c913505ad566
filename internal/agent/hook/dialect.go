// Package hook runs the user's hooks on the host. Hooks have the same rule format and the same input for every
// agent; a Dialect translates from and to each agent's own hook protocol.
package hook

import (
	"fmt"
	"slices"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/policy"
)

// The hook events.
const (
	SessionStart      = "SessionStart"
	PreToolUse        = "PreToolUse"
	PostToolUse       = "PostToolUse"
	PermissionRequest = "PermissionRequest"
)

func listEvents() []string { return []string{SessionStart, PreToolUse, PostToolUse, PermissionRequest} }

const (
	// Command is the hook that an agent runs in the sandbox. It forwards the event to the host. Agents block a tool
	// only on exitCodeBlocked, so any failure to reach the host is mapped to that code.
	Command         = engine.GuestPath + " call || exit 2"
	exitCodeBlocked = 2
	// shellToolID is the agent-independent ID of the tool that runs shell commands.
	shellToolID = "shell-exec"
)

// Dialect describes one agent's hook protocol. It is the `hooks` key of an agent file.
type Dialect struct {
	Source policy.Source
	// Events maps each event that the agent supports to the agent's name for it.
	Events map[string]string `yaml:"events"`
	// Timeout is in the agent's unit. It should be long, because the host enforces each rule's timeout.
	Timeout int `yaml:"timeout"`
	// Tools maps the agent's tool names to agent-independent IDs.
	Tools map[string]string `yaml:"tools"`
	// RewriteReply replaces a tool's arguments with {{args}}, which expands to a JSON object.
	RewriteReply string `yaml:"rewrite"`
	// AllowReply and DenyReply answer a PermissionRequest. {{reason}} expands to a JSON string.
	AllowReply string `yaml:"permit"`
	DenyReply  string `yaml:"refuse"`
}

// Validate rejects an unknown key in Events.
func (d Dialect) Validate() error {
	for event := range d.Events {
		if !slices.Contains(listEvents(), event) {
			return &policy.Error{
				Source:  d.Source,
				Problem: fmt.Sprintf("unknown hook event %q", event),
				Fix:     textutil.SuggestChoice(event, listEvents()),
			}
		}
	}
	return nil
}
