package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/textutil"
)

// Suggestions contains the minimal allow rules for the denials of a run.
type Suggestions struct {
	Allow []Rule `json:"allow"`
	// Skipped lists the denials for which no rule is suggested, each with the reason.
	Skipped []string `json:"skipped,omitempty"`
}

// String formats s as a policy file.
func (s Suggestions) String() string {
	var rules, comments strings.Builder
	for _, rule := range s.Allow {
		fmt.Fprintf(&rules, "\n    - %s", rule)
	}
	for _, skipped := range s.Skipped {
		fmt.Fprintf(&comments, "# No rule for %s\n", textutil.EscapeLine(skipped))
	}
	return fmt.Sprintf("%snetwork:\n  allow:%s\n", &comments, cmp.Or(rules.String(), " []"))
}

// RuleSuggester accumulates Suggestions from denials.
type RuleSuggester struct {
	Suggestions Suggestions

	policy *Policy
	// presetRules indexes the rules of every preset, on first use. A preset is preferred to a rule for its host,
	// because it allows only downloads.
	presetRules *ruleIndex
}

// NewRuleSuggester returns a RuleSuggester for rules to add to p.
func NewRuleSuggester(p *Policy) *RuleSuggester {
	return &RuleSuggester{Suggestions: Suggestions{Allow: []Rule{}}, policy: p}
}

// SkipDenial records that no rule is suggested for denial.
func (s *RuleSuggester) SkipDenial(denial, reason string) {
	s.Suggestions.Skipped = append(s.Suggestions.Skipped, denial+": "+strings.TrimSpace(reason))
}

// AddDenial suggests a rule for denial, which is HOST:PORT or METHOD HOST[:PORT]/PATH. fix is the fix that the run
// reported for it.
func (s *RuleSuggester) AddDenial(denial, fix string) {
	method, address, isRequest := strings.Cut(denial, " ")
	if !isRequest {
		method, address = "", denial
	}
	query, err := parseNetworkQuery(method, address)
	if err != nil {
		s.SkipDenial(denial, "no rule can name it")
		return
	}
	class, description := classifyAddress(query.target.addr, nil)
	current := s.policy.evaluateQuery(query)
	switch {
	case current.Verdict == Allow:
		s.SkipDenial(denial, "the policy allows it now. "+fix)
	case !strings.HasPrefix(current.Fix, "--"): // no flag overrides a deny rule or the ceiling
		s.SkipDenial(denial, current.Reason+". "+current.Fix)
	case query.target.addr.IsValid() && class == classRestricted:
		s.SkipDenial(denial, "it is "+description+", so add a rule manually if it is required")
	case current.Source.File != "" && current.Verdict == Deny && isRequest:
		s.suggestRequestRule(denial, query)
	default:
		s.suggestHostRule(query.target)
	}
}

func (s *RuleSuggester) suggestHostRule(t target) {
	if s.presetRules == nil {
		var presets []*compiledRule
		for _, name := range ListPresetNames() {
			presets = append(presets, &compiledRule{preset: name})
		}
		rules, _ := expandPresets(presets, s.policy.presets) // an unavailable preset is not suggested
		s.presetRules = new(newRuleIndex(rules))
	}
	host := t.String()
	if mirror := s.presetRules.findBestMatch(t).getFirstRule(); mirror != nil {
		host = PresetPrefix + mirror.parentPreset
	}
	s.addRule(Rule{Host: host})
}

func (s *RuleSuggester) suggestRequestRule(denial string, query networkQuery) {
	t := query.target
	suggested := Rule{Host: t.String(), Methods: []string{query.method}, Paths: []string{query.path}}
	_, err := compileRule(suggested)
	if err != nil || !isLiteral(query.path) {
		s.SkipDenial(denial, "no rule can match only this request")
		return
	}
	// An exact rule takes precedence over a wildcard rule, so it must repeat what that rule allowed.
	currentHosts := s.policy.getNetworkRules().allow.findBestMatch(t).getFirstRule().endpoint.hosts
	if !currentHosts.isExact() {
		for _, rule := range s.policy.allow {
			if rule.endpoint.hosts != currentHosts {
				continue
			}
			if !newRuleIndex([]*compiledRule{rule}, defaultPorts...).findBestMatch(t).isEmpty() {
				s.addRule(Rule{Host: suggested.Host, Methods: rule.Methods, Paths: rule.Paths})
			}
		}
	}
	s.addRule(suggested)
}

// addRule adds rule, or merges it into an existing rule that differs only in its paths.
func (s *RuleSuggester) addRule(rule Rule) {
	rules := s.Suggestions.Allow
	i := slices.IndexFunc(rules, func(existing Rule) bool {
		return existing.Host == rule.Host && slices.Equal(existing.Methods, rule.Methods) &&
			(existing.Paths == nil) == (rule.Paths == nil)
	})
	if i < 0 {
		s.Suggestions.Allow = append(rules, rule)
	} else if rule.Paths != nil {
		rules[i].Paths = sortUnique(slices.Concat(rules[i].Paths, rule.Paths))
	}
}
