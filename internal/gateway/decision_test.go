package gateway

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/gateway/preset"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

func parseURL(t *testing.T, rawURL string) *url.URL {
	t.Helper()
	u, err := url.Parse(rawURL)
	if err != nil {
		t.Fatal(err)
	}
	return u
}

func TestMatchesAuthority(t *testing.T) {
	g := newTestGateway(t, "network: {allow: [a.test, b.test, {host: inspected.test, methods: [GET]}]}", Config{})
	for _, tc := range []struct {
		host, authority string
		expected        bool
	}{
		{"a.test", "a.test", true},
		{"a.test", "A.Test.:443", true},
		{"a.test", "b.test", false},
		{"a.test", "", false},
		{"a.test", "a.test/path", false},
		{"localhost", "127.0.0.1:443", true},
		{"localhost", "[::1]", true},
		{"localhost", "a.test", false},
		{"203.0.113.7", "a.test", true},
		{"203.0.113.7", "inspected.test", false},
		{"203.0.113.7", "unlisted.test", false},
	} {
		if actual := g.matchesAuthority(target{tc.host, 443}, tc.authority); actual != tc.expected {
			t.Errorf("matchesAuthority(%q, %q) = %t, expected %t", tc.host, tc.authority, actual, tc.expected)
		}
	}
}

func TestAuthorizeAppliesRequestRulesAndRejectsForeignCredentials(t *testing.T) {
	const policyYAML = `
network: {allow: [{host: a.test, methods: [GET], paths: ["/docs/**"]}]}
secrets: {TOKEN: {hosts: [api.test]}}`
	g := newTestGateway(t, policyYAML, Config{}, "TOKEN=made-up-token")
	placeholder := g.secrets.Get("TOKEN").Placeholder
	g.cookies.record(&http.Response{Header: http.Header{"Set-Cookie": {"session=own; Secure"}}})
	g.redirects.record(&http.Response{
		StatusCode: http.StatusFound, Header: http.Header{"Location": {"https://storage.test/a%2Bb?sig=x%3D"}},
	})
	for _, tc := range []struct {
		method, url, header string
		isAllowed           bool
	}{
		{"GET", "https://a.test/docs/page", "", true},
		{"GET", "https://a.test/other", "", false},
		{"POST", "https://a.test/docs/page", "", false},
		{"GET", "https://a.test/docs/page", "X-HTTP-Method-Override: delete", false},
		{"GET", "https://a.test/docs/page", "Authorization: Bearer other", true},
		{"POST", "https://api.test/", "Authorization: Bearer " + placeholder, true},
		{"POST", "https://api.test/", "Authorization: Bearer other", false},
		{"POST", "https://api.test/", "X-Api-Key: other", false},
		{"POST", "https://api.test/?access_token=other", "", false},
		{"POST", "https://api.test/?key=name", "", true},
		{"POST", "https://api.test/?key=" + strings.Repeat("k", minAPIKeyLength), "", false},
		{"POST", "https://api.test/", "Cookie: session=own", true},
		{"POST", "https://api.test/", "Cookie: session=own; session=other", false},
		{"GET", "https://storage.test/a+b?sig=x=", "", true},
		{"PUT", "https://storage.test/a+b?sig=x=", "", false},
		{"GET", "https://storage.test/a+b?sig=y", "", false},
	} {
		request := httptest.NewRequest(tc.method, tc.url, nil)
		if name, value, found := strings.Cut(tc.header, ": "); found {
			request.Header.Set(name, value)
		}
		dest := targetFromURL(request.URL)
		x := &proxyRequest{Gateway: g, dest: dest, request: request, boundSecrets: g.listBoundSecrets(dest)}
		if err := x.authorize(); (err == nil) != tc.isAllowed {
			t.Errorf("authorize returned %v for %+v", err, tc)
		}
	}
}

func TestApprovalIsRequestedOncePerTargetUpToTheLimit(t *testing.T) {
	askCount := 0
	g := newTestGateway(
		t,
		"network: {unlisted: ask}",
		Config{RequestApproval: func(_ context.Context, host string, _ uint16) bool {
			askCount++
			return host != "1.test"
		}},
	)
	for range 2 {
		for i := range maxApprovals + 1 {
			verdict := g.decideConn(target{fmt.Sprintf("%d.test", i), 443}).Verdict
			if expectAllow := i != 1 && i != maxApprovals; (verdict == policy.Allow) != expectAllow {
				t.Fatalf("verdict for host %d = %v, expected allow: %t", i, verdict, expectAllow)
			}
		}
	}
	if askCount != maxApprovals {
		t.Errorf("Ask was called %d times, expected %d", askCount, maxApprovals)
	}
}

func TestMirrorCredentialIsSentOnlyUnderItsPath(t *testing.T) {
	set := presetSet{preset.Preset{Mirrors: []preset.Mirror{
		{URL: parseURL(t, "https://a.test/repo/simple/"), Authorization: "outer"},
		{URL: parseURL(t, "https://a.test/repo/private"), Authorization: "inner"},
	}}}
	for rawURL, expected := range map[string]string{
		"https://a.test/repo/packages/file": "outer",
		"https://a.test/repo/private/file":  "inner",
		"https://a.test/repository":         "",
		"https://a.test/repo/../other":      "",
		"https://a.test/repo/%252e%252e/x":  "",
		"https://a.test:8443/repo/file":     "",
		"http://a.test:443/repo/file":       "",
	} {
		u := parseURL(t, rawURL)
		if actual := set.findAuthorization(targetFromURL(u), u); actual != expected {
			t.Errorf("credential for %s = %q, expected %q", rawURL, actual, expected)
		}
	}
}

func TestAuditLimiterKeepsNewTargetsAfterAFlood(t *testing.T) {
	counts := map[string]int{}
	limiter := auditLimiter{write: func(event api.Event) { counts[event.Target]++ }}
	for range MaxDeniedEvents + 50 {
		limiter.record(api.Event{Decision: api.Denied, Target: "flood"})
	}
	for range 2 {
		limiter.record(api.Event{Decision: api.Denied, Target: "new"})
		limiter.record(api.Event{Decision: api.Allowed, Target: "allowed"})
	}
	limiter.close()
	limiter.record(api.Event{Decision: api.Allowed, Target: "after close"})
	expected := map[string]int{"flood": MaxDeniedEvents + 1, "new": 1, "allowed": 2}
	if fmt.Sprint(counts) != fmt.Sprint(expected) {
		t.Errorf("event counts = %v, expected %v", counts, expected)
	}
}
