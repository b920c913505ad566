package gateway

import (
	"crypto/sha256"
	"net/http"
	"net/url"
	"slices"
	"sync"

	"github.com/cordon/cordon/policy"
)

// maxRedirects is the number of recent redirects that redirectLog retains.
const maxRedirects = 4096

// redirectLog holds the URLs to which presets' mirrors have redirected. Mirrors serve
// large files from storage hosts that appear in no configuration.
type redirectLog struct {
	mu     sync.Mutex
	recent []redirect
}

type redirect struct {
	dest target
	// uriHash covers the path and the query.
	uriHash [sha256.Size]byte
}

// newRedirect returns the same value for every percent-encoding of u.
func newRedirect(dest target, u *url.URL) redirect {
	query, err := url.PathUnescape(u.RawQuery)
	if err != nil {
		query = u.RawQuery
	}
	return redirect{dest, sha256.Sum256([]byte(url.PathEscape(u.Path) + "?" + query))}
}

// record adds the Location of response, if response is a redirect.
func (l *redirectLog) record(response *http.Response) {
	location, err := response.Location()
	if err != nil || response.StatusCode/100 != 3 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.recent = appendBounded(l.recent, newRedirect(targetFromURL(location), location), maxRedirects)
}

func (l *redirectLog) containsTarget(dest target) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.ContainsFunc(l.recent, func(r redirect) bool { return r.dest == dest })
}

func (l *redirectLog) containsURL(dest target, u *url.URL) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Contains(l.recent, newRedirect(dest, u))
}

// newRedirectDecision allows a URL in redirectLog. It leaves Preset empty, so that
// further redirects from that URL are not recorded.
func newRedirectDecision() policy.Decision {
	return policy.Decision{Verdict: policy.Allow, Reason: "a preset's mirror leads there", Inspect: true, HTTPOnly: true}
}

// appendBounded appends item to items, and drops the oldest so that at most limit remain.
func appendBounded[T any](items []T, item T, limit int) []T {
	return append(items[max(0, len(items)+1-limit):], item)
}
