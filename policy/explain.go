package policy

import (
	"cmp"
	"net/url"
	"strings"
)

// Explanation is the decision on one connection, request, command or path.
type Explanation struct {
	Target string `json:"target"`
	Decision
	// Secrets are the names of the secrets whose values the target receives.
	Secrets []string `json:"secrets,omitempty"`
}

// networkQuery is a connection or an HTTP request to explain.
type networkQuery struct {
	target target
	// method and path are empty for a connection.
	method, path string
	usesTLS      bool
}

// ExplainNetwork decides on address, which is HOST[:PORT] or a URL, as the gateway would. method applies to a URL and
// defaults to GET. The port defaults to 443. No name is resolved.
func (p *Policy) ExplainNetwork(method, address string) (Explanation, error) {
	query, err := parseNetworkQuery(method, address)
	if err != nil {
		return Explanation{}, err
	}
	if isLocalhost(query.target.addr) { // the guest forwards loopback connections under this name
		query.target = target{name: Localhost, port: query.target.port}
	}
	answer := p.evaluateQuery(query)
	if answer.Verdict != Deny {
		for _, secret := range p.findSecrets(query.target, query.usesTLS) {
			answer.Secrets = append(answer.Secrets, secret.Name)
		}
	}
	return answer, nil
}

func (p *Policy) evaluateQuery(query networkQuery) Explanation {
	t := query.target
	if query.path == "" {
		return Explanation{Target: t.String(), Decision: p.DecideConnection(t.getHost(), t.port)}
	}
	method := strings.ToUpper(cmp.Or(query.method, "GET"))
	return Explanation{
		Target:   method + " " + t.String() + query.path,
		Decision: p.DecideRequest(t.getHost(), t.port, method, query.path),
	}
}

func parseNetworkQuery(method, address string) (networkQuery, error) {
	source := Source{File: "the target"}
	query := networkQuery{method: method}
	origin := address
	if strings.Contains(address, "/") || method != "" {
		if !strings.Contains(address, "://") {
			origin = "https://" + address
		}
		parsed, err := url.Parse(origin)
		if err != nil {
			return query, source.NewError(quote(address)+" is not a URL", "Write one such as https://api.example.com/repos.")
		}
		origin = parsed.Scheme + "://" + parsed.Host
		query.path = cmp.Or(parsed.EscapedPath(), "/")
	}
	e, err := parseEndpoint(origin, source)
	if err != nil {
		return query, err
	}
	if !e.hosts.isExact() || e.anyPort {
		return query, source.NewError(quote(address)+" is more than one host or port",
			"Name one, such as api.example.com:443.")
	}
	query.target = e.toTarget(cmp.Or(e.port, 443))
	query.usesTLS = e.scheme != "http" && e.port != 80
	return query, nil
}

// ExplainCommand decides on the command line args.
func (p *Policy) ExplainCommand(args []string) Explanation {
	answer := Explanation{Target: strings.Join(args, " "), Verdict: Allow, Reason: "no rule denies this command"}
	if rule, denied := p.FindCommandRule(args); denied {
		answer.Decision = Decision{Source: rule.Source, Reason: "denied by the rule " + FormatScalars(rule.Pattern)}
	}
	return answer
}

// ExplainFile decides on modifying file, a path relative to the workspace root.
func (p *Policy) ExplainFile(file string) Explanation {
	for _, rule := range []struct {
		patterns Patterns
		verdict  Verdict
		reason   string
	}{
		{p.Files.Hide, Deny, "hidden: it is absent inside"},
		{p.Files.ReadOnly, Deny, "read-only: it can be read, but not changed"},
		{p.Files.Export, Allow, "exported: it is collected although git ignores it"},
		{p.Files.Include, Allow, "included: it is present inside although git ignores it"},
	} {
		if source, matched := rule.patterns.Match(file); matched {
			return Explanation{Target: file, Verdict: rule.verdict, Source: source, Reason: rule.reason}
		}
	}
	if IsSecretFileName(file) {
		return Explanation{
			Target: file, Verdict: Deny,
			Reason: "it has a well-known secret name: it is absent inside, unless git tracks it",
			Fix:    "To include an untracked copy, add it to files.include.",
		}
	}
	return Explanation{
		Target: file, Verdict: Allow,
		Reason: "no rule matches this path: it can be read and changed, unless git ignores it",
	}
}
