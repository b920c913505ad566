// Package agent loads an agent's definition file, configures a sandbox for that agent, and derives progress,
// token usage and the outcome from its output and from the model's responses.
//
// Load returns a Definition. New binds it to one run as an Agent, whose Monitor observes that run.
package agent

import (
	"fmt"
	"io/fs"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/cordon/cordon/internal/agent/hook"
	"github.com/cordon/cordon/internal/agent/program"
	"github.com/cordon/cordon/internal/yamlconf"
	"github.com/cordon/cordon/policy"
)

// Definition is a decoded agent file. docs/agent-files.md describes each key. Paths are relative to the home
// directory unless they are absolute.
type Definition struct {
	Name   string
	Source policy.Source
	// Extends names a built-in agent that supplies the keys that the file omits.
	Extends policy.Located[string] `yaml:"extends"`
	Program program.Spec           `yaml:"program"`

	UnattendedArgs   []Template `yaml:"unattended"`
	InteractiveArgs  []Template `yaml:"interactive"`
	ResumeArgs       Template   `yaml:"resume"`
	ResumeLatestArgs Template   `yaml:"resume_latest"`

	Credentials []Credential `yaml:"credentials"`
	// ModelHasProviderPrefix is set if models are written as PROVIDER/MODEL.
	ModelHasProviderPrefix bool           `yaml:"model_names_provider"`
	BaseURL                Lookups        `yaml:"base_url"`
	Provider               Lookups        `yaml:"provider"`
	Model                  Lookups        `yaml:"model"`
	Login                  Lookups        `yaml:"login"`
	CustomProvider         CustomProvider `yaml:"own_provider"`

	AllowedHosts []HostRule `yaml:"hosts"`
	// OptionalHosts stay denied, and their denials are omitted from the report.
	OptionalHosts            []string `yaml:"harmless"`
	OptionalInteractiveHosts []string `yaml:"harmless_interactive"`

	Env     map[string]Template `yaml:"env"`
	PassEnv []string            `yaml:"pass"`

	// DirectoryOverrides maps a directory to the environment variable that relocates it on the host.
	DirectoryOverrides map[string]string `yaml:"moved_by"`
	// CopiedPaths are copied from the host's home directory to the sandbox's.
	CopiedPaths []HomePath `yaml:"bring"`
	// WithheldPaths are not copied. The report names those that exist.
	WithheldPaths []HomePath `yaml:"leave"`
	// InstructionsFile is the file to which sandboxInstructions is appended.
	InstructionsFile HomePath `yaml:"instructions"`
	// StatePaths contain the conversation, which is saved with the run.
	StatePaths []HomePath      `yaml:"state"`
	Files      []GeneratedFile `yaml:"files"`

	Hooks           hook.Dialect    `yaml:"hooks"`
	HooksDisabledBy FileContentRule `yaml:"hooks_undone_by"`
	OutputRules     []OutputRule    `yaml:"output"`
	Shim            Shim            `yaml:"shim"`
}

// Credential is one way to authenticate to the model's API. The first whose Variable is set is used.
type Credential struct {
	Source       policy.Source
	Variable     string `yaml:"variable"`
	Subscription bool   `yaml:"subscription"`
	// TokenCommand is the command that prints a subscription token.
	TokenCommand string `yaml:"obtain"`
	// UnusableReason explains why the credential cannot be kept outside the sandbox.
	UnusableReason string              `yaml:"unusable"`
	Provider       string              `yaml:"provider"`
	URL            string              `yaml:"url"`
	BaseURL        Lookups             `yaml:"base_url"`
	Env            map[string]Template `yaml:"env"`
}

// CustomProvider locates a user-defined provider in the agent's settings. It replaces Definition.Credentials if
// both Name and URL are found.
type CustomProvider struct {
	Name     Lookups `yaml:"name"`
	URL      Lookups `yaml:"url"`
	Variable Lookups `yaml:"variable"`
}

// FileContentRule matches if File, which is relative to the working directory, contains Text.
type FileContentRule struct {
	File string `yaml:"file"`
	Text string `yaml:"text"`
}

// GeneratedFile is created in the sandbox: in the home directory, or read-only if Path is absolute.
type GeneratedFile struct {
	Source  policy.Source
	Path    string   `yaml:"path"`
	Content Template `yaml:"content"`
	// OnlyWithHooks omits the file from a run without hooks.
	OnlyWithHooks bool   `yaml:"for_hooks"`
	Encoding      string `yaml:"encoding"`
}

// Shim describes the parts of the agent's command line that a shim interprets.
type Shim struct {
	// Probes are arguments, such as --version, for which the host's program runs if there is no other argument.
	Probes []string `yaml:"probes"`
	// FileFlags take one input file.
	FileFlags []string `yaml:"file_flags"`
	// MCPConfigFlags take one or more files that list MCP servers.
	MCPConfigFlags []string `yaml:"server_flags"`
	// OutputFlags take a file that the agent writes for its caller.
	OutputFlags []string `yaml:"output_flags"`
	// TranscriptPattern matches the files that callers read after the agent exits.
	TranscriptPattern Template `yaml:"transcripts"`
	// ResumeLatestFlags continue the newest transcript.
	ResumeLatestFlags []string `yaml:"latest"`
}

// HostRule is a network rule in the syntax of --allow.
type HostRule string

// UnmarshalNode implements yamlconf.Unmarshaler.
func (h *HostRule) UnmarshalNode(node *yamlconf.Node) error {
	if err := node.Decode((*string)(h)); err != nil {
		return err
	}
	_, err := policy.Grants{Allow: []string{string(*h)}, Source: node.Source}.ToLayer()
	return err
}

// HomePath is a path or a glob pattern, relative to the home directory.
type HomePath string

// UnmarshalNode implements yamlconf.Unmarshaler.
func (p *HomePath) UnmarshalNode(node *yamlconf.Node) error {
	var text string
	if err := node.Decode(&text); err != nil {
		return err
	}
	text = strings.TrimSuffix(strings.TrimPrefix(text, "~/"), "/")
	if !fs.ValidPath(text) || text == "." || !doublestar.ValidatePattern(text) {
		return node.NewError(fmt.Sprintf("invalid path %q: expected a path under the home directory", text),
			"Write one such as .tool/sessions.")
	}
	*p = HomePath(text)
	return nil
}

// matches reports whether p matches path or one of its parent directories.
func (p HomePath) matches(path string) bool {
	return doublestar.MatchUnvalidated(string(p), path) || doublestar.MatchUnvalidated(string(p)+"/**", path)
}
