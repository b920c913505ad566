package config

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/agent/hook"
	"github.com/cordon/cordon/internal/srcloc"
	"github.com/cordon/cordon/internal/yamlconf"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

const defaultHookTimeout = 15 * time.Second

// Hook is one entry of the hooks setting. Its keys are compatible with Spettro's hooks.
type Hook struct {
	ID             string        `yaml:"id" json:"id,omitempty"`
	Event          HookEvent     `yaml:"event" json:"event"`
	Matcher        string        `yaml:"matcher" json:"matcher,omitempty"`
	Command        string        `yaml:"command" json:"command"`
	TimeoutSeconds int32         `yaml:"timeout_sec" json:"timeout_sec,omitempty"`
	Enabled        bool          `yaml:"enabled" json:"enabled"`
	Source         policy.Source `json:"-"`
}

// HookEvent is the name of the event that triggers a hook.
type HookEvent string

// ListValues returns the valid event names.
func (HookEvent) ListValues() []string {
	return []string{hook.SessionStart, hook.PreToolUse, hook.PostToolUse, hook.PermissionRequest}
}

// UnmarshalNode implements yamlconf.Unmarshaler.
func (e *HookEvent) UnmarshalNode(n *yamlconf.Node) error {
	name, err := n.DecodeEnum(e.ListValues()...)
	*e = HookEvent(name)
	return err
}

// UnmarshalNode implements yamlconf.Unmarshaler.
func (h *Hook) UnmarshalNode(n *yamlconf.Node) error {
	type plainHook Hook // without this method
	h.Enabled = true
	if err := n.Decode((*plainHook)(h)); err != nil {
		return err
	}
	if h.Event == "" || h.Enabled && strings.TrimSpace(h.Command) == "" {
		return n.NewError("a hook needs an event and a command", "Write {event: PreToolUse, command: ./check.sh}.")
	}
	if err := srcloc.CheckPatternText(h.Matcher, n.Source); err != nil {
		return err
	}
	if err := hook.Validate(h.toAPI()); err != nil {
		return n.NewError(err.Error(), api.Explain(err).Fix)
	}
	return nil
}

func (h *Hook) toAPI() api.Hook {
	return api.Hook{
		ID: h.ID, Event: string(h.Event), Matcher: h.Matcher, Command: h.Command,
		Timeout: cmp.Or(time.Duration(h.TimeoutSeconds)*time.Second, defaultHookTimeout),
	}
}

// mergeHooks appends overrides to base. An override replaces a hook of base that has the same non-empty ID, event and
// matcher.
func mergeHooks(base, overrides []Hook) []Hook {
	isOverridden := func(existing Hook) bool {
		return existing.ID != "" && slices.ContainsFunc(overrides, func(override Hook) bool {
			return override.ID == existing.ID && override.Event == existing.Event && override.Matcher == existing.Matcher
		})
	}
	return append(slices.DeleteFunc(slices.Clone(base), isOverridden), overrides...)
}

func listEnabledHooks(hooks []Hook) []api.Hook {
	var enabled []api.Hook
	for _, h := range hooks {
		if h.Enabled {
			enabled = append(enabled, h.toAPI())
		}
	}
	return enabled
}
