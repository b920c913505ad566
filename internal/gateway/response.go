package gateway

import (
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/gateway/redact"
)

// needsRedaction reports whether the server or proxy may know a credential that the sandbox must not learn.
func (x *proxyRequest) needsRedaction() bool {
	proxyURL := x.findPlaintextProxy()
	return len(x.boundSecrets) > 0 || x.presets.hasCredential(x.dest) || (proxyURL != nil && proxyURL.User != nil)
}

// restrictEncodings edits a request's header so that the server uses only encodings that decodeBody supports.
func restrictEncodings(header http.Header) {
	encoding := "identity"
	if strings.Contains(header.Get("Accept-Encoding"), "gzip") && header.Get("Range") == "" {
		encoding = "gzip"
	}
	header.Set("Accept-Encoding", encoding)
	header.Del("Sec-Websocket-Extensions")
	header.Del("Grpc-Accept-Encoding")
}

// filterResponse processes each response before the sandbox receives it.
func (x *proxyRequest) filterResponse(response *http.Response) error {
	if x.needsRedaction() {
		if err := redactResponse(response, x.secrets.Redactor()); err != nil {
			return err
		}
		x.cookies.record(response)
	}
	if x.decision.Preset != "" {
		x.redirects.record(response)
	}
	if x.config.OnResponse == nil {
		return nil
	}
	observer := x.config.OnResponse(x.dest.host, x.request.Method, x.request.URL.Path, response.StatusCode)
	switch {
	case observer == nil:
	case response.StatusCode == http.StatusSwitchingProtocols:
		_ = observer.Close()
	default:
		response.Body = teeBody{response.Body, observer}
	}
	return nil
}

// redactResponse redacts the header of response, and wraps its body to redact the content and trailer.
func redactResponse(response *http.Response, redactor *redact.Redactor) error {
	redactHeader(response.Header, redactor)
	redactHeader(response.Trailer, redactor)
	source := response.Body
	if socket, ok := source.(io.ReadWriteCloser); ok && response.StatusCode == http.StatusSwitchingProtocols {
		response.Status = http.StatusText(response.StatusCode)
		response.Body = struct {
			io.Reader
			io.WriteCloser
		}{redactor.NewWebSocketReader(socket), socket}
		return nil
	}
	decoded, err := decodeBody(response)
	if err != nil {
		return err
	}
	response.Body = readCloser{redactor.NewReader(decoded), func() error {
		err := source.Close()
		redactHeader(response.Trailer, redactor) // the trailer is complete only now
		return err
	}}
	return nil
}

// redactHeader masks credentials in the values of header, and deletes each field whose name contains one.
func redactHeader(header http.Header, redactor *redact.Redactor) {
	for name, values := range header {
		for i, value := range values {
			values[i] = redactor.RedactString(value)
		}
		if redactor.ContainsFold(name) {
			delete(header, name)
		}
	}
}

// decodeBody returns a reader that decompresses the body of response, and deletes
// the headers that described the compressed form.
func decodeBody(response *http.Response) (io.Reader, error) {
	source := response.Body
	encoding := strings.ToLower(strings.Join(response.Header.Values("Content-Encoding"), ", "))
	var newDecoder func() (io.Reader, error)
	switch encoding {
	case "", "identity":
		return source, nil
	case "gzip", "x-gzip":
		newDecoder = func() (io.Reader, error) { return gzip.NewReader(source) }
	case "deflate":
		newDecoder = func() (io.Reader, error) { return zlib.NewReader(source) }
	default:
		return nil, fmt.Errorf("the response has Content-Encoding %q, which cannot be searched for secrets", encoding)
	}
	response.Header.Del("Content-Encoding")
	response.Header.Del("Content-Length")
	response.ContentLength = -1
	isHead := response.Request.Method == http.MethodHead
	if source == http.NoBody || isHead || response.StatusCode == http.StatusNotModified {
		return http.NoBody, nil
	}
	return lazyReader(sync.OnceValues(newDecoder)), nil
}

// lazyReader creates its reader on the first Read. A decoder's constructor blocks on
// the body, which must not delay the response's header.
type lazyReader func() (io.Reader, error)

func (getReader lazyReader) Read(p []byte) (int, error) {
	reader, err := getReader()
	if err != nil {
		return 0, err
	}
	return reader.Read(p)
}

type readCloser struct {
	io.Reader
	close func() error
}

func (r readCloser) Close() error { return r.close() }

// teeBody copies a response body to observer, whose errors do not affect the response.
type teeBody struct {
	io.ReadCloser
	observer io.WriteCloser
}

func (t teeBody) Read(p []byte) (int, error) {
	n, err := t.ReadCloser.Read(p)
	_, _ = t.observer.Write(p[:n])
	return n, err
}

func (t teeBody) Close() error {
	_ = t.observer.Close()
	return t.ReadCloser.Close()
}
