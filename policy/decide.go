package policy

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/textutil"
)

// Verdict is the outcome of a decision. The zero value denies.
type Verdict uint8

// The verdicts, from the least to the most permissive.
const (
	Deny Verdict = iota
	// Ask allows after the user has approved the host and port.
	Ask
	Allow
)

func (v Verdict) String() string { return [...]string{"deny", "ask", "allow"}[v] }

// MarshalText returns the name of v.
func (v Verdict) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// Decision is a verdict with its reason.
type Decision struct {
	Verdict Verdict `json:"verdict"`
	// Source is the location of the deciding rule, or zero if no rule matched.
	Source Source `json:"source,omitzero"`
	Reason string `json:"why"`
	// Fix is the flag or the edit that would allow the operation.
	Fix string `json:"fix,omitempty"`
	// Unlisted is set if no allow rule and no deny rule matches the host.
	Unlisted bool `json:"unlisted,omitempty"`
	// Preset is the name of the preset that contains the deciding rule.
	Preset string `json:"preset,omitempty"`
	// Inspect is set if the host has a secret, or a method or path rule. The gateway must then terminate TLS and
	// pass each request to Policy.DecideRequest.
	Inspect bool `json:"inspect,omitempty"`
	// HTTPOnly is set if the host has a method or path rule. The gateway must then refuse other protocols.
	HTTPOnly bool `json:"http_only,omitempty"`
}

const reasonAmbiguousPath = "the host has path rules, and a server could resolve this path to a different one"

// DecideConnection decides on a connection to host, a name or an IP address, before DNS resolution. Each resolved
// address must also pass Policy.DecideAddress.
func (p *Policy) DecideConnection(host string, port uint16) Decision {
	return p.decideTarget(host, port, nil)
}

// DecideRequest decides on one HTTP request. escapedPath is the path as sent; a query is ignored. The verdict is Ask if
// that of Policy.DecideConnection is.
func (p *Policy) DecideRequest(host string, port uint16, method, escapedPath string) Decision {
	escapedPath, _, _ = strings.Cut(escapedPath, "?")
	parsed, isUnambiguous := parseURLPath(cmp.Or(escapedPath, "/"))
	return p.decideTarget(host, port, &httpRequest{
		method:      strings.ToUpper(method),
		path:        parsed,
		isAmbiguous: !isUnambiguous || strings.Contains(escapedPath, "#"),
	})
}

// DecideAddress decides on addr, to which host resolved. localAddrs are the addresses of this machine. The verdict is
// Ask if that of Policy.DecideConnection is.
func (p *Policy) DecideAddress(host string, port uint16, addr netip.Addr, localAddrs []netip.Addr) Decision {
	return p.restrictToAddress(p.DecideConnection(host, port), host, port, addr, localAddrs)
}

// DecideRedirect is Policy.DecideAddress for a host to which a preset's mirror redirected. An unlisted host is allowed,
// as if a wildcard rule matched it.
func (p *Policy) DecideRedirect(host string, port uint16, addr netip.Addr, localAddrs []netip.Addr) Decision {
	decision := p.DecideConnection(host, port)
	if decision.Unlisted {
		decision = Decision{Verdict: Allow, Unlisted: true, Reason: "a preset's mirror redirects to it"}
	}
	return p.restrictToAddress(decision, host, port, addr, localAddrs)
}

// restrictToAddress returns decision, which is about host, unless addr is denied.
func (p *Policy) restrictToAddress(
	decision Decision, host string, port uint16, addr netip.Addr, localAddrs []netip.Addr,
) Decision {
	if decision.Verdict == Deny {
		return decision
	}
	name, _, _ := parseHost(host)
	resolved := target{name, addr.WithZone("").Unmap(), port}
	if denial, denied := p.getNetworkRules().checkAddress(resolved, localAddrs, decision.Verdict); denied {
		return denial
	}
	return decision
}

// decideTarget applies the deny rules, the ceiling and the allow rules, in that order. req is nil for a connection.
func (p *Policy) decideTarget(host string, port uint16, req *httpRequest) Decision {
	name, addr, err := parseHost(host)
	if err != nil || port == 0 {
		return Decision{Reason: quote(FormatTarget(host, port)) + " is not a host and port"}
	}
	rules := p.getNetworkRules()
	t := target{name, addr, port}
	denyRule, hasRequestDenyRules := rules.findDenyRule(t, req)
	if denyRule != nil {
		return rules.newDenial(denyRule, req)
	}
	ceilingDecision := rules.applyCeiling(t, req)
	if ceilingDecision.Verdict == Deny {
		return ceilingDecision
	}
	decision := rules.applyAllowRules(t, req)
	if addr.IsValid() {
		if denial, denied := rules.checkAddress(t, nil, decision.Verdict); denied {
			return denial
		}
	}
	if decision.Verdict != Deny {
		decision.HTTPOnly = decision.HTTPOnly || ceilingDecision.HTTPOnly || hasRequestDenyRules
		decision.Inspect = decision.HTTPOnly || len(p.findSecrets(t, true)) > 0
	}
	return decision
}

// findDenyRule returns a deny rule that matches t and req. If there is none, hasRequestRules reports whether t has
// deny rules for other methods or paths.
func (n *networkRules) findDenyRule(t target, req *httpRequest) (rule *compiledRule, hasRequestRules bool) {
	for _, alias := range t.listAliases() {
		for match := range n.deny.findMatches(alias) {
			rule = match.getConnectionRule()
			if rule == nil && req != nil {
				rule = match.findDenyingRule(req)
			}
			if rule != nil {
				return rule, false
			}
			hasRequestRules = true
		}
	}
	return nil, hasRequestRules
}

// listAliases returns t in each form in which a deny rule may name it.
func (t target) listAliases() []target {
	if t.name == Localhost {
		return []target{t, {addr: netip.AddrFrom4([4]byte{127, 0, 0, 1}), port: t.port}}
	}
	unwrapped := unwrapIPv4(t.addr)
	if unwrapped != t.addr {
		return []target{t, {addr: unwrapped, port: t.port}}
	}
	return []target{t}
}

func (n *networkRules) newDenial(rule *compiledRule, req *httpRequest) Decision {
	denial := Decision{
		Source: rule.Source,
		Reason: "denied by the rule " + rule.String(),
		Fix:    "Remove the deny rule at " + rule.Source.String() + ".",
	}
	if len(rule.pathPatterns) > 0 && req.isAmbiguous {
		denial.Reason = reasonAmbiguousPath
	}
	if rule.Source.File == n.ceiling.File {
		denial.Fix = fixAskAdministrator
	}
	return denial
}

func newCeilingDenial(source Source, reason string) Decision {
	return Decision{Source: source, Reason: reason, Fix: fixAskAdministrator}
}

// applyCeiling checks t and req against the ceiling's host_ports and network.allow.
func (n *networkRules) applyCeiling(t target, req *httpRequest) Decision {
	ceiling := n.ceiling
	if t.name == Localhost && ceiling.hostPorts.isSet() {
		if !permitsPort(ceiling.hostPorts, t.port) {
			return newCeilingDenial(ceiling.hostPorts.Source, "the ceiling does not list this host port")
		}
		return Decision{Verdict: Allow}
	}
	if !ceiling.allow.isSet() {
		return Decision{Verdict: Allow}
	}
	match := n.ceilingAllow.findBestMatch(t)
	switch {
	case match.isEmpty() || t.name == Localhost && !match.getFirstRule().endpoint.hosts.isExact():
		return newCeilingDenial(ceiling.allow.Source, "the ceiling does not list this host and port")
	case req != nil && match.findAllowingRule(req) == nil:
		return newCeilingDenial(match.getFirstRule().Source, "the ceiling allows only other requests to this host")
	default:
		return Decision{Verdict: Allow, HTTPOnly: match.getConnectionRule() == nil}
	}
}

// applyAllowRules uses only the most specific rules for t, so that neither a wildcard nor a secret overrides a
// method or path rule.
func (n *networkRules) applyAllowRules(t target, req *httpRequest) Decision {
	match := n.allow.findBestMatch(t)
	if match.isEmpty() {
		match = n.secretHosts.findBestMatch(t)
	}
	if match.isEmpty() || t.name == Localhost && !n.hasExactRule(t) {
		return n.decideUnlisted(t)
	}
	connectionRule := match.getConnectionRule()
	firstRule := match.getFirstRule()
	rule := cmp.Or(connectionRule, firstRule)
	if req != nil {
		rule = match.findAllowingRule(req)
	}
	if rule != nil {
		return Decision{
			Verdict: Allow, Source: rule.Source, Reason: "allowed by the rule for " + rule.Host,
			Preset: rule.parentPreset, HTTPOnly: connectionRule == nil,
		}
	}
	reason := "only other requests to this host are allowed, such as " + firstRule.String()
	if req.isAmbiguous && match.getPathRule() != nil {
		reason = reasonAmbiguousPath
	}
	return Decision{Source: firstRule.Source, Reason: reason, Fix: formatAllowFlag(t)}
}

func (n *networkRules) decideUnlisted(t target) Decision {
	decision := Decision{
		Reason:   "no rule allows it" + n.presetErrors,
		Fix:      formatAllowFlag(t),
		Unlisted: t.name != Localhost,
	}
	if n.ask.Value && decision.Unlisted {
		decision.Verdict = Ask
		decision.Source = n.ask.Source
	}
	return decision
}

// formatAllowFlag returns the flag that allows t.
func formatAllowFlag(t target) string {
	if t.name == Localhost {
		return fmt.Sprintf("--host-port %d", t.port)
	}
	if slices.Contains(defaultPorts, t.port) {
		return "--allow " + textutil.QuoteShell(t.getHost())
	}
	return "--allow " + textutil.QuoteShell(t.String())
}

// hasExactRule reports whether an allow rule or a secret names t without a wildcard or CIDR.
func (n *networkRules) hasExactRule(t target) bool {
	for _, index := range [...]ruleIndex{n.allow, n.secretHosts} {
		rule := index.findBestMatch(t).getFirstRule()
		if rule != nil && rule.endpoint.hosts.isExact() {
			return true
		}
	}
	return false
}

// checkAddress applies the deny rules and the address class to t.addr. verdict is the verdict for t's host.
func (n *networkRules) checkAddress(t target, localAddrs []netip.Addr, verdict Verdict) (denial Decision, denied bool) {
	byAddress := target{addr: t.addr, port: t.port}
	if rule, _ := n.findDenyRule(byAddress, nil); rule != nil {
		return n.newDenial(rule, nil), true
	}
	if t.name == Localhost && t.addr.IsLoopback() {
		return Decision{}, false
	}
	class, description := classifyAddress(t.addr, localAddrs)
	switch class {
	case classRestricted:
		ceilingDecision := n.applyCeilingToAddress(byAddress)
		if ceilingDecision.Verdict == Deny {
			return ceilingDecision, true
		}
		reason := fmt.Sprintf("%s is %s, which needs a rule for the address itself", t.addr, description)
		return Decision{Reason: reason, Fix: formatAllowFlag(byAddress)}, !n.hasExactRule(byAddress)
	case classPrivate:
		requested := byAddress
		if t.name != "" {
			requested = target{name: t.name, port: t.port}
		}
		reason := fmt.Sprintf("%s is %s, which needs a rule for the exact name or for the address", t.addr, description)
		isAllowed := verdict == Ask || n.hasExactRule(requested) || n.allow.hasAddressRule(byAddress)
		return Decision{Reason: reason, Fix: formatAllowFlag(requested)}, !isAllowed
	default:
		return Decision{}, false
	}
}

// applyCeilingToAddress prevents a name from resolving to a restricted address that the ceiling would deny if it
// were requested directly.
func (n *networkRules) applyCeilingToAddress(t target) Decision {
	if isLoopback(unwrapIPv4(t.addr)) && n.ceiling.hostPorts.isSet() {
		return n.applyCeiling(target{name: Localhost, port: t.port}, nil)
	}
	if n.ceiling.allow.isSet() && !n.ceilingAllow.hasAddressRule(t) {
		return newCeilingDenial(n.ceiling.allow.Source, "the ceiling does not list the address "+t.addr.String())
	}
	return Decision{Verdict: Allow}
}
