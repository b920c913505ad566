package gateway

import (
	"cmp"
	"context"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/gateway/secret"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

// halfCloseGracePeriod is how long an HTTP/1 request continues after its client has
// half-closed the connection, since that client may still be reading.
const halfCloseGracePeriod = 5 * time.Second

// methodOverrideHeaders replace the request's method on many servers.
var methodOverrideHeaders = []string{"X-Http-Method-Override", "X-Http-Method", "X-Method-Override"}

// proxyRequest is the state of one request on an intercepted connection.
type proxyRequest struct {
	*Gateway
	dest     target
	request  *http.Request
	decision policy.Decision
	// boundSecrets holds the secrets that the policy binds to the destination.
	boundSecrets []*secret.Secret
}

// handleRequest is the http.Handler of httpProxy.
func (g *Gateway) handleRequest(w http.ResponseWriter, r *http.Request) {
	conn := connFromContext(r.Context())
	if conn.replyErr != nil {
		w.Header().Set("Connection", "close")
		g.writeError(w, conn.dest, conn.replyErr)
		return
	}
	x := &proxyRequest{Gateway: g, dest: conn.dest, request: r, boundSecrets: g.listBoundSecrets(conn.dest)}
	if !g.requests.TryAcquire(1) {
		g.writeError(w, conn.dest, g.deny(api.KindRequest, x.String(), newLimitDecision(MaxRequests, "requests")))
		return
	}
	defer g.requests.Release(1)
	if err := x.authorize(); err != nil {
		g.writeError(w, conn.dest, err)
		return
	}
	x.forward(w)
}

// String describes the request for the audit log. It omits the query, which may hold a signature or a token.
func (x *proxyRequest) String() string {
	return x.request.Method + " " + x.dest.shortString() + x.request.URL.EscapedPath()
}

// authorize sets x.decision and records it. It returns a *deniedError unless the request is allowed.
func (x *proxyRequest) authorize() error {
	if x.request.Host != "" && !x.matchesAuthority(x.dest, x.request.Host) {
		return x.denyAuthority(x.dest, x.request.Host)
	}
	x.decision = x.decideRequest()
	if x.decision.Verdict != policy.Allow {
		return x.deny(api.KindRequest, x.String(), x.decision)
	}
	if location := x.findForeignCredential(); location != "" {
		return x.deny(api.KindRequest, x.String(), policy.Decision{
			Reason: "this host has a secret, and the request has another credential in " + location,
			Fix:    "Send $" + x.boundSecrets[0].Name + ", or declare the other credential with --secret too.",
		})
	}
	x.allow(api.KindRequest, x.String(), x.decision)
	return nil
}

func (x *proxyRequest) decideRequest() policy.Decision {
	r := x.request
	if r.Method == http.MethodConnect || r.URL.Opaque != "" {
		return policy.Decision{Verdict: policy.Deny, Reason: "a tunnel would hide its requests from the policy"}
	}
	decision := x.decideMethod(r.Method)
	for _, header := range methodOverrideHeaders {
		for _, method := range r.Header[header] {
			override := x.decideMethod(strings.ToUpper(method))
			if override.Verdict != policy.Allow {
				return override
			}
		}
	}
	if decision.Verdict == policy.Allow && decision.Preset != "" && r.ContentLength != 0 {
		decision.Verdict = policy.Deny
		decision.Reason = "a preset allows downloads only, and this request has a body"
		decision.Fix = "--allow " + x.dest.shortString()
	}
	return decision
}

// decideMethod returns the decision that the request would get with method.
func (x *proxyRequest) decideMethod(method string) policy.Decision {
	r := x.request
	decision := x.policy.DecideRequest(x.dest.host, x.dest.port, method, cmp.Or(r.URL.EscapedPath(), "/"))
	switch {
	case decision.Verdict == policy.Ask:
		return x.requestApproval(x.dest, decision)
	case decision.Unlisted && isDownload(method) && r.ContentLength == 0 && x.redirects.containsURL(x.dest, r.URL):
		return newRedirectDecision()
	}
	return decision
}

func isDownload(method string) bool { return method == http.MethodGet || method == http.MethodHead }

// forward sends the request upstream, and streams the response to w.
func (x *proxyRequest) forward(w http.ResponseWriter) {
	r := x.request
	if r.ProtoMajor == 1 {
		// net/http cancels r's context on a half-close. Delay that by halfCloseGracePeriod.
		ctx, cancel := context.WithCancel(context.WithValue(x.ctx, connKey{}, connFromContext(r.Context())))
		defer cancel()
		stop := context.AfterFunc(r.Context(), func() { time.AfterFunc(halfCloseGracePeriod, cancel) })
		defer stop()
		r = r.WithContext(ctx)
		_ = http.NewResponseController(w).EnableFullDuplex()
		defer r.Body.Close()
	}
	w.Header()["Content-Type"] = nil // disables net/http's content sniffing
	proxy := &httputil.ReverseProxy{
		Rewrite:        x.rewriteRequest,
		Transport:      x,
		ModifyResponse: x.filterResponse,
		FlushInterval:  -1,
		BufferPool:     &x.buffers,
		ErrorLog:       x.httpProxy().discardLog,
		ErrorHandler:   func(w http.ResponseWriter, _ *http.Request, err error) { x.writeError(w, x.dest, err) },
	}
	proxy.ServeHTTP(finalResponseWriter{w}, r)
}

func (x *proxyRequest) rewriteRequest(r *httputil.ProxyRequest) {
	out := r.Out
	out.URL.Scheme = "http"
	if r.In.TLS != nil {
		out.URL.Scheme = "https"
	}
	out.URL.User = nil
	out.URL.RawQuery = r.In.URL.RawQuery
	out.URL.Host = x.dest.String()
	if x.dest.host == policy.Localhost && strings.HasPrefix(out.Host, "127.0.0.1:") {
		out.URL.Host = target{"127.0.0.1", x.dest.port}.String() // the name in the server's certificate
	}
	// After an upgrade to any other protocol, requests would pass uninspected.
	if !strings.EqualFold(out.Header.Get("Upgrade"), "websocket") {
		out.Header.Del("Upgrade")
		out.Header.Del("Connection")
	}
	if x.needsRedaction() {
		restrictEncodings(out.Header)
	}
}

// sendUpstream sends out by the route that a program on the host would use.
func (x *proxyRequest) sendUpstream(out *http.Request) (*http.Response, error) {
	transports := x.httpProxy().transports()
	switch {
	case x.request.TLS != nil:
		return transports.https.RoundTrip(out)
	case x.request.ProtoMajor == 2:
		return transports.h2c.RoundTrip(out)
	case x.findPlaintextProxy() == nil:
		return transports.http1.RoundTrip(out)
	}
	// The proxy connects to the host and port in the Host header, so it must name the checked target.
	out.Host = strings.TrimSuffix(x.dest.String(), ":80")
	return transports.proxiedHTTP1.RoundTrip(out)
}

// findPlaintextProxy returns the host's HTTP proxy for this request, or nil if there is none or the request uses TLS.
func (x *proxyRequest) findPlaintextProxy() *url.URL {
	if x.request.TLS != nil {
		return nil
	}
	return x.dialer().findProxy("http", x.dest)
}

// finalResponseWriter drops 1xx responses, whose headers would bypass filterResponse.
type finalResponseWriter struct{ http.ResponseWriter }

func (w finalResponseWriter) WriteHeader(status int) {
	if status >= http.StatusOK {
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w finalResponseWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
