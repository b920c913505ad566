package policy

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/srcloc"
)

// Statement is one key and one value of a policy or a settings file.
type Statement struct {
	// Key is the dotted path in the file, such as network.allow.
	Key    string `json:"key"`
	Value  string `json:"value"`
	Source Source `json:"source,omitzero"`
}

// FormatScalars joins values with commas, and quotes those that YAML would not read back unchanged in a flow
// sequence. Its output is part of Policy.Digest.
func FormatScalars(values ...string) string {
	formatted := make([]string, len(values))
	for i, value := range values {
		formatted[i] = srcloc.QuoteScalar(value)
	}
	return strings.Join(formatted, ", ")
}

type statementList []Statement

func (s *statementList) addValue(key, value string, source Source) {
	*s = append(*s, Statement{key, value, source})
}

func (s *statementList) addRules(key string, rules []*compiledRule) {
	for _, rule := range rules {
		s.addValue(key, rule.String(), rule.Source)
	}
}

func (s *statementList) addPatterns(key string, patterns []Pattern) {
	for _, pattern := range patterns {
		s.addValue(key, FormatScalars(pattern.Glob), pattern.Source)
	}
}

func (s *statementList) addSecrets(secrets []Secret) {
	for _, secret := range secrets {
		s.addValue("secrets", secret.String(), secret.Source)
	}
}

func (s *statementList) addVariables(variables []Located[string]) {
	for _, variable := range variables {
		s.addValue("env.pass", FormatScalars(variable.Value), variable.Source)
	}
}

func (s *statementList) addLimit(limit resourceLimit) {
	s.addValue("limits."+limit.key, limit.String(), limit.source)
}

// formatToggle is the inverse of parseToggle.
func formatToggle(value bool, falseName, trueName string) string {
	if value {
		return trueName
	}
	return falseName
}

// ListStatements returns the effective policy, followed by the ceiling's allowlists.
func (p *Policy) ListStatements() []Statement {
	var s statementList
	s.addRules("network.allow", p.allow)
	s.addRules("network.deny", p.deny)
	s.addValue("network.unlisted", formatToggle(p.ask.Value, "deny", "ask"), p.ask.Source)
	s.addSecrets(p.Secrets)
	s.addPatterns("files.hide", p.Files.Hide.list)
	s.addPatterns("files.readonly", p.Files.ReadOnly.list)
	s.addPatterns("files.include", p.Files.Include.list)
	s.addPatterns("files.export", p.Files.Export.list)
	s.addValue("git.history", formatToggle(p.NoHistory, "full", "none"), p.historySource)
	for _, command := range p.DeniedCommands {
		s.addValue("commands.deny", FormatScalars(command.Pattern), command.Source)
	}
	s.addVariables(p.variableNames)
	for _, limit := range p.limits {
		if limit.value != 0 {
			s.addLimit(limit)
		}
	}
	if p.Ceiling != nil {
		s.addCeiling(p.Ceiling)
	}
	return s
}

func (s *statementList) addCeiling(c *Ceiling) {
	formatName := func(name string) string { return FormatScalars(name) }
	formatGlob := func(pattern Pattern) string { return FormatScalars(pattern.Glob) }
	formatPort := func(port uint16) string { return strconv.Itoa(int(port)) }
	addAllowlist(s, "ceiling.network.allow", c.allow, (*compiledRule).String)
	addAllowlist(s, "ceiling.secrets", c.secrets, Secret.String)
	addAllowlist(s, "ceiling.files.include", c.include, formatGlob)
	addAllowlist(s, "ceiling.files.export", c.export, formatGlob)
	addAllowlist(s, "ceiling.env.pass", c.variables, formatName)
	addAllowlist(s, "ceiling.engines", c.engines, formatName)
	addAllowlist(s, "ceiling.runtimes", c.runtimes, formatName)
	addAllowlist(s, "ceiling.images", c.images, formatName)
	addAllowlist(s, "ceiling.agents", c.agents, formatName)
	addAllowlist(s, "ceiling.mounts", c.mounts, formatName)
	addAllowlist(s, "ceiling.host_ports", c.hostPorts, formatPort)
	addAllowlist(s, "ceiling.publish", c.publish, formatPort)
	for _, statement := range []Statement{
		{"ceiling.builds", strconv.FormatBool(c.builds.Value), c.builds.Source},
		{"ceiling.hooks", strconv.FormatBool(c.hooks.Value), c.hooks.Source},
		{"ceiling.trust", c.trust.Value, c.trust.Source},
	} {
		if !statement.Source.IsZero() {
			*s = append(*s, statement)
		}
	}
}

func addAllowlist[T any](s *statementList, key string, allowlist Allowlist[T], formatValue func(T) string) {
	if allowlist.isSet() && len(allowlist.Values) == 0 {
		s.addValue(key, "[]", allowlist.Source)
	}
	for _, value := range allowlist.Values {
		s.addValue(key, formatValue(value), allowlist.Source)
	}
}

// Digest returns the SHA-256 of the statements of p. It does not depend on the order of rules, on their sources or on
// any secret's value. A preset contributes only its name. Run records store it, so its input must not change.
func (p *Policy) Digest() string {
	var lines []string
	for _, statement := range p.ListStatements() {
		lines = append(lines, statement.Key+" "+statement.Value+"\n")
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(strings.Join(sortUnique(lines), ""))))
}

// ListEscalations returns the statements of l that grant more than baseLayers do. A limit that baseLayers do not set
// is compared with defaults.
func (l *Layer) ListEscalations(defaults Limits, baseLayers ...*Layer) []Statement {
	base := mergeLayers(append([]*Layer{{limits: defaults.toFlagSpec().toList()}}, baseLayers...))
	var s statementList
	s.addRules("network.allow", l.allow)
	if l.ask.Value && !base.ask.Value {
		s.addValue("network.unlisted", "ask", l.ask.Source)
	}
	s.addSecrets(l.secrets)
	s.addPatterns("files.include", l.include)
	s.addPatterns("files.export", l.export)
	s.addVariables(l.variables)
	for i, limit := range l.limits {
		if base.limits[i].value != 0 && limit.value > base.limits[i].value {
			s.addLimit(limit)
		}
	}
	return s
}
