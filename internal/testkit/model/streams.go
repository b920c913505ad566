package model

import (
	"fmt"
	"io"
	"net/http"
	"strings"
)

// streamEncoder writes a step as one API's stream of events.
type streamEncoder func(w io.Writer, step Step, id string)

func findStreamEncoder(path string) (streamEncoder, bool) {
	switch {
	case strings.HasSuffix(path, "/messages"):
		return writeAnthropicStream, true
	case strings.HasSuffix(path, "/responses"):
		return writeOpenAIStream, true
	case strings.HasSuffix(path, ":streamGenerateContent"):
		return writeGoogleStream, true
	}
	return nil, false
}

// writeEvent writes a server-sent event whose data is an object with the type kind and the formatted members.
func writeEvent(w io.Writer, kind, members string, args ...any) {
	if members != "" {
		members = "," + fmt.Sprintf(members, args...)
	}
	fmt.Fprintf(w, "event: %s\ndata: {\"type\":%q%s}\n\n", kind, kind, members)
}

func writeAnthropicStream(w io.Writer, step Step, id string) {
	if step.streamErrorCode != "" {
		writeEvent(w, "error", `"error":{"type":%q,"message":"The request failed."}`, step.streamErrorCode)
		return
	}
	block, delta, stop := `{"type":"text","text":""}`, fmt.Sprintf(`{"type":"text_delta","text":%s}`,
		quoteJSON(step.text)), "end_turn"
	if step.tool != "" {
		block = fmt.Sprintf(`{"type":"tool_use","id":"toolu_%s","name":%q,"input":{}}`, id, step.tool)
		delta, stop = fmt.Sprintf(`{"type":"input_json_delta","partial_json":%s}`, quoteJSON(step.input)), "tool_use"
	}
	writeEvent(w, "message_start",
		`"message":{"id":"msg_%s","type":"message","role":"assistant","model":"claude-sonnet-4-6",`+
			`"content":[],"usage":{"input_tokens":%d,"output_tokens":1}}`, id, InputTokens)
	writeEvent(w, "content_block_start", `"index":0,"content_block":%s`, block)
	writeEvent(w, "content_block_delta", `"index":0,"delta":%s`, delta)
	writeEvent(w, "content_block_stop", `"index":0`)
	writeEvent(w, "message_delta", `"delta":{"stop_reason":%q},"usage":{"output_tokens":%d}`, stop, OutputTokens)
	writeEvent(w, "message_stop", "")
}

func writeOpenAIStream(w io.Writer, step Step, id string) {
	if step.streamErrorCode != "" {
		writeEvent(w, "response.failed", `"response":{"id":"resp_%s","status":"failed",`+
			`"error":{"code":%q,"message":"The request failed."}}`, id, step.streamErrorCode)
		return
	}
	item := fmt.Sprintf(`{"type":"message","id":"msg_%s","role":"assistant","status":"completed",`+
		`"content":[{"type":"output_text","text":%s,"annotations":[]}]}`, id, quoteJSON(step.text))
	if step.tool == codeTool {
		item = fmt.Sprintf(`{"type":"custom_tool_call","id":"ctc_%s","call_id":"call_%[1]s","name":%q,"input":%s}`,
			id, step.tool, quoteJSON(step.input))
	} else if step.tool != "" {
		item = fmt.Sprintf(`{"type":"function_call","id":"fc_%s","call_id":"call_%[1]s",`+
			`"status":"completed","name":%q,"arguments":%s}`,
			id, step.tool, quoteJSON(step.input))
	}
	writeEvent(w, "response.created", `"response":{"id":"resp_%s","created_at":1,"model":"test"}`, id)
	writeEvent(w, "response.output_item.added", `"output_index":0,"item":%s`, item)
	if step.tool == "" {
		writeEvent(w, "response.output_text.delta", `"item_id":"msg_%s","output_index":0,"content_index":0,"delta":%s`, id,
			quoteJSON(step.text))
	}
	writeEvent(w, "response.output_item.done", `"output_index":0,"item":%s`, item)
	writeEvent(w, "response.completed",
		`"response":{"id":"resp_%s","usage":{"input_tokens":%d,"output_tokens":%d,"total_tokens":%d}}`,
		id, InputTokens, OutputTokens, InputTokens+OutputTokens)
}

func writeGoogleStream(w io.Writer, step Step, _ string) {
	if step.streamErrorCode != "" {
		fmt.Fprintf(w, `data: {"error":{"status":%q,"message":"The request failed."}}`+"\n\n", step.streamErrorCode)
		return
	}
	part := fmt.Sprintf(`{"text":%s}`, quoteJSON(step.text))
	if step.tool != "" {
		part = fmt.Sprintf(`{"functionCall":{"name":%q,"args":%s}}`, step.tool, step.input)
	}
	fmt.Fprintf(w, `data: {"candidates":[{"content":{"role":"model","parts":[%s]},"finishReason":"STOP"}],`+
		`"usageMetadata":{"promptTokenCount":%d,"candidatesTokenCount":%d,"totalTokenCount":%d}}`+"\n\n",
		part, InputTokens, OutputTokens, InputTokens+OutputTokens)
}

// writeHTTPError writes an error that the clients of all three APIs can read.
func writeHTTPError(w http.ResponseWriter, status int) {
	kind := "api_error"
	switch status {
	case http.StatusUnauthorized:
		kind = "authentication_error"
	case http.StatusTooManyRequests:
		kind = "rate_limit_error"
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"type":"error","error":{"type":%q,"code":%d,"message":%q}}`, kind, status, http.StatusText(status))
}

// writeGeminiRoutingResponse responds to the request with which Gemini CLI selects a model.
func writeGeminiRoutingResponse(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"candidates":[{"content":{"role":"model","parts":[{"text":%s}]},"finishReason":"STOP"}]}`,
		quoteJSON(`{"complexity_reasoning":"a test","complexity_score":1}`))
}
