// Package model mocks the model APIs of Anthropic, OpenAI and Google.
// It sends scripted responses to a real agent and records the agent's requests.
package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// The token usage that every response reports.
const (
	InputTokens  = 100
	OutputTokens = 10
)

// Step is the model's reply on one turn.
type Step struct {
	text    string
	command string
	tool    string
	input   string
	status  int
	// streamErrorCode is the vendor's name for an error inside a 200 response.
	streamErrorCode string
}

// Reply ends the agent's turn with a message.
func Reply(text string) Step { return Step{text: text} }

// Shell makes the agent run command with its shell tool.
func Shell(command string) Step { return Step{command: command} }

// Call makes the agent call tool with input, a JSON object.
func Call(tool, input string) Step { return Step{tool: tool, input: input} }

// FailWithStatus responds with an HTTP error, such as 401 or 429.
func FailWithStatus(status int) Step { return Step{status: status} }

// FailInStream responds with status 200 and then an error event with code, such as "insufficient_quota".
func FailInStream(code string) Step { return Step{streamErrorCode: code} }

// Request is an agent's request for one turn.
type Request struct {
	Path string
	// Credential is the key or the bearer token.
	Credential string
	// Body is the JSON as sent: instructions, prompts and tool results.
	Body string
}

// Server responds to each turn with the next step of a script, and repeats the last step
// indefinitely. Requests that offer no tools, such as those for a title, do not count as turns.
type Server struct {
	// URL has no path. It is set by Start.
	URL string

	mu            sync.Mutex
	script        []Step
	requests      []Request
	responseCount int
}

// New returns a server that does not listen. Use it as an http.Handler.
func New(script ...Step) *Server { return &Server{script: script} }

// Start serves a script on the loopback until the test ends.
func Start(t testing.TB, script ...Step) *Server {
	s := New(script...)
	listener := httptest.NewServer(s)
	t.Cleanup(listener.Close)
	s.URL = listener.URL
	return s
}

// SetScript replaces the remaining steps.
func (s *Server) SetScript(script ...Step) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script = script
}

// Requests returns the turns so far.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// LastRequest returns the latest turn, which repeats the whole conversation.
func (s *Server) LastRequest() (last Request) {
	if requests := s.Requests(); len(requests) > 0 {
		last = requests[len(requests)-1]
	}
	return last
}

// Contains reports whether the request body contains text.
func (r Request) Contains(text string) bool { return strings.Contains(r.Body, text) }

// HasReceived reports whether any request body contained text.
func (s *Server) HasReceived(text string) bool {
	return slices.ContainsFunc(s.Requests(), func(r Request) bool { return r.Contains(text) })
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	encode, known := findStreamEncoder(r.URL.Path)
	switch {
	case r.Header.Get("Upgrade") != "":
		w.WriteHeader(http.StatusUpgradeRequired)
		return
	case strings.HasSuffix(r.URL.Path, ":generateContent"):
		writeGeminiRoutingResponse(w)
		return
	case !known || r.Method != http.MethodPost:
		http.NotFound(w, r)
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	credential := cmp.Or(r.Header.Get("X-Api-Key"), r.Header.Get("X-Goog-Api-Key"),
		strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	step, id := s.takeNextStep(Request{Path: r.URL.Path, Credential: credential, Body: string(body)})
	if step.status != 0 {
		writeHTTPError(w, step.status)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	encode(w, step, id)
}

// takeNextStep returns the reply to a request, and a unique response ID.
func (s *Server) takeNextStep(request Request) (Step, string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.responseCount++
	id := fmt.Sprint(s.responseCount)
	shell := slices.IndexFunc(listShellTools(), func(tool shellTool) bool {
		return strings.Contains(request.Body, `"name":"`+tool.name+`"`)
	})
	step := s.script[0]
	if shell < 0 && !strings.Contains(request.Body, `"tools":[{`) {
		return Step{text: "A title", status: step.status, streamErrorCode: step.streamErrorCode}, id
	}
	s.requests = append(s.requests, request)
	if len(s.script) > 1 {
		s.script = s.script[1:]
	}
	if step.command != "" {
		tool := listShellTools()[max(shell, 0)]
		step.tool, step.input = tool.name, fmt.Sprintf(tool.input, quoteJSON(step.command))
	}
	return step, id
}

// codeTool is the tool through which Codex's newer models call other tools from JavaScript.
const codeTool = "exec"

// shellTool is an agent's tool for commands, with the format of its input.
type shellTool struct{ name, input string }

func listShellTools() []shellTool {
	return []shellTool{
		{"Bash", `{"command":%s}`},
		{"bash", `{"command":%s,"description":"Run a command"}`},
		{"exec_command", `{"cmd":%s}`},
		{"run_shell_command", `{"command":%s}`},
		{codeTool, `text(await tools.exec_command({cmd: %s}))`},
	}
}

func quoteJSON(s string) []byte {
	quoted, _ := json.Marshal(s)
	return quoted
}
