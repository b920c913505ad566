package agent

import (
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cordon/cordon/sandbox/api"
)

const anthropicHost = "api.anthropic.com"

// newClaudeMonitor returns a monitor for an unattended run of the built-in agent "claude".
func newClaudeMonitor(t *testing.T, maxTokens int64, previous SessionState) *Monitor {
	t.Helper()
	definition := &Definition{}
	requireNoError(t, definition.decodeBuiltin("claude"))
	account, err := newAccount(definition.Credentials[2], setting{})
	requireNoError(t, err)
	agent := &Agent{Name: "claude", definition: definition, account: account}
	agent.options.Request = api.AgentRequest{Prompt: "task", MaxTokens: maxTokens}
	return agent.NewMonitor(previous, func() {})
}

// writeInChunks writes text in chunks whose lengths depend on seed, and closes writer.
func writeInChunks(t *testing.T, writer io.WriteCloser, text string, seed uint64) {
	t.Helper()
	random := rand.New(rand.NewPCG(seed, 0))
	for text != "" {
		length := 1 + random.IntN(min(len(text), 40))
		_, err := io.WriteString(writer, text[:length])
		requireNoError(t, err)
		text = text[length:]
	}
	requireNoError(t, writer.Close())
}

func TestResponseUsageIsIndependentOfChunking(t *testing.T) {
	t.Parallel()
	expected := api.Usage{InputTokens: 10, OutputTokens: 5, CacheReadTokens: 3}
	for _, body := range []string{
		"event: start\r\n" + `data: {"message":{"usage":{"input_tokens":10,"output_tokens":1,"cache_read_input_tokens":3}}}` +
			"\r\n\r\n" + `data: {"usage":{"output_tokens":5}}`,
		`data: {"response":{"usage":{"input_tokens":13,"output_tokens":5,"input_tokens_details":{"cached_tokens":3}}}}`,
		"{\n" + `"usage":{"prompt_tokens":13,"completion_tokens":5,"prompt_tokens_details":{"cached_tokens":3}}` + "\n}",
		`{"usageMetadata":{"promptTokenCount":13,"candidatesTokenCount":3,"thoughtsTokenCount":2,
			"cachedContentTokenCount":3}}`,
	} {
		for seed := range uint64(20) {
			monitor := newClaudeMonitor(t, 0, SessionState{})
			writeInChunks(t, monitor.ObserveResponse(anthropicHost, http.MethodPost, "/v1/messages", http.StatusOK), body, seed)
			if _, usage, _ := monitor.GetProgress(); usage != expected {
				t.Fatalf("seed %d: usage of %s is %+v, expected %+v", seed, body, usage, expected)
			}
		}
	}
}

func TestEventsAreRenderedAndRecorded(t *testing.T) {
	t.Parallel()
	const events = `{"type":"system","subtype":"init","session_id":"abc_1"}
not JSON
{"type":"assistant","message":{"id":"1","content":[{"type":"text","text":"Hi"}],"usage":{"input_tokens":7}}}
{"type":"assistant","message":{"id":"1","content":[{"type":"tool_use","name":"Bash","input":{"command":"ls\n-l"}}]}}
{"type":"assistant","message":{"id":"1","usage":{"input_tokens":7,"output_tokens":2}}}
{"type":"assistant","message":{"id":"2","usage":{"input_tokens":1,"output_tokens":-50}}}
{"type":"result","session_id":"--flag","result":"Done","total_cost_usd":3}`
	for seed := range uint64(20) {
		monitor := newClaudeMonitor(t, 0, SessionState{TotalUsage: api.Usage{CostUSD: 1}})
		var progress strings.Builder
		writeInChunks(t, monitor.NewProgressWriter(&progress), events, seed)
		summary, usage, session := monitor.GetProgress()
		if progress.String() != "not JSON\nHi\n→ Bash ls -l\nDone\n" || summary != "Done" || !monitor.IsTurnFinished() {
			t.Fatalf("seed %d: progress is %q, and the summary is %q", seed, progress.String(), summary)
		}
		if usage != (api.Usage{InputTokens: 8, OutputTokens: 2, CostUSD: 2}) || session.ID != "abc_1" {
			t.Fatalf("seed %d: usage is %+v, and the session is %+v", seed, usage, session)
		}
	}
}

func TestTextSummaryConsistsOfTheLastCompleteLines(t *testing.T) {
	t.Parallel()
	monitor := newClaudeMonitor(t, 0, SessionState{})
	monitor.agent.definition.OutputRules = nil
	writeInChunks(
		t,
		monitor.NewProgressWriter(io.Discard),
		strings.Repeat("x", 3*maxTextSummaryBytes)+"\nlast\nlines\n",
		1,
	)
	if summary, _, _ := monitor.GetProgress(); summary != "last\nlines" {
		t.Errorf("summary is %q", summary)
	}
}

func TestOutcomeClassification(t *testing.T) {
	t.Parallel()
	exitErr := errors.New("exit status 1")
	longMessage := strings.Repeat("x", 2*maxSummaryBytes)
	for name, test := range map[string]struct {
		status             int
		body, resultFields string
		exitErr            error
		expected           string
	}{
		"success":              {status: 200},
		"recovered rate limit": {status: 429},
		"exit status":          {status: 200, exitErr: exitErr, expected: "exit status 1"},
		"forbidden":            {status: 403, exitErr: exitErr, expected: "refused the key in ANTHROPIC_API_KEY"},
		"invalid Google key":   {status: 400, body: "API_KEY_INVALID", exitErr: exitErr, expected: "refused the key"},
		"error in stream":      {status: 200, body: `data: {"error":{"code":429}}`, exitErr: exitErr, expected: "rate limit"},
		"at the token limit":   {status: 200, body: `{"usage":{"input_tokens":100,"cache_read_input_tokens":900}}`},
		"over the token limit": {status: 200, body: `{"usage":{"input_tokens":101}}`, expected: "used 101 tokens"},
		"reported failure":     {status: 200, resultFields: `,"is_error":true,"result":"a\nb"`, expected: "failed: a b"},
		"prefix inside a line": {status: 200, resultFields: `,"result":"I was not BLOCKED: ever"`},
		"blocked": {
			status: 200, resultFields: `,"result":"` + longMessage + `\n> **BLOCKED:** a host"`, expected: "blocked: a host",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			monitor := newClaudeMonitor(t, 100, SessionState{})
			writeInChunks(t, monitor.ObserveResponse(anthropicHost, http.MethodPost, "/v1/messages", test.status), test.body, 1)
			writeInChunks(t, monitor.NewProgressWriter(io.Discard), `{"type":"result"`+test.resultFields+"}", 1)
			assertErrorContains(t, monitor.ClassifyOutcome(test.exitErr), test.expected)
		})
	}
}

func TestOnlyUninterruptedRateLimitingCancelsTheAttempt(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		monitor := newClaudeMonitor(t, 0, SessionState{})
		var cause error
		monitor.BeginAttempt(func(err error) { cause = err })
		if monitor.ObserveResponse(anthropicHost, http.MethodPost, "/settings", http.StatusUnauthorized) != nil {
			t.Error("a response for another path was metered")
		}
		for _, status := range []int{429, 200, 429, 429} {
			assertErrorContains(t, cause, "")
			requireNoError(t, monitor.ObserveResponse(anthropicHost, http.MethodPost, "/v1/messages", status).Close())
			time.Sleep(rateLimitTimeout + time.Second)
		}
		assertErrorContains(t, cause, "rate limit")
	})
}
