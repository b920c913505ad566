package inspect

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"strings"
)

const (
	tlsHandshakeRecord  = 0x16
	tlsMajorVersion     = 3
	maxClientHelloBytes = 128 << 10
)

// The messages that can precede a PostgreSQL client's TLS handshake.
const (
	postgresSSLRequest    = "\x00\x00\x00\x08\x04\xd2\x16\x2f"
	postgresGSSENCRequest = "\x00\x00\x00\x08\x04\xd2\x16\x30"
)

// relayPostgresNegotiation forwards one of these messages, or else the rest of the stream.
// It forwards each part as it arrives, so that another protocol with the same prefix is not delayed.
func (r *relay) relayPostgresNegotiation() error {
	var message string
	for len(message) < len(postgresSSLRequest) {
		buffered, err := r.peekAvailable()
		if err != nil {
			return err
		}
		n := min(len(buffered), len(postgresSSLRequest)-len(message))
		message += string(buffered[:n])
		if !strings.HasPrefix(postgresSSLRequest, message) && !strings.HasPrefix(postgresGSSENCRequest, message) {
			return r.forwardRest()
		}
		if err := r.forward(int64(n)); err != nil {
			return err
		}
	}
	return nil
}

// isAtTLSHandshake reports whether buffered, the next bytes of the stream, start a TLS handshake record.
func (r *relay) isAtTLSHandshake(buffered []byte) bool {
	if buffered[0] != tlsHandshakeRecord {
		return false
	}
	header, err := r.reader.Peek(2)
	return err == nil && header[1] == tlsMajorVersion
}

// relayTLS checks the SNI of a ClientHello, and then forwards the whole connection. It allows
// a missing SNI, which selects no virtual host, because many database clients send none.
func (r *relay) relayTLS() error {
	var consumed bytes.Buffer
	var hello *tls.ClientHelloInfo
	conn := readOnlyConn{reader: io.TeeReader(io.LimitReader(r.reader, maxClientHelloBytes), &consumed)}
	_ = tls.Server(conn, &tls.Config{
		GetConfigForClient: func(info *tls.ClientHelloInfo) (*tls.Config, error) {
			hello = info
			return nil, io.EOF // aborts the handshake
		},
	}).Handshake()
	if hello == nil {
		return newMalformedError(TLS)
	}
	if hello.ServerName != "" && !r.isAllowed(hello.ServerName) {
		return &RejectedError{Protocol: TLS, Authority: hello.ServerName, ClientHello: consumed.Bytes()}
	}
	if err := r.write(consumed.Bytes()); err != nil {
		return err
	}
	return r.forwardRest()
}

// readOnlyConn lets crypto/tls parse a ClientHello without responding to it.
type readOnlyConn struct {
	net.Conn
	reader io.Reader
}

func (c readOnlyConn) Read(p []byte) (int, error) { return c.reader.Read(p) }
func (readOnlyConn) Write([]byte) (int, error)    { return 0, io.ErrClosedPipe }
