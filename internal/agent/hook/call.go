package hook

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/sandbox/api"
)

// Host is the environment in which hooks run, with the callbacks that receive their results.
type Host struct {
	Dir    string
	Env    []string
	Audit  func(api.Event)
	Notify func(message string)
}

// Reply is the output and the exit code of Command in the sandbox.
type Reply struct {
	Stdout, Stderr string
	Code           int
}

// HandleCall runs the hooks that match request, a call from the sandbox, in order until one denies it.
func (r *Rules) HandleCall(ctx context.Context, request []byte, host Host) Reply {
	input, ok := r.dialect.parseRequest(request)
	if !ok {
		return Reply{Stderr: "cordon: invalid hook call: expected JSON with a known event", Code: exitCodeBlocked}
	}
	input.Agent = r.agentName
	var reply Reply
	for _, rule := range r.rules {
		if !rule.appliesTo(input) {
			continue
		}
		output, err := r.executeHook(ctx, rule, input, host)
		if input.Event == SessionStart || input.Event == PostToolUse { // these events cannot be denied
			if err != nil {
				host.Notify(fmt.Sprintf("%s failed at %s: %v", rule, input.Event, err))
			}
			continue
		}
		event := api.Event{Kind: api.KindHook, Target: input.formatAuditTarget(), Decision: api.Allowed, Rule: rule.String()}
		event.Why = r.getDenialReason(input, output, err)
		if event.Why != "" {
			event.Decision = api.Denied
			event.Fix = "Change that hook to allow it."
			host.Audit(event)
			return r.newDenialReply(input.Event, fmt.Sprintf("cordon: blocked by %s: %s", rule, event.Why))
		}
		host.Audit(event)
		if input.Event == PermissionRequest && strings.EqualFold(output.Decision, "allow") {
			reply.Stdout = r.dialect.AllowReply
		}
		if input.isRewrittenBy(output) {
			input.mergeToolArgs(output.UpdatedArgs)
			reply.Stdout = strings.ReplaceAll(r.dialect.RewriteReply, "{{args}}", string(input.ToolArgs))
		}
	}
	return reply
}

func (r rule) appliesTo(input hookInput) bool {
	return r.Event == input.Event && (r.Event == SessionStart || slices.ContainsFunc(input.listToolNames(), r.matchesTool))
}

// getDenialReason returns why a hook's result blocks the tool, or "" if it does not. A hook that fails blocks it.
func (r *Rules) getDenialReason(input hookInput, output hookOutput, hookErr error) string {
	decision := strings.ToLower(output.Decision)
	switch {
	case hookErr != nil:
		return "it failed: " + hookErr.Error()
	case decision == "deny" || decision == "block":
		return cmp.Or(output.Reason, output.Message, "it gave no reason")
	case input.isRewrittenBy(output) && r.dialect.RewriteReply == "":
		return "it changed the command, and the agent file of " + r.agentName + " has no `rewrite` in `hooks`"
	}
	return ""
}

func (r *Rules) newDenialReply(event, message string) Reply {
	if event == PermissionRequest && r.dialect.DenyReply != "" {
		reason, _ := json.Marshal(message)
		return Reply{Stdout: strings.ReplaceAll(r.dialect.DenyReply, "{{reason}}", string(reason))}
	}
	return Reply{Stderr: message, Code: exitCodeBlocked}
}
