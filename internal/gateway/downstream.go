package gateway

import (
	"io"
	"net"
	"time"

	"github.com/cordon/cordon/internal/gateway/inspect"
)

// downstreamConn is a connection from a sandbox.
type downstreamConn struct {
	net.Conn
	dest target
	// peeked holds bytes that were read from Conn, and that Read returns first.
	peeked []byte
}

func (c *downstreamConn) Read(p []byte) (int, error) {
	if len(c.peeked) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.peeked)
	c.peeked = c.peeked[n:]
	return n, nil
}

// spliceSource returns a reader of c. If nothing was peeked, that is the underlying socket, which can be spliced.
func (c *downstreamConn) spliceSource() io.Reader {
	if len(c.peeked) == 0 {
		return c.Conn
	}
	return c
}

// peek waits up to timeout for the client's first bytes, unless c.peeked already holds some.
func (c *downstreamConn) peek(timeout time.Duration) {
	if len(c.peeked) > 0 {
		return
	}
	buffer := make([]byte, 1024)
	_ = c.SetReadDeadline(time.Now().Add(timeout))
	n, _ := c.Conn.Read(buffer)
	_ = c.SetReadDeadline(time.Time{})
	c.peeked = buffer[:n]
}

// detectProtocol waits up to timeout for the client's first bytes, and classifies them without consuming them.
func (c *downstreamConn) detectProtocol(timeout time.Duration) inspect.Protocol {
	c.peek(timeout)
	return inspect.DetectProtocol(c.peeked)
}

// detectionTimeout returns how long to wait for the first bytes of a client of dest. It is short
// on ports other than HTTP's, where the client may be waiting for the server's banner.
func detectionTimeout(dest target) time.Duration {
	switch dest.port {
	case 80, 443, 8080, 8443:
		return 2 * time.Second
	}
	return 200 * time.Millisecond
}

// resetOnClose makes conn.Close send a TCP reset, so that the peer sees an error and not an empty response.
func resetOnClose(conn net.Conn) {
	if tcpConn, ok := conn.(*net.TCPConn); ok {
		_ = tcpConn.SetLinger(0)
	}
}

// closeWrite half-closes conn if its type supports that.
func closeWrite(conn net.Conn) {
	if halfCloser, ok := conn.(interface{ CloseWrite() error }); ok {
		_ = halfCloser.CloseWrite()
	}
}
