package config

import (
	"errors"
	"regexp/syntax"
	"strings"

	"github.com/cordon/cordon/internal/yamlconf"
	"github.com/cordon/cordon/policy"
)

// Engine is the name of an engine, or "auto".
type Engine string

// ListValues returns the valid engine names.
func (Engine) ListValues() []string { return []string{"auto", "native", "docker", "kube"} }

// UnmarshalNode implements yamlconf.Unmarshaler.
func (e *Engine) UnmarshalNode(n *yamlconf.Node) error {
	name, err := n.DecodeEnum(e.ListValues()...)
	*e = Engine(name)
	return err
}

// Regexp is the source text of a valid regular expression.
type Regexp string

// UnmarshalNode implements yamlconf.Unmarshaler.
func (r *Regexp) UnmarshalNode(n *yamlconf.Node) error {
	if err := n.Decode((*string)(r)); err != nil {
		return err
	}
	if _, err := syntax.Parse(string(*r), syntax.Perl); err != nil {
		return n.NewError(err.Error(), `Write a regular expression, and escape a literal bracket with \.`)
	}
	return nil
}

// Setup is the setup setting: a command, or a mapping with the command and its grants.
type Setup struct {
	Command  string   `yaml:"command" json:"command"`
	Allow    []string `yaml:"allow" json:"allow,omitempty"`
	Secrets  []string `yaml:"secrets" json:"secrets,omitempty"`
	KeyFiles []string `yaml:"key_files" json:"key_files,omitempty"`
}

// UnmarshalNode implements yamlconf.Unmarshaler.
func (s *Setup) UnmarshalNode(n *yamlconf.Node) error {
	if n.Kind != yamlconf.Map {
		return n.Decode(&s.Command)
	}
	type plainSetup Setup // without this method
	if err := n.Decode((*plainSetup)(s)); err != nil {
		return err
	}
	if strings.TrimSpace(s.Command) == "" {
		return n.NewError("setup has no command", "Add one, such as `command: npm ci`.")
	}
	if _, err := (policy.Workspace{}).ParsePatterns(s.KeyFiles, n.Source); err != nil {
		return err
	}
	_, err := policy.Flags{Allow: s.Allow, Secrets: s.Secrets}.ToLayer()
	if invalid, ok := errors.AsType[*policy.Error](err); ok {
		return n.NewError(invalid.Problem, invalid.Fix) // the source is this node, not a flag
	}
	return err
}

// hasGrants reports whether the setup command gets permissions that the run does not have.
func (s Setup) hasGrants() bool { return len(s.Allow) > 0 || len(s.Secrets) > 0 }
