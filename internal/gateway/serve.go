package gateway

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/gateway/inspect"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

// serverFirstTimeout is how long isServerFirst waits for a server's banner.
const serverFirstTimeout = 2 * time.Second

// Serve handles one connection from a sandbox until it ends, and closes conn. host is
// the name that the workload resolved, an IP address, or "localhost" for a host port.
func (g *Gateway) Serve(conn net.Conn, host string, port uint16) {
	defer conn.Close()
	if !g.connections.TryAcquire(1) {
		_ = g.deny(api.KindNetwork, target{host, port}.String(), newLimitDecision(MaxConnections, "connections"))
		resetOnClose(conn)
		return
	}
	defer g.connections.Release(1)
	stop := context.AfterFunc(g.ctx, func() { _ = conn.Close() })
	defer stop()

	normalized, err := policy.NormalizeHost(host)
	if err != nil {
		downstream := &downstreamConn{Conn: conn, dest: target{textutil.EscapeLine(host), port}}
		denied := g.deny(api.KindNetwork, downstream.dest.String(), policy.Decision{Reason: "it is not a valid host name"})
		g.sendLocalReply(downstream, denied)
		return
	}
	downstream := &downstreamConn{Conn: conn, dest: target{normalized, port}}
	if err := g.routeConn(downstream); err != nil {
		g.sendLocalReply(downstream, err)
	}
}

// routeConn evaluates the policy, resolves the destination and checks its addresses.
// Only then does it intercept or tunnel downstream, so that a denied connection sends nothing.
func (g *Gateway) routeConn(downstream *downstreamConn) error {
	dest := downstream.dest
	decision := g.decideConn(dest)
	if decision.Verdict != policy.Allow {
		return g.deny(api.KindNetwork, dest.String(), decision)
	}
	_, err := g.dialer().resolveAllowed(g.ctx, dest)
	if denied, ok := errors.AsType[*deniedAddressError](err); ok {
		return g.deny(api.KindNetwork, dest.String(), denied.decision)
	}
	g.allow(api.KindNetwork, dest.String(), decision)
	if err != nil {
		return err
	}

	needsInterception := decision.Inspect || g.presets.hasCredential(dest)
	if needsInterception && (decision.HTTPOnly || g.mayBeHTTP(downstream)) {
		return g.intercept(downstream)
	}
	// The route depends on the protocol only if the host has a proxy.
	protocol := inspect.Other
	if g.dialer().isProxied(dest) {
		protocol = downstream.detectProtocol(detectionTimeout(dest))
	}
	if protocol == inspect.HTTP1 && g.dialer().findProxy("http", dest) != nil {
		return g.intercept(downstream)
	}
	return g.tunnel(downstream, protocol)
}

// mayBeHTTP distinguishes HTTP from other protocols, such as SSH, that a host with a
// secret serves on other ports. A client that has sent nothing is either slow or
// waiting for the server's banner.
func (g *Gateway) mayBeHTTP(downstream *downstreamConn) bool {
	dest := downstream.dest
	if dest.hasDefaultHTTPPort() || len(g.policy.GetSecretsFor(dest.host, dest.port, false)) > 0 {
		return true
	}
	downstream.peek(detectionTimeout(dest))
	if len(downstream.peeked) == 0 && g.isServerFirst(dest) {
		return false
	}
	return downstream.detectProtocol(headerTimeout) != inspect.Other
}

// isServerFirst reports whether the server at dest sends data before it has received any.
func (g *Gateway) isServerFirst(dest target) bool {
	upstream, err := g.dialer().dial(g.ctx, dest, false)
	if err != nil {
		return false
	}
	defer upstream.Close()
	_ = upstream.SetReadDeadline(time.Now().Add(serverFirstTimeout))
	n, _ := upstream.Read(make([]byte, 1))
	return n > 0
}

// decideConn returns the decision on a connection to dest. Its verdict is never policy.Ask.
func (g *Gateway) decideConn(dest target) policy.Decision {
	decision := g.policy.DecideConnection(dest.host, dest.port)
	switch {
	case decision.Verdict == policy.Ask:
		return g.requestApproval(dest, decision)
	case decision.Unlisted && g.redirects.containsTarget(dest):
		return newRedirectDecision()
	}
	return decision
}

// matchesAuthority reports whether authority, from a TLS SNI or a Host header, is
// acceptable on a connection to dest. One address often serves many virtual hosts,
// so allowing the connection alone would allow them all.
func (g *Gateway) matchesAuthority(dest target, authority string) bool {
	if host, _, err := net.SplitHostPort(authority); err == nil {
		authority = host
	}
	name, err := policy.NormalizeHost(strings.Trim(authority, "[]"))
	if err != nil {
		return false
	}
	if name == dest.host {
		return true
	}
	if dest.host == policy.Localhost {
		address, _ := netip.ParseAddr(name)
		return address.IsLoopback()
	}
	if _, err := netip.ParseAddr(dest.host); err != nil {
		return false
	}
	// A client that dialed an IP address may name any host that it could have tunneled to.
	decision := g.policy.DecideConnection(name, dest.port)
	return decision.Verdict == policy.Allow && !decision.Inspect
}

// denyAuthority records and returns the denial of an authority that matchesAuthority rejected.
func (g *Gateway) denyAuthority(dest target, authority string) error {
	shortened := textutil.Truncate(authority, maxTargetLength)
	return g.deny(api.KindNetwork, dest.String(), policy.Decision{
		Reason: fmt.Sprintf("the client connected to %s but asked for %q", dest.host, shortened),
		Fix:    "Connect to that host by its own name.",
	})
}

// newLimitDecision explains a denial for exceeding limit. resource is a plural noun.
func newLimitDecision(limit int, resource string) policy.Decision {
	return policy.Decision{
		Reason: fmt.Sprintf("a run may have %d %s open at once", limit, resource),
		Fix:    "Use fewer " + resource + " at a time.",
	}
}
