package gateway

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/gateway/redact"
)

func TestRedactResponseCoversHeadersAndEncodedBodies(t *testing.T) {
	const value, mask = "made-up-token", "placeholder-1"
	redactor := redact.NewRedactor([]redact.Value{{Plaintext: value, Mask: mask}})
	var gzipped, deflated bytes.Buffer
	for _, encoder := range []io.WriteCloser{gzip.NewWriter(&gzipped), zlib.NewWriter(&deflated)} {
		_, _ = io.WriteString(encoder, value)
		_ = encoder.Close()
	}
	for _, tc := range []struct {
		encoding, body string
		isSupported    bool
	}{
		{"", value, true},
		{"GZIP", gzipped.String(), true},
		{"deflate", deflated.String(), true},
		{"br", value, false},
		{"gzip, gzip", value, false},
	} {
		t.Run("encoding "+tc.encoding, func(t *testing.T) {
			response := &http.Response{
				Request: &http.Request{Method: http.MethodGet},
				Header:  http.Header{"Content-Encoding": {tc.encoding}, "Echo": {value}, "Made-Up-Token": {"1"}},
				Body:    io.NopCloser(strings.NewReader(tc.body)),
			}
			err := redactResponse(response, redactor)
			if (err == nil) != tc.isSupported {
				t.Fatalf("error = %v, expected support: %t", err, tc.isSupported)
			}
			if err != nil {
				return
			}
			body, err := io.ReadAll(response.Body)
			if err != nil || string(body) != mask {
				t.Errorf("body = %q, %v, expected %q", body, err, mask)
			}
			response.Trailer = http.Header{"Late": {value}}
			_ = response.Body.Close()
			fields := strings.ToLower(fmt.Sprint(response.Header, response.Trailer))
			if strings.Contains(fields, value) || strings.Count(fields, mask) != 2 {
				t.Errorf("header and trailer = %s, expected both to be redacted", fields)
			}
		})
	}
}
