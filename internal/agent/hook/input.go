package hook

import (
	"cmp"
	"encoding/json"
	"maps"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cordon/cordon/internal/textutil"
)

// hookInput is the JSON document that a hook reads from stdin.
type hookInput struct {
	Event      string          `json:"event"`
	ToolID     string          `json:"tool_id,omitempty"`
	ToolArgs   json.RawMessage `json:"tool_args,omitempty"`
	ToolOutput string          `json:"tool_output,omitempty"`
	Command    string          `json:"command,omitempty"`
	Agent      string          `json:"agent"`
	// ToolName is the agent's own name for the tool.
	ToolName string `json:"tool_name,omitempty"`
}

// parseRequest converts an agent's hook call. It accepts the format that Claude Code, Codex and Gemini CLI share,
// and Spettro's. ok is false unless request is valid JSON with one of the dialect's events.
func (d Dialect) parseRequest(request []byte) (input hookInput, ok bool) {
	if !json.Valid(request) {
		return hookInput{}, false
	}
	getField := func(commonPath, spettroPath string) gjson.Result {
		value := gjson.GetBytes(request, commonPath)
		if value.Exists() {
			return value
		}
		return gjson.GetBytes(request, spettroPath)
	}
	requestedEvent := getField("hook_event_name", "event").String()
	for event, agentEvent := range d.Events {
		if agentEvent == requestedEvent {
			input.Event = event
		}
	}
	input.ToolName = getField("tool_name", "tool_id").String()
	input.ToolID = cmp.Or(d.Tools[input.ToolName], input.ToolName)
	input.ToolArgs = json.RawMessage(getField("tool_input", "tool_args").Raw)
	input.ToolOutput = extractToolOutput(getField("tool_response", "tool_output"))
	if input.ToolID == shellToolID {
		input.Command = getField("tool_input.command", "tool_args.command").String()
	}
	input.Command = cmp.Or(input.Command, gjson.GetBytes(request, "command").String())
	return input, input.Event != ""
}

// extractToolOutput returns the text that a tool printed, or else its whole result as JSON.
func extractToolOutput(result gjson.Result) string {
	switch {
	case result.IsObject() && result.Get("stdout").Exists():
		return result.Get("stdout").String() + result.Get("stderr").String()
	case result.IsObject() && result.Get("llmContent").Type == gjson.String:
		return result.Get("llmContent").String()
	}
	return result.String()
}

// listToolNames returns the names against which a rule's matcher is tested.
func (in *hookInput) listToolNames() []string {
	if in.ToolID == shellToolID {
		return []string{in.ToolID, in.ToolName, "shell", "bash"}
	}
	return []string{in.ToolID, in.ToolName}
}

func (in *hookInput) formatAuditTarget() string {
	return textutil.Truncate(strings.TrimSpace(in.Event+" "+in.ToolID+" "+in.Command), 200)
}

// isRewrittenBy reports whether output changes the tool's arguments. Only a shell command can be changed.
func (in *hookInput) isRewrittenBy(output hookOutput) bool {
	return in.Event == PreToolUse && in.ToolID == shellToolID && len(output.UpdatedArgs) > 0
}

// mergeToolArgs overrides the keys in updates and keeps the others, so that one hook works for agents whose tools
// have different arguments.
func (in *hookInput) mergeToolArgs(updates map[string]json.RawMessage) {
	var original map[string]json.RawMessage
	_ = json.Unmarshal(in.ToolArgs, &original)
	merged := map[string]json.RawMessage{}
	maps.Copy(merged, original)
	maps.Copy(merged, updates)
	in.ToolArgs, _ = json.Marshal(merged)
	_ = json.Unmarshal(merged["command"], &in.Command)
}
