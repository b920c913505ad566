package gateway

import (
	"context"
	"errors"

	"github.com/cordon/cordon/internal/gateway/inspect"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

// syntheticRequest replaces a rejected request, which inspect.Relay has consumed,
// so that the HTTP server has a request to reply to.
const syntheticRequest = "GET / HTTP/1.1\r\nHost: " + policy.Localhost + "\r\n\r\n"

// tunnel proxies downstream to its destination without changing a byte. It returns
// only dial errors, and replies to a rejected request itself.
func (g *Gateway) tunnel(downstream *downstreamConn, protocol inspect.Protocol) error {
	dest := downstream.dest
	upstream, err := g.dialer().dial(g.ctx, dest, protocol == inspect.TLS)
	if err != nil {
		return err
	}
	stop := context.AfterFunc(g.ctx, func() { _ = upstream.Close() })
	defer stop()

	if dest.host == policy.Localhost { // the user has granted the port, whichever virtual hosts it serves
		_ = g.proxyConn(downstream.Conn, upstream, copyUninspected(downstream.spliceSource()))
		return nil
	}
	isAllowed := func(authority string) bool { return g.matchesAuthority(dest, authority) }
	err = g.proxyConn(downstream.Conn, upstream, func(w spliceWriter) error {
		return inspect.Relay(w, downstream.spliceSource(), isAllowed)
	})
	if rejected, ok := errors.AsType[*inspect.RejectedError](err); ok {
		g.replyToRejection(downstream, rejected)
	}
	return nil
}

// replyToRejection records why inspect.Relay stopped a tunnel, and tells the client if its protocol allows that.
func (g *Gateway) replyToRejection(downstream *downstreamConn, rejected *inspect.RejectedError) {
	var denied error
	if rejected.Authority != "" {
		denied = g.denyAuthority(downstream.dest, rejected.Authority)
	} else {
		denied = g.deny(api.KindNetwork, downstream.dest.String(), policy.Decision{
			Reason: "the request is malformed, oversized or ambiguous, so its host cannot be checked",
		})
	}
	switch {
	case rejected.ClientHello != nil:
		downstream.peeked = rejected.ClientHello
		g.sendLocalReply(downstream, denied)
	case rejected.Protocol == inspect.HTTP1:
		downstream.peeked = []byte(syntheticRequest)
		g.sendLocalReply(downstream, denied)
	default:
		resetOnClose(downstream.Conn)
	}
}
