package policyload

import (
	"github.com/cordon/cordon/internal/yamlconf"
	"github.com/cordon/cordon/policy"
)

// ceilingFile is the YAML structure of the ceiling file.
type ceilingFile struct {
	PolicyFile
	Engines   []policy.Located[string] `yaml:"engines"`
	Runtimes  []string                 `yaml:"runtimes"`
	Images    []string                 `yaml:"images"`
	Builds    policy.Located[bool]     `yaml:"builds"`
	Agents    []string                 `yaml:"agents"`
	Mounts    []policy.Located[string] `yaml:"mounts"`
	HostPorts []uint16                 `yaml:"host_ports"`
	Publish   []uint16                 `yaml:"publish"`
	Hooks     policy.Located[bool]     `yaml:"hooks"`
	Trust     policy.Located[string]   `yaml:"trust"`
}

// ParseCeiling parses and validates the ceiling file data. name is the file name for source locations.
func ParseCeiling(name string, data []byte) (*policy.Ceiling, error) {
	root, err := yamlconf.Parse(name, data)
	if err != nil {
		return nil, err
	}
	if root.Kind == yamlconf.Null { // typically a failed deployment, which must not lift the ceiling
		return nil, root.NewError("the ceiling is empty",
			"An administrator must write its restrictions, or {} for none, or remove the file.")
	}
	var file ceilingFile
	if err := root.Decode(&file); err != nil {
		return nil, err
	}
	// A key with a null value has a source, so it is an allowlist that permits nothing.
	return policy.NewCeiling(policy.CeilingSpec{
		File:          name,
		Layer:         file.toSpec(),
		AllowSource:   root.FindKey("network", "allow"),
		SecretsSource: root.FindKey("secrets"),
		IncludeSource: root.FindKey("files", "include"),
		ExportSource:  root.FindKey("files", "export"),
		PassEnvSource: root.FindKey("env", "pass"),
		Engines:       newAllowlist(file.Engines, root.FindKey("engines")),
		Mounts:        newAllowlist(file.Mounts, root.FindKey("mounts")),
		Runtimes:      newAllowlist(file.Runtimes, root.FindKey("runtimes")),
		Images:        newAllowlist(file.Images, root.FindKey("images")),
		Agents:        newAllowlist(file.Agents, root.FindKey("agents")),
		HostPorts:     newAllowlist(file.HostPorts, root.FindKey("host_ports")),
		Publish:       newAllowlist(file.Publish, root.FindKey("publish")),
		Builds:        file.Builds,
		Hooks:         file.Hooks,
		Trust:         file.Trust,
	})
}

func newAllowlist[T any](values []T, source policy.Source) policy.Allowlist[T] {
	return policy.Allowlist[T]{Values: values, Source: source}
}
