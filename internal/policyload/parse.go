package policyload

import (
	"reflect"
	"slices"

	"github.com/cordon/cordon/internal/quantity"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/internal/yamlconf"
	"github.com/cordon/cordon/policy"
)

// PolicyFile is the YAML structure of a policy file. The published JSON Schema is generated from it.
type PolicyFile struct {
	Network struct {
		Allow    []RuleEntry            `yaml:"allow"`
		Deny     []RuleEntry            `yaml:"deny"`
		Unlisted policy.Located[string] `yaml:"unlisted"`
	} `yaml:"network"`
	Secrets SecretsSection `yaml:"secrets"`
	Files   struct {
		Hide     []policy.Located[string] `yaml:"hide"`
		ReadOnly []policy.Located[string] `yaml:"readonly"`
		Include  []policy.Located[string] `yaml:"include"`
		Export   []policy.Located[string] `yaml:"export"`
	} `yaml:"files"`
	Git struct {
		History policy.Located[string] `yaml:"history"`
	} `yaml:"git"`
	Commands struct {
		Deny []policy.Located[string] `yaml:"deny"`
	} `yaml:"commands"`
	Env struct {
		Pass []policy.Located[string] `yaml:"pass"`
	} `yaml:"env"`
	Limits struct {
		Memory SizeLimit               `yaml:"memory"`
		CPUs   policy.Located[float64] `yaml:"cpus"`
		Pids   policy.Located[int32]   `yaml:"pids"`
		Disk   SizeLimit               `yaml:"disk"`
	} `yaml:"limits"`
}

// IsPolicyKey reports whether key, which is normalized, is a top-level key of a policy file.
func IsPolicyKey(key string) bool {
	for field := range reflect.TypeFor[PolicyFile]().Fields() {
		if yamlconf.GetFieldKey(field) == key {
			return true
		}
	}
	return false
}

// ParseLayer parses and validates the policy file data. name is the file name for source locations. The files and
// commands of its secrets are relative to dir.
func ParseLayer(name string, data []byte, dir string) (*policy.Layer, error) {
	var file PolicyFile
	if err := yamlconf.Decode(name, data, &file); err != nil {
		return nil, err
	}
	for i := range file.Secrets {
		from := &file.Secrets[i].From
		switch {
		case *from == policy.SecretOrigin{}:
			from.Env = file.Secrets[i].Name
		case from.Env == "":
			from.Dir = dir
		}
	}
	return policy.NewLayer(file.toSpec())
}

func (f *PolicyFile) toSpec() policy.LayerSpec {
	return policy.LayerSpec{
		Allow:          convertRules(f.Network.Allow),
		Deny:           convertRules(f.Network.Deny),
		Unlisted:       f.Network.Unlisted,
		Secrets:        f.Secrets,
		Hide:           f.Files.Hide,
		ReadOnly:       f.Files.ReadOnly,
		Include:        f.Files.Include,
		Export:         f.Files.Export,
		History:        f.Git.History,
		DeniedCommands: f.Commands.Deny,
		PassEnv:        f.Env.Pass,
		Limits: policy.LimitsSpec{
			Memory: policy.Located[int64](f.Limits.Memory),
			CPUs:   f.Limits.CPUs,
			Pids:   f.Limits.Pids,
			Disk:   policy.Located[int64](f.Limits.Disk),
		},
	}
}

// RuleEntry is a policy.Rule in a file: a host, a mapping with these keys, or {preset: NAME}.
type RuleEntry struct {
	Host    string   `yaml:"host"`
	Methods []string `yaml:"methods"`
	Paths   []string `yaml:"paths"`
	Source  policy.Source
}

func convertRules(entries []RuleEntry) []policy.Rule {
	rules := make([]policy.Rule, len(entries))
	for i, entry := range entries {
		rules[i] = policy.Rule(entry)
	}
	return rules
}

// UnmarshalNode implements yamlconf.Unmarshaler.
func (r *RuleEntry) UnmarshalNode(n *yamlconf.Node) error {
	r.Source = n.Source
	if n.Kind != yamlconf.Map {
		return n.Decode(&r.Host)
	}
	if len(n.Entries) == 1 && yamlconf.NormalizeKey(n.Entries[0].Key) == "preset" {
		r.Host = policy.PresetPrefix + n.Entries[0].Value.Text
		return nil
	}
	type plainRule RuleEntry // without this method
	if err := n.Decode((*plainRule)(r)); err != nil {
		return err
	}
	// An empty list would match every method or path, which is rarely the intent.
	isNull := func(item *yamlconf.Node) bool { return item.Kind == yamlconf.Null }
	for _, entry := range n.Entries {
		if entry.Value.Text == "" && len(entry.Value.Items) == 0 || slices.ContainsFunc(entry.Value.Items, isNull) {
			return entry.Source.NewError(textutil.QuoteInput(entry.Key)+" is empty", "Set a value, or remove it to match all.")
		}
	}
	return nil
}

// SecretsSection is the "secrets" key, a mapping from names to SecretEntry, in file order.
type SecretsSection []policy.Secret

// SecretEntry is the value of one key of SecretsSection.
type SecretEntry struct {
	From  policy.Located[string] `yaml:"from"`
	Hosts []string               `yaml:"hosts"`
}

// UnmarshalNode implements yamlconf.Unmarshaler. Its errors quote no scalar, which could be a secret value.
func (s *SecretsSection) UnmarshalNode(n *yamlconf.Node) error {
	const fix = "Write NAME: {from: env:NAME, hosts: [api.example.com]}."
	if n.Kind == yamlconf.Scalar || len(n.Items) > 0 {
		return n.NewError("secrets are listed by name", fix)
	}
	for _, entry := range n.Entries {
		if entry.Value.Kind == yamlconf.Scalar {
			return entry.Value.NewError("a secret's value does not belong in a policy", fix)
		}
		var secret SecretEntry
		if err := entry.Value.Decode(&secret); err != nil {
			return err
		}
		from, err := policy.ParseSecretOrigin(secret.From)
		if err != nil {
			return err
		}
		*s = append(*s, policy.Secret{Name: entry.Key, From: from, Hosts: secret.Hosts, Source: entry.Source})
	}
	return nil
}

// SizeLimit is a byte count in the syntax of quantity.ParseSizeLimit.
type SizeLimit policy.Located[int64]

// UnmarshalNode implements yamlconf.Unmarshaler.
func (s *SizeLimit) UnmarshalNode(n *yamlconf.Node) error {
	size, err := quantity.ParseSizeLimit(n.Text)
	if err != nil {
		return n.NewError(err.Error(), "Write a number and then K, M, G or T.")
	}
	*s = SizeLimit{Value: size, Source: n.Source}
	return nil
}
