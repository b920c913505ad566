package policy_test

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/policy"
)

// These tests only make decisions. Nothing is sent to any address.

func TestExplainNetwork(t *testing.T) {
	t.Parallel()
	p := mustParsePolicy(t, "", `
network:
  allow:
    - "*.wild.test"
    - db.test:5432
    - 10.0.0.0/8
    - localhost:8080
    - preset: npm
    - preset:go
    - {host: api.wild.test, methods: [get], paths: ["/repos/acme/**"]}
  deny: [bad.wild.test, 10.9.0.0/16, {host: admin.wild.test, paths: ["/admin/**"]}]
secrets: {TOKEN: {hosts: [forge.test]}}`)
	for _, c := range []struct {
		method, address string
		verdict         policy.Verdict
		reason          string
	}{
		{"", "A.Wild.Test.", policy.Allow, "*.wild.test"},
		{"", "wild.test", policy.Deny, "preset:go has no hosts"},
		{"", "a.wild.test:22", policy.Deny, "no rule"},
		{"", "bad.wild.test", policy.Deny, "denied by"},
		{"", "db.test:5432", policy.Allow, ""},
		{"", "db.test", policy.Deny, ""},
		{"", "10.1.1.1", policy.Allow, ""},
		{"", "[::ffff:10.9.1.1]:443", policy.Deny, "denied by"},
		{"", "[64:ff9b::a09:101]:443", policy.Deny, "denied by"},
		{"", "127.0.0.1:8080", policy.Allow, ""},
		{"", "localhost:8081", policy.Deny, ""},
		{"", "forge.test", policy.Allow, ""},
		{"GET", "npm.test/a", policy.Allow, ""},
		{"PUT", "npm.test/a", policy.Deny, "only other requests"},
		{"GET", "api.wild.test/repos/acme/x?q=1", policy.Allow, ""},
		{"POST", "api.wild.test/repos/acme/x", policy.Deny, "only other requests"},
		{"GET", "api.wild.test/repos/acme/%252e%252e/x", policy.Deny, "has path rules"},
		{"GET", "admin.wild.test/other", policy.Allow, ""},
		{"GET", "admin.wild.test//Admin;x/users", policy.Deny, "denied by"},
		{"GET", "admin.wild.test/x/../admin", policy.Deny, "has path rules"},
	} {
		answer, err := p.ExplainNetwork(c.method, c.address)
		if err != nil || answer.Verdict != c.verdict || !strings.Contains(answer.Reason, c.reason) {
			t.Errorf("%s %s: %+v, %v, expected %s, %q", c.method, c.address, answer, err, c.verdict, c.reason)
		}
	}
	if ports := p.ListPorts(); !slices.Equal(ports, []uint16{80, 443, 5432}) ||
		!slices.Equal(p.HostPorts, []uint16{8080}) {
		t.Errorf("ports = %v, host ports = %v", ports, p.HostPorts)
	}
}

func TestSpecialAddressesNeedAnExplicitRule(t *testing.T) {
	t.Parallel()
	p := mustParsePolicy(t, "", `network: {allow: [exact.test, "*.wild.test"]}`)
	localAddrs := []netip.Addr{netip.MustParseAddr("198.51.100.9")}
	for _, c := range []struct {
		addresses    string
		allowedHosts []string
	}{
		{"203.0.113.7", []string{"exact.test", "a.wild.test"}},
		{"10.1.2.3 192.168.1.1 100.64.0.1 fd12::1", []string{"exact.test"}},
		{"127.0.0.1 ::1 0.0.0.0 fe80::1 198.51.100.9", nil},
		{"169.254.169.254 ::ffff:169.254.169.254 fd00:ec2::254 100.100.100.200 64:ff9b::a9fe:a9fe", nil},
	} {
		for address := range strings.FieldsSeq(c.addresses) {
			for _, host := range []string{"exact.test", "a.wild.test"} {
				decision := p.DecideAddress(host, 443, netip.MustParseAddr(address), localAddrs)
				if (decision.Verdict == policy.Allow) != slices.Contains(c.allowedHosts, host) {
					t.Errorf("%s at %s: %+v", host, address, decision)
				}
			}
		}
	}
	linkLocal := netip.MustParseAddr("169.254.1.1")
	const file = "network: {allow: [exact.test, 169.254.1.1]}"
	for ceiling, expected := range map[string]policy.Verdict{
		"": policy.Allow, "network: {allow: exact.test}": policy.Deny,
	} {
		decision := mustParsePolicy(t, ceiling, file).DecideAddress("exact.test", 443, linkLocal, nil)
		if decision.Verdict != expected {
			t.Errorf("with a rule for the address, under %q: %+v", ceiling, decision)
		}
	}
}

func TestSecretsGoOnlyToTheirHosts(t *testing.T) {
	t.Parallel()
	p := mustParsePolicy(t, "",
		"secrets: {A: {from: 'cmd:old', hosts: [old.test]}}",
		"secrets: {A: {from: 'cmd:new', hosts: ['*.a.test', 'plain.test:8080']}}")
	for _, c := range []struct {
		host              string
		port              uint16
		usesTLS, expected bool
	}{
		{"x.a.test", 443, true, true}, {"x.a.test", 80, false, false}, {"a.test", 443, true, false},
		{"xa.test", 443, true, false}, {"plain.test", 8080, false, true}, {"plain.test", 443, true, false},
		{"old.test", 443, true, false},
	} {
		if secrets := p.GetSecretsFor(c.host, c.port, c.usesTLS); (len(secrets) > 0) != c.expected {
			t.Errorf("%+v: secrets = %v", c, secrets)
		}
	}
}

func TestMatchCommand(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		pattern, command string
		expected         bool
	}{
		{"git push", "/usr/bin/git -C dir push origin", true},
		{"git push", "git commit -m push", false},
		{"git push --force", "git push origin main --force", true},
		{"rm * /etc/*", "rm -r a /etc/x", true},
		{"npm pub*", "npm install", false},
		{"rm cafe\u0301", "rm caf\u00e9", true},
	} {
		if policy.MatchCommand(c.pattern, strings.Fields(c.command)) != c.expected {
			t.Errorf("MatchCommand(%q, %q) = %t", c.pattern, c.command, !c.expected)
		}
	}
}

func TestSuggestedRulesAllowTheDenials(t *testing.T) {
	t.Parallel()
	const file = `network: {allow: [{host: "*.api.test", methods: [GET]}], deny: [bad.test]}`
	suggester := policy.NewRuleSuggester(mustParsePolicy(t, "", file))
	for _, denial := range []string{"a.test:22", "npm.test:443", "POST x.api.test/b", "bad.test:443", "169.254.1.1:80"} {
		suggester.AddDenial(denial, "")
	}
	suggestions := suggester.Suggestions
	if len(suggestions.Skipped) != 2 || !strings.Contains(suggestions.String(), "- preset:npm") {
		t.Errorf("suggestions:\n%s", suggestions)
	}
	p := mustParsePolicy(t, "", file, suggestions.String())
	for _, decision := range []policy.Decision{
		p.DecideConnection("a.test", 22), p.DecideRequest("x.api.test", 443, "POST", "/b"),
		p.DecideRequest("x.api.test", 443, "GET", "/c"),
	} {
		if decision.Verdict != policy.Allow {
			t.Errorf("%+v with:\n%s", decision, suggestions)
		}
	}
	if p.DecideRequest("x.api.test", 443, "POST", "/c").Verdict != policy.Deny {
		t.Errorf("another path is allowed with:\n%s", suggestions)
	}
}
