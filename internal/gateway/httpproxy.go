package gateway

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/gateway/inspect"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

const (
	// headerTimeout limits a client's TLS handshake, and each request's header.
	headerTimeout = time.Minute
	// http2WindowSize limits the upload bytes that one HTTP/2 connection may have in memory.
	http2WindowSize = 256 << 10
)

// httpProxy is the TLS-terminating HTTP server for intercepted connections and
// local replies. It is also that server's net.Listener.
type httpProxy struct {
	conns      chan net.Conn
	done       <-chan struct{}
	transports func() upstreamTransports
	discardLog *log.Logger
}

func (p *httpProxy) Accept() (net.Conn, error) {
	select {
	case conn := <-p.conns:
		return conn, nil
	case <-p.done:
		return nil, net.ErrClosed
	}
}

func (*httpProxy) Close() error   { return nil }
func (*httpProxy) Addr() net.Addr { return &net.TCPAddr{} }

// interceptedConn is a downstream connection that httpProxy serves.
type interceptedConn struct {
	*downstreamConn
	// replyErr, if set, is the response to every request, and nothing is sent upstream.
	replyErr error
	onClose  context.CancelFunc
}

func (c *interceptedConn) Close() error {
	defer c.onClose()
	return c.downstreamConn.Close()
}

// CloseWrite lets net/http half-close the connection, so that a reset does not discard its last response.
func (c *interceptedConn) CloseWrite() error {
	closeWrite(c.Conn)
	return nil
}

// connKey is the context key of a request's *interceptedConn.
type connKey struct{}

func connFromContext(ctx context.Context) *interceptedConn {
	return ctx.Value(connKey{}).(*interceptedConn)
}

func (g *Gateway) startHTTPProxy() *httpProxy {
	p := &httpProxy{
		conns:      make(chan net.Conn),
		done:       g.ctx.Done(),
		transports: sync.OnceValue(g.newUpstreamTransports),
		discardLog: log.New(io.Discard, "", 0),
	}
	server := &http.Server{
		Handler:                      http.HandlerFunc(g.handleRequest),
		ErrorLog:                     p.discardLog,
		DisableGeneralOptionsHandler: true,
		ReadHeaderTimeout:            headerTimeout,
		MaxHeaderBytes:               inspect.MaxHeaderBytes,
		Protocols:                    new(http.Protocols),
		HTTP2: &http.HTTP2Config{
			MaxReceiveBufferPerConnection: http2WindowSize,
			MaxReceiveBufferPerStream:     http2WindowSize,
			MaxReadFrameSize:              inspect.MaxHeaderBytes,
		},
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			if tlsConn, ok := conn.(*tls.Conn); ok {
				conn = tlsConn.NetConn()
			}
			return context.WithValue(ctx, connKey{}, conn)
		},
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = server.Serve(p) }()
	return p
}

// intercept serves downstream request by request. It returns a denial if the client does not use HTTP or HTTPS.
func (g *Gateway) intercept(downstream *downstreamConn) error {
	protocol := downstream.detectProtocol(headerTimeout)
	if len(downstream.peeked) == 0 {
		return nil
	}
	if protocol == inspect.Other && !inspect.MayStartRequest(downstream.peeked) {
		return g.deny(api.KindNetwork, downstream.dest.String(), policy.Decision{
			Reason: "a host with a secret, a preset or a method or path rule is reached by HTTP or HTTPS only",
		})
	}
	g.serveHTTPConn(&interceptedConn{downstreamConn: downstream}, protocol == inspect.TLS)
	return nil
}

// sendLocalReply responds to an HTTP or HTTPS client with cause, and resets the connection of any other client.
func (g *Gateway) sendLocalReply(downstream *downstreamConn, cause error) {
	protocol := downstream.detectProtocol(detectionTimeout(downstream.dest))
	if protocol == inspect.Other {
		resetOnClose(downstream.Conn)
		return
	}
	g.serveHTTPConn(&interceptedConn{downstreamConn: downstream, replyErr: cause}, protocol == inspect.TLS)
}

// serveHTTPConn passes intercepted to the HTTP server, and returns once it or the gateway is closed.
func (g *Gateway) serveHTTPConn(intercepted *interceptedConn, isTLS bool) {
	ctx, cancel := context.WithCancel(g.ctx)
	defer cancel()
	intercepted.onClose = cancel
	var conn net.Conn = intercepted
	if isTLS {
		protocols := []string{"h2", "http/1.1"}
		if intercepted.replyErr != nil { // Java drops an HTTP/2 response that also closes its connection
			slices.Reverse(protocols)
		}
		conn = tls.Server(intercepted, &tls.Config{
			NextProtos:             protocols,
			SessionTicketsDisabled: true,
			GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
				return g.issueCertificate(intercepted, hello.ServerName)
			},
		})
	}
	select {
	case g.httpProxy().conns <- conn:
	case <-ctx.Done():
	}
	<-ctx.Done()
}

// issueCertificate returns a certificate for serverName, which is the client's SNI and may be empty.
// If serverName is denied, it sets conn.replyErr and still succeeds, so that the client can read the denial.
func (g *Gateway) issueCertificate(conn *interceptedConn, serverName string) (*tls.Certificate, error) {
	if serverName != "" && conn.replyErr == nil && !g.matchesAuthority(conn.dest, serverName) {
		conn.replyErr = g.denyAuthority(conn.dest, serverName)
	}
	setup, err := g.setup()
	if err != nil {
		return nil, err
	}
	host, err := policy.NormalizeHost(cmp.Or(serverName, conn.dest.host))
	if err != nil {
		return nil, fmt.Errorf("parse TLS server name: %w", err)
	}
	return setup.authority.IssueCertificate(host)
}

// writeError responds with cause: status 403 for a denial, and 502 for any other failure to reach dest.
func (g *Gateway) writeError(w http.ResponseWriter, dest target, cause error) {
	status, message := http.StatusForbidden, cause.Error()
	if _, isDenial := errors.AsType[*deniedError](cause); !isDenial {
		status = http.StatusBadGateway
		message = fmt.Sprintf("Cordon allowed %s but could not reach it: %v", dest, cause)
	}
	if _, isUntrusted := errors.AsType[*tls.CertificateVerificationError](cause); isUntrusted {
		message += "\nIf you trust its CA, name that file in SSL_CERT_FILE on the host."
	}
	http.Error(w, g.secrets.Redactor().RedactString(message), status)
}
