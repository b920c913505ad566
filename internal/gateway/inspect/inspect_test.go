package inspect

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

const (
	allowedHost = "allowed.test"
	deniedHost  = "denied.test"

	allowedRequest = "GET / HTTP/1.1\r\nHost: allowed.test\r\n\r\n"
	deniedRequest  = "GET / HTTP/1.1\r\nHost: denied.test\r\n\r\n"
	postHeader     = "POST / HTTP/1.1\r\nHost: allowed.test\r\n"
	chunkedHeader  = postHeader + "Transfer-Encoding: chunked\r\n\r\n"
	upgradeRequest = "GET / HTTP/1.1\r\nHost: allowed.test\r\nUpgrade: websocket\r\n\r\n"
)

func isAllowedHost(authority string) bool { return authority == allowedHost }

// relayInput returns the bytes that Relay forwards from input, and its error.
func relayInput(input io.Reader) (string, error) {
	var upstream bytes.Buffer
	err := Relay(&upstream, input, isAllowedHost)
	return upstream.String(), err
}

type relayCase struct {
	name, input string
	// rejected is nil if input must be forwarded unchanged.
	rejected *RejectedError
}

func listHTTP1Cases() []relayCase {
	denied := &RejectedError{Protocol: HTTP1, Authority: deniedHost}
	malformed := &RejectedError{Protocol: HTTP1}
	return []relayCase{
		{"empty stream", "", nil},
		{"pipelined requests", allowedRequest + allowedRequest, nil},
		{"bare line feeds", "GET / HTTP/1.1\nHost: allowed.test\n\n", nil},
		{"HTTP/1.0 without Host", "GET / HTTP/1.0\r\n\r\n", nil},
		{"request inside a body", postHeader + "Content-Length: 37\r\n\r\n" + deniedRequest, nil},
		{"request inside a chunk", chunkedHeader + "25;a=b\r\n" + deniedRequest + "\r\n0\r\nA: b\r\n\r\n", nil},
		{"frames after an upgrade", upgradeRequest + "\x81\x02hi", nil},
		{"SSH", "SSH-2.0-OpenSSH_10.0\r\n\x00\x00\x01", nil},
		{"Redis", "*1\r\n$4\r\nPING\r\n", nil},
		{"SMTP", "EHLO client.test\r\nMAIL FROM: <a@b.test>\r\n", nil},

		{"denied Host", deniedRequest, denied},
		{"denied Host in lower case", "GET / HTTP/1.1\r\nhost:denied.test\r\n\r\n", denied},
		{"denied second Host", postHeader + "Host: denied.test\r\n\r\n", denied},
		{"denied second request", allowedRequest + deniedRequest, denied},
		{"denied after blank lines", "\r\n\r\n" + deniedRequest, denied},
		{"denied after a body", postHeader + "Content-Length: 2\r\n\r\nab" + deniedRequest, denied},
		{"denied after chunks", chunkedHeader + "1\r\na\r\n0\r\n\r\n" + deniedRequest, denied},
		{"denied after a declined upgrade", upgradeRequest + deniedRequest, denied},
		{"denied absolute URL", "GET http://denied.test/ HTTP/1.1\r\nHost: allowed.test\r\n\r\n", denied},
		{"denied CONNECT", "CONNECT denied.test HTTP/1.1\r\nHost: allowed.test\r\n\r\n", denied},
		{
			"target that is a Unicode space", "CONNECT \u00a0 HTTP/1.1\r\nHost: allowed.test\r\n\r\n" + deniedRequest,
			&RejectedError{Protocol: HTTP1, Authority: "\u00a0"},
		},

		{"empty target", "GET  HTTP/1.1\r\nHost: allowed.test\r\n\r\n" + deniedRequest, malformed},
		{"two framings", postHeader + "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", malformed},
		{"two lengths", postHeader + "Content-Length: 1\r\nContent-Length: 1\r\n\r\na", malformed},
		{"signed length", postHeader + "Content-Length: +1\r\n\r\na", malformed},
		{"unknown transfer coding", postHeader + "Transfer-Encoding: gzip, chunked\r\n\r\n", malformed},
		{"chunked HTTP/1.0", "POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n", malformed},
		{"space before a colon", "GET / HTTP/1.1\r\nHost : denied.test\r\n\r\n", malformed},
		{"folded field", postHeader + " denied.test\r\n\r\n", malformed},
		{"bare carriage return", postHeader + "A: b\rHost: denied.test\r\n\r\n", malformed},
		{"tabs in the request line", "GET\t/\tHTTP/1.1\r\nHost: denied.test\r\n\r\n", malformed},
		{"user in an absolute URL", "GET http://denied.test@allowed.test/ HTTP/1.1\r\n\r\n", malformed},
		{"HTTP/0.9 absolute URL", "GET http://denied.test/\r\n\r\n", malformed},
		{"chunk size with a bare line feed", chunkedHeader + "1\na\r\n0\r\n\r\n", malformed},
		{"chunk longer than its size", chunkedHeader + "1\r\nabc\r\n0\r\n\r\n", malformed},
		{"Host in a trailer", chunkedHeader + "0\r\nHost: denied.test\r\n\r\n", malformed},
		{"protocol switch without an upgrade", allowedRequest + "\x00\x01", malformed},
	}
}

// encodeHTTP2 returns a client's stream with one request for each authority. Each
// header block is padded, has a priority, and is split by a CONTINUATION frame.
func encodeHTTP2(t testing.TB, fieldName string, authorities ...string) string {
	var stream, block bytes.Buffer
	stream.WriteString(http2.ClientPreface)
	framer := http2.NewFramer(&stream, nil)
	encoder := hpack.NewEncoder(&block)
	err := framer.WriteSettings()
	for i, authority := range authorities {
		streamID := uint32(2*i + 1)
		block.Reset()
		err = errors.Join(err, encoder.WriteField(hpack.HeaderField{Name: fieldName, Value: authority}))
		half := block.Len() / 2
		err = errors.Join(err,
			framer.WriteHeaders(http2.HeadersFrameParam{
				StreamID: streamID, BlockFragment: block.Bytes()[:half],
				PadLength: 3, Priority: http2.PriorityParam{Weight: 1},
			}),
			framer.WriteContinuation(streamID, true, block.Bytes()[half:]),
			framer.WriteData(streamID, true, []byte("body")))
	}
	if err != nil {
		t.Fatal(err)
	}
	return stream.String()
}

// captureConn records what a TLS client writes, and never responds.
type captureConn struct {
	net.Conn
	written bytes.Buffer
}

func (c *captureConn) Write(p []byte) (int, error) { return c.written.Write(p) }
func (*captureConn) Read([]byte) (int, error)      { return 0, io.EOF }

func encodeClientHello(serverName string) string {
	conn := new(captureConn)
	_ = tls.Client(conn, &tls.Config{ServerName: serverName, InsecureSkipVerify: true}).Handshake()
	return conn.written.String()
}

func TestRelayForwardsOnlyAllowedAuthorities(t *testing.T) {
	deniedTLS := &RejectedError{Protocol: TLS, Authority: deniedHost}
	deniedHTTP2 := &RejectedError{Protocol: HTTP2, Authority: deniedHost}
	malformedHTTP2 := &RejectedError{Protocol: HTTP2}
	oversized := strings.Repeat("a", MaxHeaderBytes)
	cases := append(listHTTP1Cases(), []relayCase{
		{"oversized header", postHeader + "A: " + oversized + "\r\n\r\n", &RejectedError{Protocol: HTTP1}},
		{"allowed SNI", encodeClientHello(allowedHost) + "records", nil},
		{"no SNI", encodeClientHello(""), nil},
		{"denied SNI", encodeClientHello(deniedHost), deniedTLS},
		{"denied SNI after an upgrade", upgradeRequest + encodeClientHello(deniedHost), deniedTLS},
		{"truncated ClientHello", encodeClientHello(allowedHost)[:40], &RejectedError{Protocol: TLS}},
		{"allowed h2c requests", encodeHTTP2(t, ":authority", allowedHost, allowedHost), nil},
		{"denied second h2c request", encodeHTTP2(t, ":authority", allowedHost, deniedHost), deniedHTTP2},
		{"denied h2c Host", encodeHTTP2(t, "host", deniedHost), deniedHTTP2},
		{"invalid h2c preface", http2PrefaceLine + "\r\nXX\r\n\r\n", malformedHTTP2},
		{"invalid HPACK", http2.ClientPreface + "\x00\x00\x01\x01\x04\x00\x00\x00\x01\x80", malformedHTTP2},
		{"padding past the frame", http2.ClientPreface + "\x00\x00\x01\x01\x0c\x00\x00\x00\x01\x09", malformedHTTP2},
		{"oversized HEADERS", http2.ClientPreface + "\x01\x00\x00\x01\x04\x00\x00\x00\x01", malformedHTTP2},
		{"allowed SNI in PostgreSQL", postgresSSLRequest + encodeClientHello(allowedHost), nil},
		{"denied SNI in PostgreSQL", postgresSSLRequest + encodeClientHello(deniedHost), deniedTLS},
		{"SNI after GSSAPI", postgresGSSENCRequest + postgresSSLRequest + encodeClientHello(deniedHost), deniedTLS},
		{"PostgreSQL without TLS", "\x00\x00\x00\x09\x00\x03\x00\x00\x00", nil},
	}...)
	for _, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			assertRelayResult(t, tc, strings.NewReader(tc.input))
		})
		t.Run(tc.name+", one byte at a time", func(t *testing.T) {
			assertRelayResult(t, tc, iotest.OneByteReader(strings.NewReader(tc.input)))
		})
	}
}

func assertRelayResult(t *testing.T, tc relayCase, input io.Reader) {
	t.Helper()
	forwarded, err := relayInput(input)
	if tc.rejected == nil {
		if err != nil || forwarded != tc.input {
			t.Fatalf("forwarded %q with error %v, expected the whole input", forwarded, err)
		}
		return
	}
	rejected, ok := errors.AsType[*RejectedError](err)
	if !ok || rejected.Protocol != tc.rejected.Protocol || rejected.Authority != tc.rejected.Authority {
		t.Fatalf("error = %#v, expected %#v", err, tc.rejected)
	}
	if forwarded == tc.input {
		t.Error("the rejected input was forwarded whole")
	}
	if rejected.ClientHello != nil && forwarded+string(rejected.ClientHello) != tc.input {
		t.Error("ClientHello does not hold the consumed handshake")
	}
}

// parseHosts returns the host of each request that net/http reads from stream.
func parseHosts(stream string) []string {
	var hosts []string
	reader := bufio.NewReader(strings.NewReader(stream))
	for {
		// Like http.Server after a POST, skip line breaks between requests.
		for next, _ := reader.Peek(1); bytes.ContainsAny(next, "\r\n"); next, _ = reader.Peek(1) {
			_, _ = reader.Discard(1)
		}
		request, err := http.ReadRequest(reader)
		if err != nil || request.ProtoMajor != 1 {
			return hosts
		}
		hosts = append(hosts, request.Host)
		if _, err := io.Copy(io.Discard, request.Body); err != nil {
			return hosts
		}
	}
}

// FuzzRelayAgainstNetHTTP checks that net/http finds no request for a denied host in what
// Relay forwards, wherever the input is split into two reads.
func FuzzRelayAgainstNetHTTP(f *testing.F) {
	for _, tc := range listHTTP1Cases() {
		f.Add(tc.input, uint(0))
		f.Add(tc.input+deniedRequest, uint(5))
	}
	f.Add(encodeHTTP2(f, ":authority", allowedHost), uint(3))
	if hosts := parseHosts(allowedRequest + deniedRequest); len(hosts) != 2 || hosts[1] != deniedHost {
		f.Fatalf("without Relay, net/http reads hosts %q, expected the denied one too", hosts)
	}
	f.Fuzz(assertNoDeniedRequest)
}

func assertNoDeniedRequest(t *testing.T, input string, split uint) {
	split %= uint(len(input) + 1)
	forwarded, _ := relayInput(io.MultiReader(strings.NewReader(input[:split]), strings.NewReader(input[split:])))
	if !strings.HasPrefix(input, forwarded) {
		t.Fatalf("forwarded %q, which is not a prefix of the input", forwarded)
	}
	for _, host := range parseHosts(forwarded) {
		if host != "" && host != allowedHost {
			t.Fatalf("net/http reads a request for %q in %q", host, forwarded)
		}
	}
}

func TestDetectProtocol(t *testing.T) {
	for prefix, expected := range map[string]Protocol{
		"":                        Other,
		"GE":                      Other,
		"GET /incomplete":         HTTP1,
		allowedRequest:            HTTP1,
		http2.ClientPreface:       HTTP2,
		"\x16\x03\x01":            TLS,
		"SSH-2.0-OpenSSH Deb\r\n": Other,
		"\x00\x01 binary":         Other,
	} {
		if actual := DetectProtocol([]byte(prefix)); actual != expected {
			t.Errorf("DetectProtocol(%q) = %v, expected %v", prefix, actual, expected)
		}
	}
}

func TestRelayAgreesWithNetHTTPOnMutatedRequests(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	cases := listHTTP1Cases()
	insertions := []string{"", " ", "\t", "\r", "\n", "\r\n", "\v", "\x00", "\u0085", ":", ";", "0", "/", "@", "%2f"}
	for range 3000 {
		input := cases[random.IntN(len(cases))].input + deniedRequest
		for range 1 + random.IntN(2) {
			start := random.IntN(len(input))
			end := min(len(input), start+random.IntN(3))
			input = input[:start] + insertions[random.IntN(len(insertions))] + input[end:]
		}
		assertNoDeniedRequest(t, input, random.Uint())
	}
}
