package agent

import (
	"cmp"
	"io"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cordon/cordon/internal/textutil"
)

// OutputRule interprets one type of event in an agent's JSON Lines output. Its strings are gjson paths.
type OutputRule struct {
	// When maps paths to the values that the event must have.
	When      map[string]string `yaml:"when"`
	SessionID string            `yaml:"session"`
	// Message is a complete message, and Delta is a fragment of a streamed one.
	Message string `yaml:"message"`
	Delta   string `yaml:"delta"`
	// Summary is the last message, which may repeat an earlier event.
	Summary   string `yaml:"summary"`
	ToolName  string `yaml:"tool"`
	ToolInput string `yaml:"input"`
	// Notice is a recoverable error, and Failure is a fatal one.
	Notice     string     `yaml:"notice"`
	Failure    string     `yaml:"failure"`
	HTTPStatus string     `yaml:"status"`
	Usage      *UsageRule `yaml:"usage"`
	// EndsTurn marks the last event of a turn.
	EndsTurn bool `yaml:"ends_turn"`
}

func (r *OutputRule) matches(event gjson.Result) bool {
	for path, expected := range r.When {
		if event.Get(path).String() != expected {
			return false
		}
	}
	return true
}

// eventWriter applies the definition's OutputRules to each line of output.
type eventWriter struct {
	monitor *Monitor
	out     io.Writer
	lines   lineWriter
	// pendingText buffers the text for one event, so that a slow reader of out cannot block the monitor's mutex.
	pendingText strings.Builder
	// isStreaming is set while a message arrives in fragments.
	isStreaming  bool
	stepID       string
	stepUsage    cumulativeUsage
	attemptUsage cumulativeUsage
}

func (w *eventWriter) Write(data []byte) (int, error) { return w.lines.Write(data) }

func (w *eventWriter) Close() error {
	err := w.lines.flush()
	w.endStreamedMessage()
	return cmp.Or(err, w.flushText())
}

func (w *eventWriter) handleLine(line []byte) error {
	event := gjson.ParseBytes(line)
	if !event.IsObject() || !gjson.ValidBytes(line) {
		w.printLine(textutil.EscapeBlock(strings.TrimRight(string(line), "\r\n")))
		return w.flushText()
	}
	rules := w.monitor.agent.definition.OutputRules
	w.monitor.updateState(func() {
		for i := range rules {
			rule := &rules[i]
			if rule.matches(event) {
				w.handleMessages(rule, event)
				w.printToolCalls(rule, event)
				w.printErrors(rule, event)
				w.recordEvent(rule, event)
			}
		}
	})
	return w.flushText()
}

func (w *eventWriter) flushText() error {
	if w.pendingText.Len() == 0 {
		return nil
	}
	_, err := io.WriteString(w.out, w.pendingText.String())
	w.pendingText.Reset()
	return err
}

func (w *eventWriter) endStreamedMessage() {
	if w.isStreaming {
		w.pendingText.WriteByte('\n')
	}
	w.isStreaming = false
}

func (w *eventWriter) printLine(line string) {
	w.endStreamedMessage()
	w.pendingText.WriteString(line + "\n")
}

// handleMessages prints the event's messages, and records the last one as the summary.
func (w *eventWriter) handleMessages(rule *OutputRule, event gjson.Result) {
	attempt := &w.monitor.attempt
	for _, message := range event.Get(rule.Message).Array() {
		text := strings.TrimSpace(message.String())
		if text != "" {
			w.printLine(textutil.EscapeBlock(text))
			attempt.summary = truncateSummary(text)
		}
	}
	fragment := event.Get(rule.Delta).String()
	if fragment == "" {
		return
	}
	if !w.isStreaming {
		attempt.summary = ""
	}
	w.isStreaming = true
	w.pendingText.WriteString(textutil.EscapeBlock(fragment))
	attempt.summary = truncateSummary(attempt.summary + fragment)
}

func (w *eventWriter) printToolCalls(rule *OutputRule, event gjson.Result) {
	inputs := event.Get(rule.ToolInput).Array()
	for i, name := range event.Get(rule.ToolName).Array() {
		line := "→ " + name.String()
		if i < len(inputs) {
			line += " " + getPrimaryArgument(inputs[i])
		}
		w.printLine(textutil.Truncate(formatInline(line), 160))
	}
}

// getPrimaryArgument returns the field of a tool's input that best describes the call, or "".
func getPrimaryArgument(input gjson.Result) string {
	keys := []string{"command", "pattern", "file_path", "filePath", "path", "dir_path", "url", "query", "description"}
	for _, key := range keys {
		value := input.Get(key)
		if value.Type == gjson.String {
			return value.Str
		}
	}
	return ""
}

func (w *eventWriter) printErrors(rule *OutputRule, event gjson.Result) {
	for _, message := range []string{event.Get(rule.Notice).String(), event.Get(rule.Failure).String()} {
		if message != "" && message != w.monitor.attempt.summary {
			w.printLine("! " + formatInline(message))
		}
	}
}

// recordEvent updates the monitor's state. It also prints a summary that no earlier event contained.
func (w *eventWriter) recordEvent(rule *OutputRule, event gjson.Result) {
	attempt := &w.monitor.attempt
	sessionID := event.Get(rule.SessionID).String()
	if isValidSessionID(sessionID) {
		w.monitor.sessionID = sessionID
	}
	summary := event.Get(rule.Summary).String()
	if summary != "" {
		if truncateSummary(strings.TrimSpace(summary)) != attempt.summary {
			w.printLine(textutil.EscapeBlock(strings.TrimSpace(summary)))
		}
		attempt.summary = truncateSummary(summary)
	}
	if rule.EndsTurn || rule.ToolName != "" || rule.Message != "" || rule.Delta != "" {
		attempt.isTurnFinished = rule.EndsTurn
	}
	if rule.Failure != "" {
		attempt.failureMessage = cmp.Or(event.Get(rule.Failure).String(), "it reported an error")
	}
	attempt.httpStatus = cmp.Or(int(event.Get(rule.HTTPStatus).Int()), attempt.httpStatus)
	if rule.Usage != nil {
		w.recordUsage(rule.Usage, event)
	}
}

func (w *eventWriter) recordUsage(rule *UsageRule, event gjson.Result) {
	total := &w.monitor.reportedUsage[rule.Scope]
	reported := rule.extractUsage(event)
	switch rule.Scope {
	case scopeStep:
		stepID := event.Get(rule.StepID).String()
		if stepID == "" || stepID != w.stepID {
			w.stepID = stepID
			w.stepUsage = cumulativeUsage{}
		}
		*total = addUsage(*total, w.stepUsage.advance(reported))
	case scopeAttempt:
		*total = addUsage(*total, w.attemptUsage.advance(reported))
	default:
		*total = maxUsage(*total, reported)
	}
}
