// Package inspect relays a client's bytes unchanged, and stops before any that would
// select a virtual host that is not allowed: in a TLS ClientHello, or in any plaintext
// HTTP/1 or HTTP/2 request. Other protocols pass without delay.
package inspect

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

// Protocol is the application protocol of a connection.
type Protocol int

// The protocols that name a virtual host, and Other for the rest.
const (
	Other Protocol = iota
	TLS
	HTTP1
	HTTP2
)

// RejectedError reports that Relay stopped before a request or a handshake.
type RejectedError struct {
	Protocol Protocol
	// Authority is the host, with its port if it had one, that was not allowed. It is
	// empty if the input was malformed, oversized or ambiguous, so that a server
	// might find another authority in it than Relay does.
	Authority string
	// ClientHello holds the consumed bytes of a valid TLS handshake, so that the caller can complete it.
	ClientHello []byte
}

func (e *RejectedError) Error() string {
	if e.Authority == "" {
		return "rejected a malformed, oversized or ambiguous request"
	}
	return fmt.Sprintf("rejected a request for %q", e.Authority)
}

func newMalformedError(protocol Protocol) error { return &RejectedError{Protocol: protocol} }

// Relay copies from downstream to upstream until EOF. It calls isAllowed with each authority
// (host or host:port) that the client sends, and returns a *RejectedError if that
// returns false or the input cannot be checked. Other errors are those of the reader and the writer.
func Relay(upstream io.Writer, downstream io.Reader, isAllowed func(authority string) bool) error {
	r := &relay{upstream: upstream, downstream: downstream, reader: bufio.NewReader(downstream), isAllowed: isAllowed}
	if err := r.run(); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

type relay struct {
	upstream   io.Writer
	downstream io.Reader
	// reader buffers downstream.
	reader    *bufio.Reader
	isAllowed func(authority string) bool
}

func (r *relay) run() error {
	// A protocol other than HTTP/1 may start only at the beginning or after an upgrade request.
	canSwitchProtocol := true
	for {
		buffered, err := r.peekAvailable()
		if err != nil {
			return err
		}
		switch {
		case canSwitchProtocol && buffered[0] == postgresSSLRequest[0]:
			err = r.relayPostgresNegotiation()
		case canSwitchProtocol && r.isAtTLSHandshake(buffered):
			return r.relayTLS()
		default:
			canSwitchProtocol, err = r.relayRequest(canSwitchProtocol)
		}
		if err != nil {
			return err
		}
	}
}

// peekAvailable blocks for one byte, and returns all buffered bytes without consuming them.
func (r *relay) peekAvailable() ([]byte, error) {
	if _, err := r.reader.Peek(1); err != nil {
		return nil, err
	}
	return r.reader.Peek(r.reader.Buffered())
}

// forward copies n bytes upstream. Bytes that are not yet buffered bypass r.reader, so that they can be spliced.
func (r *relay) forward(n int64) error {
	buffered, _ := r.reader.Peek(int(min(n, int64(r.reader.Buffered()))))
	if len(buffered) > 0 {
		if err := r.write(buffered); err != nil {
			return err
		}
		_, _ = r.reader.Discard(len(buffered))
	}
	remaining := n - int64(len(buffered))
	if remaining == 0 {
		return nil
	}
	_, err := io.CopyN(r.upstream, r.downstream, remaining)
	return err
}

// forwardRest copies the rest of the stream without inspection. It returns io.EOF on success.
func (r *relay) forwardRest() error { return r.forward(1 << 62) }

func (r *relay) write(data []byte) error {
	if _, err := r.upstream.Write(data); err != nil {
		return fmt.Errorf("write upstream: %w", err)
	}
	return nil
}

// DetectProtocol classifies a connection by prefix, its first bytes.
func DetectProtocol(prefix []byte) Protocol {
	method, _, hasSpace := bytes.Cut(prefix, []byte(" "))
	line, _, isLineComplete := bytes.Cut(prefix, []byte("\n"))
	switch {
	case len(prefix) > 0 && prefix[0] == tlsHandshakeRecord:
		return TLS
	case bytes.HasPrefix(prefix, []byte(http2PrefaceLine)):
		return HTTP2
	case hasSpace && isToken(method) && (!isLineComplete || isRequestLine(line)):
		return HTTP1
	}
	return Other
}

// MayStartRequest reports whether prefix, which is too short for DetectProtocol, could be part of an HTTP method.
func MayStartRequest(prefix []byte) bool { return isToken(prefix) }
