package gateway

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"time"
)

// upstreamTransports holds one connection pool for each route to an upstream server.
type upstreamTransports struct{ https, http1, h2c, proxiedHTTP1 *http.Transport }

func (g *Gateway) newUpstreamTransports() upstreamTransports {
	https := g.newTransport(true)
	https.TLSClientConfig = g.dialer().tlsConfig().Clone()

	h2c := g.newTransport(false)
	h2c.Protocols = new(http.Protocols)
	h2c.Protocols.SetUnencryptedHTTP2(true)

	proxied := g.newTransport(false)
	proxied.TLSClientConfig = g.dialer().tlsConfig().Clone() // for an https:// proxy
	proxied.DialContext = (&net.Dialer{Timeout: dialTimeout}).DialContext
	proxied.Proxy = func(r *http.Request) (*url.URL, error) {
		return g.dialer().findProxy("http", connFromContext(r.Context()).dest), nil
	}
	return upstreamTransports{https: https, http1: g.newTransport(false), h2c: h2c, proxiedHTTP1: proxied}
}

// newTransport returns a transport that dials the destination of each request's downstream connection.
func (g *Gateway) newTransport(isTLS bool) *http.Transport {
	transport := &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return g.dialer().dial(ctx, connFromContext(ctx).dest, isTLS)
		},
		ForceAttemptHTTP2:      isTLS,
		DisableCompression:     true,
		MaxResponseHeaderBytes: 1 << 20,
		MaxIdleConns:           128,
		MaxIdleConnsPerHost:    64,
		IdleConnTimeout:        90 * time.Second,
		TLSHandshakeTimeout:    dialTimeout,
		ExpectContinueTimeout:  time.Second,
		HTTP2:                  &http.HTTP2Config{MaxReceiveBufferPerStream: 1 << 20},
	}
	context.AfterFunc(g.ctx, transport.CloseIdleConnections)
	return transport
}
