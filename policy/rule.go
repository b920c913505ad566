package policy

import (
	"net/url"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/textutil"
)

// Rule allows or denies connections, or some of the HTTP requests on them.
type Rule struct {
	// Host is HOST[:PORT], *.HOST, a CIDR, a URL without a path, or preset:NAME. Without a port, an allow rule
	// matches ports 80 and 443, and a deny rule matches every port.
	Host string `json:"host"`
	// Methods and Paths restrict the rule to matching requests. An empty list matches all.
	Methods []string `json:"methods,omitempty"`
	Paths   []string `json:"paths,omitempty"`
	Source  Source   `json:"source,omitzero"`
}

// PresetResolver returns the mirror URLs of the preset name. Their hosts are allowed for GET and HEAD. It is first
// called at the first decision, so a run that opens no connection never calls it.
type PresetResolver func(name string) ([]*url.URL, error)

// PresetPrefix starts a Rule.Host that names a preset.
const PresetPrefix = "preset:"

// ListPresetNames returns the names that can follow PresetPrefix.
func ListPresetNames() []string { return []string{"apt", "cargo", "go", "maven", "npm", "pip"} }

// String formats r in the syntax of a policy file.
func (r Rule) String() string {
	if !r.filtersRequests() {
		return FormatScalars(r.Host)
	}
	text := "{host: " + FormatScalars(r.Host)
	if len(r.Methods) > 0 {
		text += ", methods: [" + FormatScalars(r.Methods...) + "]"
	}
	if len(r.Paths) > 0 {
		text += ", paths: [" + FormatScalars(r.Paths...) + "]"
	}
	return text + "}"
}

// filtersRequests reports whether r has methods or paths.
func (r Rule) filtersRequests() bool { return len(r.Methods) > 0 || len(r.Paths) > 0 }

// compiledRule is a validated Rule in canonical form.
type compiledRule struct {
	Rule
	endpoint endpoint
	// preset is the NAME of a preset:NAME rule, and parentPreset is that name on the rules that it expands to.
	preset, parentPreset string
	pathPatterns         []urlPath
}

var httpMethods = []string{
	"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "CONNECT", "QUERY",
	"PROPFIND", "PROPPATCH", "MKCOL", "COPY", "MOVE", "LOCK", "UNLOCK", "REPORT", "SEARCH", "PURGE",
}

// IsMethod reports whether word is an upper-case HTTP method.
func IsMethod(word string) bool { return slices.Contains(httpMethods, word) }

// compileRules compiles each of rules and passes it to validate.
func compileRules(rules []Rule, validate func(*compiledRule) error) ([]*compiledRule, error) {
	compiledRules := make([]*compiledRule, len(rules))
	for i, rule := range rules {
		compiled, err := compileRule(rule)
		if err != nil {
			return nil, err
		}
		if err := validate(compiled); err != nil {
			return nil, err
		}
		compiledRules[i] = compiled
	}
	return compiledRules, nil
}

func compileRule(rule Rule) (*compiledRule, error) {
	if name, ok := strings.CutPrefix(strings.ToLower(strings.TrimSpace(rule.Host)), PresetPrefix); ok {
		return compilePresetRule(rule, strings.TrimSpace(name))
	}
	parsed, err := parseEndpoint(rule.Host, rule.Source)
	if err != nil {
		return nil, err
	}
	compiled := &compiledRule{Host: parsed.String(), Source: rule.Source, endpoint: parsed}
	for _, method := range rule.Methods {
		method = strings.ToUpper(strings.TrimSpace(method))
		if !IsMethod(method) {
			return nil, rule.Source.NewError(quote(method)+" is not an HTTP method", textutil.SuggestChoice(method, httpMethods))
		}
		compiled.Methods = append(compiled.Methods, method)
	}
	for _, pattern := range rule.Paths {
		pathPattern, err := parsePathPattern(pattern, rule.Source)
		if err != nil {
			return nil, err
		}
		compiled.Paths = append(compiled.Paths, strings.TrimSpace(pattern))
		compiled.pathPatterns = append(compiled.pathPatterns, pathPattern)
	}
	return compiled, nil
}

func compilePresetRule(rule Rule, name string) (*compiledRule, error) {
	if !slices.Contains(ListPresetNames(), name) {
		return nil, rule.Source.NewError("there is no preset "+quote(name), textutil.SuggestChoice(name, ListPresetNames()))
	}
	if rule.filtersRequests() {
		return nil, rule.Source.NewError("a preset rule cannot have methods or paths", "Remove them, or name the host.")
	}
	return &compiledRule{Host: PresetPrefix + name, Source: rule.Source, preset: name}, nil
}

func validateAllowRule(rule *compiledRule) error {
	if rule.endpoint.hosts.name == Localhost && rule.endpoint.port == 0 {
		return rule.Source.NewError("localhost needs one port",
			"Name the port of this machine that the sandbox may reach, as in localhost:8080.")
	}
	return nil
}

func validateDenyRule(rule *compiledRule) error {
	if rule.preset != "" {
		return rule.Source.NewError("a preset cannot be denied", "Name its hosts instead.")
	}
	return nil
}

func newHostRules(hosts []string, source Source) []Rule {
	rules := make([]Rule, len(hosts))
	for i, host := range hosts {
		rules[i] = Rule{Host: host, Source: source}
	}
	return rules
}

func newHostPortRules(ports []uint16, source Source) []Rule {
	rules := make([]Rule, len(ports))
	for i, port := range ports {
		rules[i] = Rule{Host: FormatTarget(Localhost, port), Source: source}
	}
	return rules
}
