package agent

import (
	"net/http"
	"testing"
)

func TestParseStreamErrorStatus(t *testing.T) {
	for data, expected := range map[string]int{
		`{"type":"response.failed","response":{"error":{"code":"rate_limit_exceeded"}}}`: http.StatusTooManyRequests,
		`{"type":"error","code":"insufficient_quota"}`:                                   http.StatusTooManyRequests,
		`{"type":"error","error":{"type":"permission_error"}}`:                           http.StatusForbidden,
		`{"error":{"code":401,"message":"No auth credentials found"}}`:                   http.StatusUnauthorized,
		`{"error":{"code":429,"status":"RESOURCE_EXHAUSTED"}}`:                           http.StatusTooManyRequests,

		`{"type":"response.failed","response":{"error":{"code":"server_error"}}}`: 0,
		`{"type":"response.completed","response":{"error":null}}`:                 0,
		`{"delta":{"text":"{\"error\":{\"code\":429}}"}}`:                         0,
		`{"item":{"error":{"code":429}}}`:                                         0,
		`[DONE]`:                                                                  0,
	} {
		if status := parseStreamErrorStatus([]byte(data)); status != expected {
			t.Errorf("parseStreamErrorStatus(%s) = %d, expected %d", data, status, expected)
		}
	}
}
