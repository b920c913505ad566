package policy

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

const fixAskAdministrator = "Only an administrator can change the ceiling."

// Ceiling is an administrator's upper bound on every run. It grants nothing. The zero value permits everything, as
// does each key that the ceiling file omits.
type Ceiling struct {
	// File is the path of the ceiling file, or empty if there is none.
	File string
	// Presets expands the presets in the ceiling's network.allow. It must ignore the user's configuration, which
	// could otherwise widen the ceiling.
	Presets PresetResolver

	// restrictions are merged into every policy as its last layer.
	restrictions Layer
	limits       limitList

	allow                                     Allowlist[*compiledRule]
	secrets                                   Allowlist[Secret]
	include, export                           Allowlist[Pattern]
	variables                                 Allowlist[string]
	engines, runtimes, images, agents, mounts Allowlist[string]
	hostPorts, publish                        Allowlist[uint16]
	builds, hooks                             Located[bool]
	trust                                     Located[string]
}

func newCeilingError(source Source, action string) error {
	return source.NewError("the ceiling does not allow "+action, "Run without it. "+fixAskAdministrator)
}

// checkName fails unless name matches a pattern of allowlist. kind is the noun for the error message.
func checkName(allowlist Allowlist[string], kind, name string) error {
	if allowlist.permits(func(pattern string) bool { return matchWildcard(pattern, name) }) {
		return nil
	}
	fix := "It allows none. " + fixAskAdministrator
	if len(allowlist.Values) > 0 {
		fix = "It allows " + FormatScalars(allowlist.Values...) + "."
	}
	return allowlist.Source.NewError("the ceiling does not allow the "+kind+" "+quote(name), fix)
}

func permitsPort(allowlist Allowlist[uint16], port uint16) bool {
	return !allowlist.isSet() || slices.Contains(allowlist.Values, port)
}

// CheckEngine fails if the ceiling forbids the engine name.
func (c *Ceiling) CheckEngine(name string) error { return checkName(c.engines, "engine", name) }

// CheckRuntime fails if the ceiling forbids the OCI runtime or runtime class name. The engine's default runtime is
// named "default".
func (c *Ceiling) CheckRuntime(name string) error { return checkName(c.runtimes, "runtime", name) }

// CheckAgent fails if the ceiling forbids the agent name.
func (c *Ceiling) CheckAgent(name string) error { return checkName(c.agents, "agent", name) }

// CheckImage fails unless the ceiling permits ref or one of its aliases.
func (c *Ceiling) CheckImage(ref string, aliases ...string) error {
	if slices.ContainsFunc(aliases, func(alias string) bool { return checkName(c.images, "image", alias) == nil }) {
		return nil
	}
	return checkName(c.images, "image", ref)
}

// CheckBuild fails if the ceiling forbids image builds. A build can use any base image, so an image allowlist
// forbids builds unless they are enabled explicitly.
func (c *Ceiling) CheckBuild() error {
	switch {
	case c.builds.IsSet() && !c.builds.Value:
		return newCeilingError(c.builds.Source, "building images")
	case !c.builds.IsSet() && c.images.isSet():
		return newCeilingError(c.images.Source, "building images")
	default:
		return nil
	}
}

// CheckHooks fails if the ceiling forbids hooks, which run on the host.
func (c *Ceiling) CheckHooks() error {
	if c.hooks.IsSet() && !c.hooks.Value {
		return newCeilingError(c.hooks.Source, "hooks")
	}
	return nil
}

// CheckMount fails if the ceiling forbids mounting hostPath, which must be absolute and free of symlinks.
func (c *Ceiling) CheckMount(hostPath string) error {
	matchesPath := func(glob string) bool {
		glob = strings.TrimPrefix(filepath.Clean(glob), "/")
		_, matched := NewPatterns(Pattern{Glob: glob}).Match(strings.TrimPrefix(hostPath, "/"))
		return matched || glob == ""
	}
	if c.mounts.permits(matchesPath) {
		return nil
	}
	return newCeilingError(c.mounts.Source, "mounting "+quote(hostPath))
}

// CheckPublish fails if the ceiling forbids publishing on the host port. Port 0 means any free port.
func (c *Ceiling) CheckPublish(port uint16) error {
	if permitsPort(c.publish, port) {
		return nil
	}
	return newCeilingError(c.publish.Source, fmt.Sprintf("publishing on port %d", port))
}

// CheckTrustFlag fails if the ceiling forbids --trust, which accepts a repository's files without review.
func (c *Ceiling) CheckTrustFlag() error {
	if c.trust.IsSet() && c.trust.Value != "any" {
		return c.trust.Source.NewError("the ceiling does not allow --trust", "Omit it, and see `cordon policy trust`.")
	}
	return nil
}

// CheckTrust fails if the ceiling forbids trusting a repository's files, so that they can only add restrictions.
func (c *Ceiling) CheckTrust() error {
	if c.trust.Value == "none" {
		return newCeilingError(c.trust.Source, "trusting a repository's files")
	}
	return nil
}

// checkSecret fails unless the ceiling permits secret for each of hostRules.
func (c *Ceiling) checkSecret(secret Secret, hostRules []*compiledRule) error {
	for _, rule := range hostRules {
		if !c.secrets.permits(func(listed Secret) bool { return listed.covers(secret, rule.endpoint) }) {
			return newCeilingError(c.secrets.Source, fmt.Sprintf("the secret %s, from %s, for %s (%s)",
				secret.Name, quote(secret.From.String()), rule.Host, secret.Source))
		}
	}
	return nil
}

// covers reports whether s, an entry of the ceiling, permits sending secret to destination.
func (s Secret) covers(secret Secret, destination endpoint) bool {
	if !matchWildcard(s.Name, secret.Name) || s.From != (SecretOrigin{}) && s.From.String() != secret.From.String() {
		return false
	}
	hostRules, _ := compileSecretHosts(s) // NewCeiling validated them
	return slices.ContainsFunc(hostRules, func(rule *compiledRule) bool {
		permitted := rule.endpoint
		return permitted.hosts.covers(destination.hosts) && (permitted.port == 0 || permitted.port == destination.port) &&
			(permitted.allowsPlaintext() || !destination.allowsPlaintext())
	})
}

// checkLayer fails if layer passes a variable, or includes or exports a path, that the ceiling forbids.
func (c *Ceiling) checkLayer(layer *Layer) error {
	for _, variable := range layer.variables {
		name, _, _ := strings.Cut(variable.Value, "=")
		if err := checkName(c.variables, "variable", name); err != nil {
			return err
		}
	}
	return cmp.Or(checkPatterns(c.include, "including", layer.include), checkPatterns(c.export, "exporting", layer.export))
}

// checkPatterns permits a requested pattern if allowlist contains it, or matches its literal directory prefix.
func checkPatterns(allowlist Allowlist[Pattern], action string, requested []Pattern) error {
	for _, pattern := range requested {
		prefix := pattern.Glob
		for !isLiteral(prefix) {
			prefix = filepath.Dir(prefix)
		}
		_, matchesPrefix := NewPatterns(allowlist.Values...).Match(prefix)
		coversPattern := func(listed Pattern) bool {
			return matchesPrefix && prefix != "." || listed.Glob == pattern.Glob || listed.Glob == "**"
		}
		if !allowlist.permits(coversPattern) {
			return newCeilingError(allowlist.Source, fmt.Sprintf("%s %s (%s)", action, quote(pattern.Glob), pattern.Source))
		}
	}
	return nil
}
