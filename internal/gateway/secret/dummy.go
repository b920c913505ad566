package secret

import (
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/gateway/redact"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/policy"
)

// dummyRule decides whether a value is a dummy key: one that is set only because a client requires a key.
// Redacting a dummy would rewrite the same word in the model's code. Passwords are often word-like too,
// so the rule applies to API keys only.
type dummyRule struct {
	isModelKey, isLoopbackKey bool
}

func newDummyRule(declared policy.Secret, modelKeyName string) dummyRule {
	isModelKey := declared.Name == modelKeyName
	isKey := isModelKey || strings.HasSuffix(strings.ToUpper(declared.Name), "KEY")
	hasRemoteHost := slices.ContainsFunc(declared.Hosts, func(host string) bool { return !isLoopbackHost(host) })
	return dummyRule{isModelKey: isModelKey, isLoopbackKey: isKey && !hasRemoteHost}
}

func (r dummyRule) matches(value string) bool {
	if len(value) < redact.MinLength {
		return r.isModelKey || r.isLoopbackKey
	}
	return r.isLoopbackKey && textutil.IsWordLike(value)
}

// isLoopbackHost accepts an entry of policy.Secret.Hosts: HOST, HOST:PORT or a URL.
func isLoopbackHost(host string) bool {
	if _, authority, hasScheme := strings.Cut(host, "://"); hasScheme {
		host = strings.TrimSuffix(authority, "/")
	}
	name := (&url.URL{Host: host}).Hostname()
	address, err := netip.ParseAddr(name)
	return strings.EqualFold(name, policy.Localhost) || err == nil && address.IsLoopback()
}

// describeRedaction returns a report note if the redaction of value is not what a user would assume, or "".
func (s *Secret) describeRedaction(value string) string {
	switch {
	case s.dummyRule.matches(value):
		return fmt.Sprintf("%s is treated as a dummy key, because its value is short and is used for a local or "+
			"keyless endpoint. It is not redacted from replies. To have it redacted, use a long random value.", s.Name)
	case s.dummyRule.isModelKey && textutil.IsWordLike(value):
		return fmt.Sprintf("The value of %s looks like a word, and every occurrence of it in the model's replies "+
			"is replaced. If the endpoint checks no key, use a long random value.", s.Name)
	default:
		return ""
	}
}
