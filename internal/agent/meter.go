package agent

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

// ObserveResponse records an HTTP response that passes through the gateway. For a model's response it returns a writer
// to which the caller copies the body. For any other response it returns nil.
func (m *Monitor) ObserveResponse(host, method, path string, status int) io.WriteCloser {
	if method != http.MethodPost || !m.agent.isInferenceEndpoint(host, path) {
		return nil
	}
	meter := &responseMeter{monitor: m}
	meter.lines.handleLine = meter.handleLine
	meter.setStatus(status)
	return meter
}

// isInferenceEndpoint excludes the agent's other requests, such as those for its settings, which may be rejected
// even with a valid credential.
func (a *Agent) isInferenceEndpoint(host, path string) bool {
	if a.account == nil {
		return false
	}
	modelHost, _ := policy.NormalizeHost(a.account.endpoint.Hostname())
	suffixes := []string{
		"/messages", "/responses", "/responses/compact", "/completions", ":generateContent", ":streamGenerateContent",
	}
	return host == modelHost &&
		slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(path, suffix) })
}

// responseMeter extracts usage and errors from one response body: server-sent events, or one JSON document.
type responseMeter struct {
	monitor *Monitor
	lines   lineWriter
	usage   cumulativeUsage
	status  int
	// document accumulates the lines that are not part of an event.
	document []byte
}

func (r *responseMeter) Write(data []byte) (int, error) { return r.lines.Write(data) }

func (r *responseMeter) Close() error {
	err := r.lines.flush()
	r.handlePayload(r.document)
	// Google rejects an invalid key with status 400.
	if r.status == http.StatusBadRequest && bytes.Contains(r.document, []byte("API_KEY_INVALID")) {
		r.setStatus(http.StatusUnauthorized)
	}
	// Only the end of the body shows that a 200 response was not rate limited.
	if r.status != http.StatusTooManyRequests {
		r.monitor.updateState(func() { r.monitor.attempt.rateLimitedSince = time.Time{} })
	}
	return err
}

// setStatus records the response's HTTP status, or the one that an error in its body corresponds to.
func (r *responseMeter) setStatus(status int) {
	r.status = status
	r.monitor.updateState(func() {
		attempt := &r.monitor.attempt
		attempt.httpStatus = status
		if status == http.StatusTooManyRequests && attempt.rateLimitedSince.IsZero() {
			attempt.rateLimitedSince = time.Now()
		}
	})
}

func (r *responseMeter) handleLine(line []byte) error {
	if payload, ok := bytes.CutPrefix(line, []byte("data:")); ok {
		r.handlePayload(payload)
	} else if !bytes.HasPrefix(line, []byte("event:")) && len(r.document) < maxLineBytes {
		r.document = append(r.document, line...)
	}
	return nil
}

func (r *responseMeter) handlePayload(payload []byte) {
	r.recordUsage(payload)
	status := parseStreamErrorStatus(payload)
	if status != 0 && r.status < http.StatusMultipleChoices {
		r.setStatus(status)
	}
}

func (r *responseMeter) recordUsage(payload []byte) {
	if !bytes.Contains(payload, []byte(`"usage`)) {
		return
	}
	document := gjson.ParseBytes(payload)
	for _, path := range []string{"usage", "message.usage", "response.usage", "usageMetadata", "response.usageMetadata"} {
		counts := document.Get(path)
		if counts.IsObject() {
			delta := r.usage.advance(parseAPIUsage(counts))
			r.monitor.updateState(func() { r.monitor.meteredUsage = addUsage(r.monitor.meteredUsage, delta) })
		}
	}
}

// parseAPIUsage reads the usage object of any supported model API.
func parseAPIUsage(counts gjson.Result) api.Usage {
	rule := UsageRule{ // Anthropic
		Input: "input_tokens", Output: "output_tokens",
		CacheRead: "cache_read_input_tokens", CacheWrite: "cache_creation_input_tokens",
	}
	switch {
	case counts.Get("promptTokenCount").Exists(): // Google
		rule = UsageRule{
			Input: "promptTokenCount", Output: "candidatesTokenCount",
			CacheRead: "cachedContentTokenCount", InputIncludesCache: true,
		}
		return addUsage(rule.extractUsage(counts), UsageRule{Output: "thoughtsTokenCount"}.extractUsage(counts))
	case counts.Get("prompt_tokens").Exists(): // OpenAI Chat Completions
		rule = UsageRule{
			Input: "prompt_tokens", Output: "completion_tokens",
			CacheRead: "prompt_tokens_details.cached_tokens", InputIncludesCache: true,
		}
	case counts.Get("input_tokens_details").Exists(): // OpenAI Responses
		rule.CacheRead = "input_tokens_details.cached_tokens"
		rule.InputIncludesCache = true
	}
	return rule.extractUsage(counts)
}
