package gateway

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/cordon/cordon/policy"
)

// ParsePolicyLayer is policyload.ParseLayer. The external test package sets it, because policyload imports gateway.
var ParsePolicyLayer func(name string, data []byte, dir string) (*policy.Layer, error)

// newTestGateway returns a gateway with the policy in policyYAML. The tests never let it open a socket.
func newTestGateway(t *testing.T, policyYAML string, config Config, env ...string) *Gateway {
	t.Helper()
	layer, err := ParsePolicyLayer("policy.yaml", []byte(policyYAML), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	rules, err := policy.New(policy.Options{}, layer)
	if err != nil {
		t.Fatal(err)
	}
	config.Credentials, err = LoadCredentials(t.Context(), CredentialsConfig{Policy: rules, Environ: env})
	if err != nil {
		t.Fatal(err)
	}
	g := New(t.Context(), config)
	t.Cleanup(g.Close)
	return g
}

// stubLookup makes dialer resolve every name to *answer, a space-separated list of addresses.
func stubLookup(dialer *upstreamDialer, answer *string) {
	dialer.lookupIP = func(context.Context, string, string) ([]netip.Addr, error) {
		var addresses []netip.Addr
		for field := range strings.FieldsSeq(*answer) {
			addresses = append(addresses, netip.MustParseAddr(field))
		}
		if addresses == nil {
			return nil, errors.New("no such host")
		}
		return addresses, nil
	}
}

func TestResolveAllowedFiltersAddresses(t *testing.T) {
	const (
		public   = "203.0.113.7"
		useProxy = "HTTPS_PROXY=http://proxy.test:3128"
	)
	for _, tc := range []struct {
		name, host, answer string
		env                []string
		// expected is the list of addresses, "denied" or "error".
		expected string
	}{
		{"public address", "a.test", public, nil, "[" + public + "]"},
		{"IPv4-mapped address", "a.test", "::ffff:" + public, nil, "[" + public + "]"},
		{"loopback", "a.test", "127.0.0.1", nil, "denied"},
		{"IPv4-mapped loopback", "a.test", "::ffff:127.0.0.1", nil, "denied"},
		{"link-local", "a.test", "169.254.1.1", nil, "denied"},
		{"private address through a wildcard", "x.wild.test", "10.9.8.7", nil, "denied"},
		{"mixed answer", "a.test", "127.0.0.1 " + public, nil, "[" + public + "]"},
		{"mixed answer behind a proxy", "a.test", "127.0.0.1 " + public, []string{useProxy}, "denied"},
		{"unknown name", "a.test", "", nil, "error"},
		{"unknown name behind a proxy", "a.test", "", []string{useProxy}, "[]"},
		{"unknown name in NO_PROXY", "a.test", "", []string{useProxy, "no_proxy=a.test"}, "error"},
		{"redirect to a public address", "storage.test", public, nil, "[" + public + "]"},
		{"redirect to a private address", "storage.test", "10.9.8.7", nil, "denied"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			dialer := newTestGateway(t, `network: {allow: [a.test, "*.wild.test"]}`, Config{}, tc.env...).dialer()
			stubLookup(dialer, &tc.answer)
			addresses, err := dialer.resolveAllowed(t.Context(), target{tc.host, 443})
			actual := fmt.Sprint(addresses)
			if _, isDenied := errors.AsType[*deniedAddressError](err); isDenied {
				actual = "denied"
			} else if err != nil {
				actual = "error"
			}
			if actual != tc.expected {
				t.Errorf("result = %s (%v), expected %s", actual, err, tc.expected)
			}
		})
	}
}

func TestResolveAllowedIgnoresAChangedAnswerWhileCached(t *testing.T) {
	dialer := newTestGateway(t, "network: {allow: [a.test]}", Config{}).dialer()
	var answer string
	stubLookup(dialer, &answer)
	for _, answer = range []string{"203.0.113.7", "127.0.0.1"} {
		addresses, err := dialer.resolveAllowed(t.Context(), target{"a.test", 443})
		if err != nil || fmt.Sprint(addresses) != "[203.0.113.7]" {
			t.Errorf("with answer %s, addresses = %v, %v, expected the first answer", answer, addresses, err)
		}
	}
}

func TestSendConnectReadsOnlyTheProxysHeader(t *testing.T) {
	proxyURL := &url.URL{Scheme: "http", Host: "proxy.test", User: url.UserPassword("me", "made-up")}
	for _, tc := range []struct{ response, expectedErr, expectedUnread string }{
		{"HTTP/1.1 200 OK\r\n\r\nSSH-2.0", "<nil>", "SSH-2.0"},
		{"HTTP/1.1 403 made-up\r\nContent-Length: 0\r\n\r\n", "CONNECT returned 403 Forbidden", ""},
		{"made-up\r\n", "invalid response to CONNECT", ""},
	} {
		response, request := bytes.NewBufferString(tc.response), new(bytes.Buffer)
		conn := struct {
			io.Reader
			io.Writer
		}{response, request}
		err := sendConnect(conn, proxyURL, target{"a.test", 22})
		if fmt.Sprint(err) != tc.expectedErr || response.String() != tc.expectedUnread {
			t.Errorf("response %q gave error %v and left %q unread, expected %+v", tc.response, err, response, tc)
		}
		for _, expected := range []string{"CONNECT a.test:22 ", "Proxy-Authorization: Basic bWU6bWFkZS11cA=="} {
			if !strings.Contains(request.String(), expected) {
				t.Errorf("request %q does not contain %q", request, expected)
			}
		}
	}
}
