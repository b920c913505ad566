package gateway

import (
	"crypto/sha256"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/gateway/secret"
)

const (
	// minAPIKeyLength is the shortest value of a query parameter named "key" that counts as a
	// credential. Google's APIs use that name for API keys, and other APIs for ordinary data.
	minAPIKeyLength = 30
	// maxCookies is the number of recent cookies that cookieLog retains.
	maxCookies = 4096
)

// credentialSuffixes end the names of headers and query parameters that carry
// credentials, in lower case and without "-" and "_".
var credentialSuffixes = []string{
	"authorization", "apikey", "apitoken", "authtoken", "accesstoken", "privatetoken", "jobtoken", "vaulttoken",
	"subscriptionkey",
}

// findForeignCredential returns the location in the request of a credential other than the
// destination's secrets, or "" if there is none. With such a credential, a workload
// could upload to its own account on a host that was allowed for the user's account.
func (x *proxyRequest) findForeignCredential() (location string) {
	if len(x.boundSecrets) == 0 {
		return ""
	}
	isForeign := func(value string) bool {
		return value != "" &&
			!slices.ContainsFunc(x.boundSecrets, func(s *secret.Secret) bool { return s.HasPlaceholder(value) })
	}
	for name, values := range x.request.Header {
		if isCredentialName(name) && slices.ContainsFunc(values, isForeign) {
			return "its " + name + " header"
		}
	}
	for name, values := range x.request.URL.Query() {
		isAPIKey := name == "key" && len(strings.Join(values, "")) >= minAPIKeyLength
		if (isAPIKey || isCredentialName(name)) && slices.ContainsFunc(values, isForeign) {
			return "its query"
		}
	}
	for _, line := range x.request.Header["Cookie"] {
		for cookie := range strings.SplitSeq(line, ";") {
			cookie = strings.TrimSpace(cookie)
			if isForeign(cookie) && !x.cookies.contains(cookie) {
				return "a cookie"
			}
		}
	}
	return ""
}

func isCredentialName(name string) bool {
	name = strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(name))
	return slices.ContainsFunc(credentialSuffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
}

// cookieLog holds hashes of the cookies that servers with a secret have recently set.
type cookieLog struct {
	mu     sync.Mutex
	recent [][sha256.Size]byte
}

// record adds the cookies that response sets.
func (l *cookieLog) record(response *http.Response) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, line := range response.Header["Set-Cookie"] {
		cookie, _, _ := strings.Cut(line, ";")
		hash := sha256.Sum256([]byte(strings.TrimSpace(cookie)))
		if !slices.Contains(l.recent, hash) {
			l.recent = appendBounded(l.recent, hash, maxCookies)
		}
	}
}

// contains reports whether a server has set cookie, which has the form NAME=VALUE.
func (l *cookieLog) contains(cookie string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Contains(l.recent, sha256.Sum256([]byte(cookie)))
}
