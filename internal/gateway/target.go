package gateway

import (
	"cmp"
	"net/url"
	"strconv"

	"github.com/cordon/cordon/policy"
)

// target is the destination of a connection. host is normalized by policy.NormalizeHost.
type target struct {
	host string
	port uint16
}

// targetFromURL returns the host and port of u. The port defaults to that of u's scheme.
func targetFromURL(u *url.URL) target {
	host, _ := policy.NormalizeHost(u.Hostname())
	defaultPort := "80"
	if u.Scheme == "https" {
		defaultPort = "443"
	}
	port, _ := strconv.ParseUint(cmp.Or(u.Port(), defaultPort), 10, 16)
	return target{host, uint16(port)}
}

func (t target) String() string { return policy.FormatTarget(t.host, t.port) }

func (t target) hasDefaultHTTPPort() bool { return t.port == 80 || t.port == 443 }

// shortString is like String, but omits ports 80 and 443.
func (t target) shortString() string {
	if t.hasDefaultHTTPPort() {
		return t.host
	}
	return t.String()
}
