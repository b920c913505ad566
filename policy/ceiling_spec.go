package policy

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/srcloc"
)

// Allowlist lists all values that a ceiling permits. With a zero Source the key is absent and everything is
// permitted; with a Source and no Values, nothing is.
type Allowlist[T any] struct {
	Values []T
	Source Source
}

func (a Allowlist[T]) isSet() bool { return !a.Source.IsZero() }

func (a Allowlist[T]) permits(matches func(T) bool) bool {
	return !a.isSet() || slices.ContainsFunc(a.Values, matches)
}

// CeilingSpec is the unvalidated content of a ceiling file.
type CeilingSpec struct {
	// File is the path of the ceiling file.
	File string
	// Layer contains the keys that the ceiling shares with policy files. Its restrictions apply to every run, its
	// limits are maximums, and its grants are allowlists.
	Layer LayerSpec
	// These are the locations of the keys whose values in Layer are allowlists. Each is zero if its key is absent.
	AllowSource, SecretsSource, IncludeSource, ExportSource, PassEnvSource Source

	Engines, Mounts          Allowlist[Located[string]]
	Runtimes, Images, Agents Allowlist[string]
	HostPorts, Publish       Allowlist[uint16]
	Builds, Hooks            Located[bool]
	// Trust is "any", "pinned" or "none".
	Trust Located[string]
}

// NewCeiling validates spec.
func NewCeiling(spec CeilingSpec) (*Ceiling, error) {
	isValidPattern := func(name string) bool { return isVariableName(strings.ReplaceAll(name, "*", "_")) }
	layer, err := compileLayer(spec.Layer, isValidPattern)
	if err != nil {
		return nil, err
	}
	c := &Ceiling{
		File: spec.File,
		restrictions: Layer{
			deny: layer.deny, hide: layer.hide, readOnly: layer.readOnly,
			commands: layer.commands, noHistory: layer.noHistory,
		},
		limits:    layer.limits,
		allow:     Allowlist[*compiledRule]{layer.allow, spec.AllowSource},
		secrets:   Allowlist[Secret]{layer.secrets, spec.SecretsSource},
		include:   Allowlist[Pattern]{layer.include, spec.IncludeSource},
		export:    Allowlist[Pattern]{layer.export, spec.ExportSource},
		variables: Allowlist[string]{extractValues(layer.variables), spec.PassEnvSource},
		engines:   Allowlist[string]{Source: spec.Engines.Source},
		mounts:    Allowlist[string]{extractValues(spec.Mounts.Values), spec.Mounts.Source},
		runtimes:  spec.Runtimes,
		images:    spec.Images,
		agents:    spec.Agents,
		hostPorts: spec.HostPorts,
		publish:   spec.Publish,
		builds:    spec.Builds,
		hooks:     spec.Hooks,
		trust:     spec.Trust,
	}
	if !layer.ask.Value {
		c.restrictions.ask = layer.ask
	}
	for _, name := range spec.Engines.Values {
		engine, err := srcloc.MatchEnum(name, "native", "docker", "kube")
		if err != nil {
			return nil, err
		}
		c.engines.Values = append(c.engines.Values, engine)
	}
	if err := validateMountPatterns(spec.Mounts.Values); err != nil {
		return nil, err
	}
	if spec.Trust.IsSet() {
		c.trust.Value, err = srcloc.MatchEnum(spec.Trust, "any", "pinned", "none")
		if err != nil {
			return nil, err
		}
	}
	return c, nil
}

func validateMountPatterns(patterns []Located[string]) error {
	for _, pattern := range patterns {
		if !filepath.IsAbs(pattern.Value) {
			return pattern.Source.NewError(quote(pattern.Value)+" is not an absolute path",
				"Start it with /. A * matches one path component, as in /home/*/data.")
		}
		if !isValidGlob(pattern.Value) {
			return pattern.Source.NewError("invalid mounts pattern "+quote(pattern.Value), "Close every bracket.")
		}
	}
	return nil
}
