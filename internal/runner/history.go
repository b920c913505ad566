package runner

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/agent"
	"github.com/cordon/cordon/sandbox/api"
)

// history is what precedes an agent's first turn in a run.
type history struct {
	// conversation is the newest one that an earlier run of the same agent left, or nil.
	conversation *agent.Conversation
	// prompts are those of the earlier runs, oldest first.
	prompts []string
	// subdir is where the continued run started, or "" if there is none.
	subdir string
}

// loadHistory follows request.Resume back through the runs that it continues.
func (r *Runner) loadHistory(ctx context.Context, request *api.AgentRequest) (*history, error) {
	if request.Resume == 0 {
		return &history{}, nil
	}
	record, err := r.Load(ctx, strconv.Itoa(request.Resume))
	if err != nil {
		return nil, err
	}
	runs := r.config.Tree.Store
	loaded := &history{subdir: cmp.Or(record.Subdir, ".")}
	// The chain ends at a run that continues none, or that gc has removed.
	for err == nil && record.Request.Agent != nil && record.Request.Agent.Resume < record.Result.ID {
		if loaded.conversation == nil && strings.EqualFold(record.Result.Agent, request.Name) {
			loaded.conversation = agent.OpenConversation(runs.Dir(record.Result.ID))
		}
		loaded.prompts = append(loaded.prompts, record.Request.Agent.Prompt)
		record, err = runs.Load(record.Request.Agent.Resume)
	}
	slices.Reverse(loaded.prompts)
	return loaded, nil
}

func (h *history) getSessionState() agent.SessionState {
	if h.conversation == nil {
		return agent.SessionState{}
	}
	return h.conversation.SessionState
}

// prependHistory returns prompt for an agent that cannot resume, and so has not seen earlierPrompts.
func prependHistory(earlierPrompts []string, prompt string) string {
	earlier := strings.TrimSpace(strings.Join(earlierPrompts, "\n\n"))
	if earlier == "" {
		return prompt
	}
	return "Earlier you were told this, and the files hold your work on it:\n\n" + earlier + "\n\nNow:\n\n" + prompt
}
