package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/cordon/cordon/internal/textutil"
)

// defaultPorts are the ports of an allow rule that specifies none.
var defaultPorts = []uint16{80, 443}

// networkRules contains the network rules of a policy, indexed for decisions.
type networkRules struct {
	allow, deny  ruleIndex
	secretHosts  ruleIndex // the hosts that secrets allow implicitly
	ceilingAllow ruleIndex
	ceiling      *Ceiling
	ask          Located[bool]
	// presetErrors describes the presets that could not be expanded, as a suffix for a denial's reason.
	presetErrors string
}

// getNetworkRules builds the indexes on first use, because expanding a preset can start a process.
func (p *Policy) getNetworkRules() *networkRules {
	p.networkOnce.Do(func() {
		ceiling := cmp.Or(p.Ceiling, &Ceiling{})
		allow, presetErrors := expandPresets(p.allow, p.presets)
		ceilingAllow, ceilingPresetErrors := expandPresets(ceiling.allow.Values, ceiling.Presets)
		p.network = &networkRules{
			allow:        newRuleIndex(addLocalhostAliases(allow), defaultPorts...),
			deny:         newRuleIndex(p.deny, 0),
			secretHosts:  newRuleIndex(addLocalhostAliases(slices.Concat(p.secretHosts...)), defaultPorts...),
			ceilingAllow: newRuleIndex(addLocalhostAliases(ceilingAllow), defaultPorts...),
			ceiling:      ceiling,
			ask:          p.ask,
			presetErrors: presetErrors + ceilingPresetErrors,
		}
	})
	return p.network
}

// addLocalhostAliases appends a rule for localhost:PORT for each rule for 127.0.0.1:PORT or [::1]:PORT.
func addLocalhostAliases(rules []*compiledRule) []*compiledRule {
	for _, rule := range rules {
		hosts := rule.endpoint.hosts
		if rule.endpoint.port != 0 && hosts.isExact() && isLocalhost(hosts.prefix.Addr()) {
			alias := *rule
			alias.endpoint.hosts = hostPattern{name: Localhost}
			rules = append(rules, &alias)
		}
	}
	return rules
}

// expandPresets replaces each preset in rules with the rules for its mirrors. A preset that fails to expand allows
// nothing, and is described in errorText.
func expandPresets(rules []*compiledRule, presets PresetResolver) (expanded []*compiledRule, errorText string) {
	seen := map[string]bool{}
	for _, rule := range rules {
		if rule.preset == "" {
			expanded = append(expanded, rule)
			continue
		}
		if seen[rule.preset] {
			continue
		}
		seen[rule.preset] = true
		mirrorRules, err := expandPreset(rule, presets)
		if err != nil {
			errorText += fmt.Sprintf(" (%s has no hosts: %s)", rule.Host, textutil.EscapeLine(err.Error()))
		}
		expanded = append(expanded, mirrorRules...)
	}
	return expanded, errorText
}

func expandPreset(presetRule *compiledRule, presets PresetResolver) ([]*compiledRule, error) {
	if presets == nil {
		return nil, errors.New("presets are not available")
	}
	mirrors, err := presets(presetRule.preset)
	if err != nil {
		return nil, err
	}
	var rules []Rule
	for _, mirror := range mirrors {
		host := mirror.Scheme + "://" + mirror.Host
		rules = append(rules, Rule{Host: host, Methods: []string{"GET", "HEAD"}, Source: presetRule.Source})
	}
	return compileRules(rules, func(rule *compiledRule) error {
		rule.parentPreset = presetRule.preset
		if !rule.endpoint.hosts.isExact() {
			return errors.New("a mirror must be one host")
		}
		return nil
	})
}

// ListPresets returns the names of the presets that p allows.
func (p *Policy) ListPresets() []string {
	var names []string
	for _, rule := range p.allow {
		if rule.preset != "" && !slices.Contains(names, rule.preset) {
			names = append(names, rule.preset)
		}
	}
	return names
}

// ListPorts returns the sorted remote ports that rules can allow, for a sandbox that cannot intercept every port.
// It always contains 80 and 443, so that denials on them are reported. A rule for any port adds none.
func (p *Policy) ListPorts() []uint16 {
	ports := slices.Clone(defaultPorts)
	allow, _ := expandPresets(p.allow, p.presets)
	for _, rule := range slices.Concat(allow, slices.Concat(p.secretHosts...)) {
		if rule.endpoint.port != 0 && rule.endpoint.hosts.name != Localhost {
			ports = append(ports, rule.endpoint.port)
		}
	}
	return sortUnique(ports)
}

// sortUnique returns a sorted copy of values without duplicates.
func sortUnique[T cmp.Ordered](values []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}
