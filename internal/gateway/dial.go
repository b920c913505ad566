package gateway

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"sync"
	"time"

	"github.com/cordon/cordon/policy"
)

const (
	dialTimeout = 30 * time.Second
	// fallbackDelay is how long one address is dialed alone before the next is dialed in parallel.
	fallbackDelay = 250 * time.Millisecond
	// proxiedLookupTimeout is short because, behind a proxy, DNS queries for external names often go unanswered.
	proxiedLookupTimeout = 2 * time.Second
	dnsCacheTTL          = 30 * time.Second
	maxDNSCacheEntries   = 1024
)

// upstreamDialer connects to servers from the host's network, directly or through the host's proxy.
type upstreamDialer struct {
	policy    *policy.Policy
	lookupIP  func(ctx context.Context, network, host string) ([]netip.Addr, error)
	proxyFunc func(*url.URL) (*url.URL, error)
	tlsConfig func() *tls.Config

	mu       sync.Mutex
	dnsCache map[target]dnsCacheEntry
}

// dnsCacheEntry holds the addresses of a target that the policy allows.
type dnsCacheEntry struct {
	addresses []netip.Addr
	expires   time.Time
}

// deniedAddressError reports that an allowed name resolves to an address that the policy denies.
type deniedAddressError struct{ decision policy.Decision }

func (e *deniedAddressError) Error() string { return e.decision.Reason }

func (g *Gateway) newUpstreamDialer() *upstreamDialer {
	return &upstreamDialer{
		policy:    g.policy,
		lookupIP:  net.DefaultResolver.LookupNetIP,
		proxyFunc: readProxyConfig(g.environ).ProxyFunc(),
		dnsCache:  map[target]dnsCacheEntry{},
		tlsConfig: sync.OnceValue(func() *tls.Config {
			setup, _ := g.setup() // no sandbox starts if setup failed
			return &tls.Config{RootCAs: setup.hostCAs.LoadPool(), ClientSessionCache: tls.NewLRUClientSessionCache(0)}
		}),
	}
}

// resolveAllowed returns the addresses of dest that the policy allows. dial connects to
// these, so a second DNS answer cannot redirect it. The result is empty, without
// an error, for a name that only the proxy can resolve.
func (d *upstreamDialer) resolveAllowed(ctx context.Context, dest target) ([]netip.Addr, error) {
	d.mu.Lock()
	cached := d.dnsCache[dest]
	d.mu.Unlock()
	if time.Now().Before(cached.expires) {
		return cached.addresses, nil
	}
	resolved, err := d.resolve(ctx, dest)
	if err != nil {
		return nil, err
	}
	allowed, err := d.filterAddresses(dest, resolved)
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.dnsCache) >= maxDNSCacheEntries {
		clear(d.dnsCache)
	}
	d.dnsCache[dest] = dnsCacheEntry{allowed, time.Now().Add(dnsCacheTTL)}
	return allowed, nil
}

func (d *upstreamDialer) resolve(ctx context.Context, dest target) ([]netip.Addr, error) {
	if dest.host == policy.Localhost {
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}, nil
	}
	if !d.isProxied(dest) {
		return d.lookupIP(ctx, "ip", dest.host)
	}
	ctx, cancel := context.WithTimeout(ctx, proxiedLookupTimeout)
	defer cancel()
	addresses, _ := d.lookupIP(ctx, "ip", dest.host) // the proxy may still resolve it
	return addresses, nil
}

// filterAddresses returns the addresses that the policy allows for dest, or a
// *deniedAddressError if it allows none. A proxy chooses the address itself, so for
// a proxied dest the policy must allow all of them.
func (d *upstreamDialer) filterAddresses(dest target, addresses []netip.Addr) ([]netip.Addr, error) {
	localAddresses, err := listLocalAddresses()
	if err != nil {
		return nil, err
	}
	decide := d.policy.DecideAddress
	if d.policy.DecideConnection(dest.host, dest.port).Verdict == policy.Deny {
		decide = d.policy.DecideRedirect // a denied name gets here only as the target of a mirror's redirect
	}
	var allowed []netip.Addr
	var firstDenial error
	for _, address := range addresses {
		address = address.Unmap()
		decision := decide(dest.host, dest.port, address, localAddresses)
		if decision.Verdict != policy.Deny {
			allowed = append(allowed, address)
		} else if firstDenial == nil {
			firstDenial = &deniedAddressError{decision}
		}
	}
	if firstDenial != nil && (len(allowed) == 0 || d.isProxied(dest)) {
		return nil, firstDenial
	}
	return allowed, nil
}

// listLocalAddresses returns the addresses of the host's network interfaces.
func listLocalAddresses() ([]netip.Addr, error) {
	networks, err := net.InterfaceAddrs()
	if err != nil {
		return nil, fmt.Errorf("list the host's addresses: %w", err)
	}
	var addresses []netip.Addr
	for _, network := range networks {
		if prefix, err := netip.ParsePrefix(network.String()); err == nil {
			addresses = append(addresses, prefix.Addr())
		}
	}
	return addresses, nil
}

// dial connects to dest, whose name the policy has allowed. Corporate proxies often refuse
// everything but HTTPS, so other protocols fall back to a direct connection, as on the host.
func (d *upstreamDialer) dial(ctx context.Context, dest target, isTLS bool) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	addresses, err := d.resolveAllowed(ctx, dest)
	if err != nil {
		return nil, err
	}
	mustUseProxy := isTLS || len(addresses) == 0
	if proxyURL := d.findProxy("https", dest); proxyURL != nil && (mustUseProxy || dest.port != 80) {
		conn, err := d.dialThroughProxy(ctx, proxyURL, dest)
		if err == nil || mustUseProxy {
			return conn, err
		}
	}
	return dialParallel(ctx, addresses, dest.port)
}

// dialParallel returns the first connection that succeeds to port at one of addresses
// (Happy Eyeballs), so that a dead address or unroutable IPv6 costs only fallbackDelay.
// The caller must cancel ctx afterwards, which closes the other connections.
func dialParallel(ctx context.Context, addresses []netip.Addr, port uint16) (net.Conn, error) {
	dial := func(address netip.Addr) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", netip.AddrPortFrom(address, port).String())
	}
	switch len(addresses) {
	case 0:
		return nil, errors.New("the host name resolves to no address")
	case 1:
		return dial(addresses[0])
	}
	type dialResult struct {
		conn net.Conn
		err  error
	}
	results := make(chan dialResult)
	sendResult := func(address netip.Addr) {
		conn, err := dial(address)
		select {
		case results <- dialResult{conn, err}:
		case <-ctx.Done(): // another address won
			if err == nil {
				_ = conn.Close()
			}
		}
	}
	var firstErr error
	for pending := 0; pending > 0 || len(addresses) > 0; {
		if len(addresses) > 0 {
			go sendResult(addresses[0])
			addresses = addresses[1:]
			pending++
		}
		select {
		case result := <-results:
			if result.err == nil {
				return result.conn, nil
			}
			firstErr = cmp.Or(firstErr, result.err)
			pending--
		case <-time.After(fallbackDelay):
		case <-ctx.Done():
			return nil, fmt.Errorf("dial port %d: %w", port, ctx.Err())
		}
	}
	return nil, firstErr
}
