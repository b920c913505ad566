package policy

import (
	"cmp"
	"iter"
	"slices"
	"strings"
)

// ruleIndex finds the rules for a target in time that depends on the length of its name, not on the number of rules.
type ruleIndex struct {
	groups map[groupKey]*ruleGroup
	// prefixLengths are the CIDR prefix lengths in use, longest first.
	prefixLengths []int
}

type groupKey struct {
	hosts hostPattern
	port  uint16 // 0 matches every port
}

// ruleGroup contains the rules for one groupKey.
type ruleGroup struct {
	firstRule *compiledRule
	// connectionRule is the first rule without methods or paths, and pathRule the last rule with paths.
	connectionRule, pathRule *compiledRule
	// requestRules contains the rules with methods or paths, by the literal prefix of each path pattern.
	requestRules    map[string][]requestRule
	maxPrefixLength int // of the keys of requestRules
}

// requestRule is a rule with one of its path patterns.
type requestRule struct {
	rule        *compiledRule
	pathPattern *urlPath // nil matches every path
}

// newRuleIndex indexes rules. A rule without a port applies to impliedPorts.
func newRuleIndex(rules []*compiledRule, impliedPorts ...uint16) ruleIndex {
	index := ruleIndex{groups: make(map[groupKey]*ruleGroup, len(rules))}
	for _, rule := range rules {
		ports := impliedPorts
		if rule.endpoint.port != 0 || rule.endpoint.anyPort {
			ports = []uint16{rule.endpoint.port}
		}
		for _, port := range ports {
			key := groupKey{rule.endpoint.hosts, port}
			if index.groups[key] == nil {
				index.groups[key] = &ruleGroup{firstRule: rule}
			}
			index.groups[key].addRule(rule)
		}
		prefix := rule.endpoint.hosts.prefix
		if prefix.IsValid() && !slices.Contains(index.prefixLengths, prefix.Bits()) {
			index.prefixLengths = append(index.prefixLengths, prefix.Bits())
		}
	}
	slices.SortFunc(index.prefixLengths, func(a, b int) int { return b - a })
	return index
}

func (g *ruleGroup) addRule(rule *compiledRule) {
	if !rule.filtersRequests() {
		g.connectionRule = cmp.Or(g.connectionRule, rule)
		return
	}
	if g.requestRules == nil {
		g.requestRules = map[string][]requestRule{}
	}
	if len(rule.pathPatterns) == 0 {
		g.requestRules[""] = append(g.requestRules[""], requestRule{rule: rule})
	}
	for i := range rule.pathPatterns {
		prefix := rule.pathPatterns[i].getLiteralPrefix()
		g.requestRules[prefix] = append(g.requestRules[prefix], requestRule{rule, &rule.pathPatterns[i]})
		g.maxPrefixLength = max(g.maxPrefixLength, len(prefix))
		g.pathRule = rule
	}
}

// hostMatch contains the groups of one host pattern: that for the target's port, and that for every port.
// Either can be nil.
type hostMatch [2]*ruleGroup

func (m hostMatch) isEmpty() bool { return m == hostMatch{} }

// findRule returns the first non-nil result of selectRule for the groups of m.
func (m hostMatch) findRule(selectRule func(*ruleGroup) *compiledRule) *compiledRule {
	for _, group := range m {
		if group == nil {
			continue
		}
		if rule := selectRule(group); rule != nil {
			return rule
		}
	}
	return nil
}

func (m hostMatch) getFirstRule() *compiledRule {
	return m.findRule(func(g *ruleGroup) *compiledRule { return g.firstRule })
}

func (m hostMatch) getConnectionRule() *compiledRule {
	return m.findRule(func(g *ruleGroup) *compiledRule { return g.connectionRule })
}

func (m hostMatch) getPathRule() *compiledRule {
	return m.findRule(func(g *ruleGroup) *compiledRule { return g.pathRule })
}

// findAllowingRule returns an allow rule that matches req, or nil.
func (m hostMatch) findAllowingRule(req *httpRequest) *compiledRule {
	if rule := m.getConnectionRule(); rule != nil {
		return rule
	}
	return m.findRule(func(g *ruleGroup) *compiledRule { return g.findRequestRule(req, urlPath.matchesAllForms) })
}

// findDenyingRule returns a deny rule that matches req, or nil. Every path rule matches an ambiguous path.
func (m hostMatch) findDenyingRule(req *httpRequest) *compiledRule {
	return m.findRule(func(g *ruleGroup) *compiledRule {
		if req.isAmbiguous && g.pathRule != nil {
			return g.pathRule
		}
		return g.findRequestRule(req, urlPath.matchesAnyForm)
	})
}

// findMatches yields the non-empty matches for t, the most specific first.
func (x ruleIndex) findMatches(t target) iter.Seq[hostMatch] {
	return func(yield func(hostMatch) bool) {
		if len(x.groups) == 0 {
			return
		}
		yieldMatch := func(hosts hostPattern) bool {
			match := hostMatch{x.groups[groupKey{hosts, t.port}], x.groups[groupKey{hosts, 0}]}
			return match.isEmpty() || yield(match)
		}
		for i := range len(t.name) {
			if (i == 0 || t.name[i] == '.') && !yieldMatch(hostPattern{name: t.name[i:]}) {
				return
			}
		}
		for _, bits := range x.prefixLengths {
			prefix, _ := t.addr.Prefix(bits) // invalid if bits exceeds the address length
			if prefix.IsValid() && !yieldMatch(hostPattern{prefix: prefix}) {
				return
			}
		}
		yieldMatch(hostPattern{name: anyHost})
	}
}

// findBestMatch returns the most specific match for t, which is empty if there is none.
func (x ruleIndex) findBestMatch(t target) hostMatch {
	for match := range x.findMatches(t) {
		return match
	}
	return hostMatch{}
}

// hasAddressRule reports whether the most specific rule for t is for an address or a CIDR.
func (x ruleIndex) hasAddressRule(t target) bool {
	rule := x.findBestMatch(t).getFirstRule()
	return rule != nil && rule.endpoint.hosts.prefix.IsValid()
}

// httpRequest is the part of an HTTP request that rules match.
type httpRequest struct {
	method string
	path   urlPath
	// isAmbiguous is set if servers can resolve the path in ways that no pattern can predict. See parseURLPath.
	isAmbiguous bool
}

// findRequestRule returns the first rule whose methods contain req.method and whose path satisfies matchPath.
func (g *ruleGroup) findRequestRule(req *httpRequest, matchPath func(pattern, request urlPath) bool) *compiledRule {
	requestPath := strings.ToLower(req.path.lenient)
	for end := range min(len(requestPath), g.maxPrefixLength) + 1 {
		if end < len(requestPath) && requestPath[end] != '/' {
			continue
		}
		for _, candidate := range g.requestRules[requestPath[:end]] {
			methods := candidate.rule.Methods
			if len(methods) > 0 && !slices.Contains(methods, req.method) {
				continue
			}
			if candidate.pathPattern == nil || !req.isAmbiguous && matchPath(*candidate.pathPattern, req.path) {
				return candidate.rule
			}
		}
	}
	return nil
}
