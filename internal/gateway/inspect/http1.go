package inspect

import (
	"bufio"
	"bytes"
	"errors"
	"net/url"
	"strconv"
	"strings"
)

// MaxHeaderBytes limits the combined size of a request line and its header fields.
const MaxHeaderBytes = 64 << 10

const whitespace = " \t\r\n\v\f"

// isToken reports whether word is a token (RFC 9110, section 5.6.2).
func isToken(word []byte) bool {
	return len(word) > 0 && !bytes.ContainsFunc(word, func(c rune) bool {
		return c <= ' ' || c > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, c)
	})
}

// isRequestLine reports whether any server, however lenient, might parse line as a request line.
func isRequestLine(line []byte) bool {
	fields := bytes.Fields(line)
	// A server that splits only at SP finds a target even where Fields sees whitespace, as in U+00A0.
	hasThreeParts := len(fields) >= 3 || bytes.Count(line, []byte(" ")) >= 2
	if hasThreeParts && bytes.Contains(bytes.ToUpper(line), []byte("HTTP/")) {
		return true
	}
	// HTTP/0.9 has no version, and can name a host only in an absolute URL.
	return len(fields) == 2 &&
		bytes.HasPrefix(bytes.ToLower(fields[1]), []byte("http")) && bytes.Contains(fields[1], []byte("://"))
}

// relayRequest relays one HTTP/1 request, and reports whether it asked for an upgrade. If the
// input is another protocol and canSwitchProtocol is true, it forwards the rest of the stream.
func (r *relay) relayRequest(canSwitchProtocol bool) (isUpgrade bool, err error) {
	line, sentCount, err := r.readRequestLine()
	switch {
	case err != nil:
		return false, err
	case line == nil && canSwitchProtocol:
		return false, r.forwardRest()
	case line == nil:
		return false, newMalformedError(HTTP1)
	case string(line) == http2PrefaceLine:
		return false, r.relayHTTP2(line[sentCount:])
	}
	raw, err := r.appendHeaderLines(line)
	if err != nil {
		return false, err
	}
	header, ok := parseRequestHeader(string(raw))
	if !ok {
		return false, newMalformedError(HTTP1)
	}
	for _, authority := range header.authorities {
		if !r.isAllowed(authority) {
			return false, &RejectedError{Protocol: HTTP1, Authority: authority}
		}
	}
	if err := r.write(raw[sentCount:]); err != nil {
		return false, err
	}
	if header.isChunked {
		return header.isUpgrade, r.relayChunkedBody()
	}
	return header.isUpgrade, r.forward(header.contentLength)
}

// readRequestLine consumes and returns a request line, or returns nil if the input is not one.
// It forwards an incomplete line as it arrives, so that a protocol without lines is not
// delayed; no server acts on a partial request. sentCount is how much of line it has forwarded.
func (r *relay) readRequestLine() (line []byte, sentCount int, err error) {
	for {
		buffered, err := r.peekAvailable()
		if err != nil {
			return nil, 0, err
		}
		if leading := len(buffered) - len(bytes.TrimLeft(buffered, whitespace)); leading > 0 && len(line) == 0 {
			if err := r.forward(int64(leading)); err != nil {
				return nil, 0, err
			}
			continue
		}
		newline := bytes.IndexByte(buffered, '\n')
		isComplete := newline >= 0
		if isComplete {
			buffered = buffered[:newline+1]
		}
		sentCount = len(line)
		line = append(line, buffered...)
		method := line
		if i := bytes.IndexAny(line, whitespace); i >= 0 {
			method = line[:i]
		}
		switch {
		case !isToken(method), len(method) > MaxHeaderBytes, isComplete && !isRequestLine(line):
			return nil, 0, nil
		case len(line) > MaxHeaderBytes && len(method) < len(line):
			return nil, 0, newMalformedError(HTTP1)
		case isComplete:
			_, err = r.reader.Discard(len(buffered))
			return line, sentCount, err
		}
		if err := r.forward(int64(len(buffered))); err != nil {
			return nil, 0, err
		}
	}
}

// appendLine consumes one line and appends it to raw.
func (r *relay) appendLine(raw []byte) ([]byte, error) {
	for {
		part, err := r.reader.ReadSlice('\n')
		raw = append(raw, part...)
		if len(raw) > MaxHeaderBytes {
			return nil, newMalformedError(HTTP1)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return raw, err
		}
	}
}

// appendHeaderLines consumes lines up to and including an empty one, and appends them to raw.
func (r *relay) appendHeaderLines(raw []byte) (_ []byte, err error) {
	for {
		start := len(raw)
		raw, err = r.appendLine(raw)
		if err != nil {
			return nil, err
		}
		if line := string(raw[start:]); line == "\r\n" || line == "\n" {
			return raw, nil
		}
	}
}

// requestHeader holds the parts of a request that determine its virtual host and its framing.
type requestHeader struct {
	authorities          []string
	contentLength        int64
	isChunked, isUpgrade bool
}

// parseRequestHeader parses raw, a request line and header fields that end in an empty line.
// ok is false for any input that servers are known to parse differently (request smuggling).
func parseRequestHeader(raw string) (header requestHeader, ok bool) {
	raw = strings.ReplaceAll(raw, "\r\n", "\n")
	lines := strings.Split(strings.TrimSuffix(raw, "\n\n"), "\n")
	parts := strings.Split(lines[0], " ")
	if strings.ContainsAny(raw, "\r\x00") || len(parts) != 3 {
		return header, false
	}
	method, target, version := parts[0], parts[1], parts[2]
	if version != "HTTP/1.1" && version != "HTTP/1.0" {
		return header, false
	}
	if method == "CONNECT" {
		header.authorities = append(header.authorities, target)
	} else if target != "*" && !strings.HasPrefix(target, "/") {
		absolute, err := url.Parse(target)
		if err != nil || absolute.Host == "" || absolute.User != nil {
			return header, false
		}
		header.authorities = append(header.authorities, absolute.Host)
	}

	framingCount := 0
	for _, line := range lines[1:] {
		name, value, found := strings.Cut(line, ":")
		if !found || !isToken([]byte(name)) {
			return header, false
		}
		value = strings.Trim(value, " \t")
		switch strings.ToLower(name) {
		case "host":
			header.authorities = append(header.authorities, value)
		case "upgrade":
			header.isUpgrade = true
		case "content-length":
			length, err := strconv.ParseUint(value, 10, 62)
			if err != nil {
				return header, false
			}
			header.contentLength = int64(length)
			framingCount++
		case "transfer-encoding":
			if !strings.EqualFold(value, "chunked") || version != "HTTP/1.1" {
				return header, false
			}
			header.isChunked = true
			framingCount++
		}
	}
	return header, framingCount <= 1
}

// relayChunkedBody relays a chunked body and its trailer.
func (r *relay) relayChunkedBody() error {
	for {
		line, err := r.appendLine(nil)
		if err != nil {
			return err
		}
		content, hasCRLF := strings.CutSuffix(string(line), "\r\n")
		digits, _, _ := strings.Cut(content, ";")
		size, err := strconv.ParseUint(digits, 16, 62)
		if err != nil || !hasCRLF || strings.ContainsAny(content, "\r\"") {
			return newMalformedError(HTTP1)
		}
		if size == 0 {
			return r.relayTrailer(line)
		}
		if err := r.write(line); err != nil {
			return err
		}
		if err := r.forward(int64(size)); err != nil {
			return err
		}
		terminator, err := r.reader.Peek(2)
		if err != nil {
			return err
		}
		if string(terminator) != "\r\n" {
			return newMalformedError(HTTP1)
		}
		if err := r.forward(2); err != nil {
			return err
		}
	}
}

// relayTrailer forwards lastChunk, the consumed line of size 0, with the trailer that follows it.
// It rejects a trailer that has a Host field.
func (r *relay) relayTrailer(lastChunk []byte) error {
	raw, err := r.appendHeaderLines(lastChunk)
	if err != nil {
		return err
	}
	trailer, ok := parseRequestHeader("GET / HTTP/1.1\r\n" + string(raw[len(lastChunk):]))
	if !ok || len(trailer.authorities) > 0 {
		return newMalformedError(HTTP1)
	}
	return r.write(raw)
}
