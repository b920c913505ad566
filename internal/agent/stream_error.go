package agent

import (
	"bytes"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

// parseStreamErrorStatus returns the HTTP status that corresponds to an error inside a 2xx response, or 0 if
// data is no error or one that may be retried. data is a server-sent event's payload or a JSON document.
func parseStreamErrorStatus(data []byte) int {
	if !bytes.Contains(data, []byte(`"error"`)) {
		return 0
	}
	event := gjson.ParseBytes(data)
	// Anthropic, Google and Chat Completions use "error". OpenAI's response.failed uses "response.error".
	details := []gjson.Result{event.Get("error"), event.Get("response.error")}
	if event.Get("type").Str == "error" {
		details = append(details, event) // the Responses API's own error event is flat
	}
	for _, detail := range details {
		for _, field := range []string{"code", "type", "status"} {
			if status := mapErrorCodeToStatus(detail.Get(field).String()); status != 0 {
				return status
			}
		}
	}
	return 0
}

func mapErrorCodeToStatus(code string) int {
	switch strings.ToLower(code) {
	case "401", "authentication_error", "invalid_api_key", "token_expired", "unauthenticated":
		return http.StatusUnauthorized
	case "403", "permission_error", "permission_denied":
		return http.StatusForbidden
	case "429", "rate_limit_error", "rate_limit_exceeded", "too_many_requests", "slow_down", "resource_exhausted",
		"insufficient_quota", "usage_limit_reached", "usage_not_included", "billing_error":
		return http.StatusTooManyRequests
	default:
		return 0
	}
}
