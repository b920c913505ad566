package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"syscall"

	"github.com/cordon/cordon/internal/agent"
	"github.com/cordon/cordon/internal/supervisor"
	"github.com/cordon/cordon/internal/wire"
	"github.com/cordon/cordon/sandbox/api"
)

// runAttempt fills the agent's home directory and runs one turn, and one more for each batch of queued prompts.
func (w *agentWorkload) runAttempt(ctx context.Context, current attempt) error {
	conversation := cmp.Or(agent.OpenConversation(w.record.Path("")), w.job.history.conversation)
	home, notes := w.agent.OpenHomeArchive(conversation)
	defer home.Close()
	w.record.AddNotes(notes...)
	if err := current.session.Guest.ExtractArchive(ctx, current.homeDir, nil, home); err != nil {
		return supervisor.WrapGuestError(err)
	}
	prompt := w.job.request.Agent.Prompt
	if current.previousFailure != nil {
		prompt = formatRetryPrompt(current.previousFailure)
	}
	for resume := conversation != nil; ; resume = true {
		outcome := w.runTurn(ctx, current, prompt, resume)
		prompt = w.queue.take()
		if prompt == "" {
			return outcome
		}
		reason := api.Explain(outcome).Reason
		canContinue := reason == api.ReasonOK || reason == api.ReasonBlocked || reason.Retryable()
		if ctx.Err() != nil || !canContinue {
			w.noteUndeliveredPrompt(prompt)
			return outcome
		}
	}
}

// formatRetryPrompt tells the agent why its last attempt was not accepted.
func formatRetryPrompt(failure error) string {
	prompt := fmt.Sprintf("The task is not done: %v.", failure)
	if check, ok := errors.AsType[checkError](failure); ok && strings.TrimSpace(check.output) != "" {
		prompt += "\nThe end of its output:\n\n" + strings.ToValidUTF8(strings.ReplaceAll(check.output, "\x00", ""), "?")
	}
	return prompt + "\nYour changes so far are in place, in a fresh sandbox. Fix the cause, and finish the task."
}

// runTurn starts the agent once, and returns its outcome. An empty prompt makes it interactive.
func (w *agentWorkload) runTurn(ctx context.Context, current attempt, prompt string, resume bool) error {
	turn := agent.Turn{Prompt: prompt}
	_, _, state := w.monitor.GetProgress()
	if resume && w.agent.CanResume(&state) {
		turn.Session = &state
	} else if prompt != "" {
		turn.Prompt = prependHistory(w.prompts, prompt)
	}
	w.prompts = append(w.prompts, prompt)

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	w.monitor.BeginAttempt(cancel)
	exit, err := w.executeAgent(ctx, current, turn)
	if err == nil {
		setCommandExitCode(w.record, exit)
	}
	switch {
	case ctx.Err() != nil:
		return supervisor.GetStopCause(ctx)
	case err != nil:
		return err
	case exit.Signal == syscall.SIGINT && prompt == "":
		return api.NewInterruptedError(syscall.SIGINT) // Ctrl-C reaches the agent, not Cordon
	}
	outcome := w.monitor.ClassifyOutcome(supervisor.CheckExit(api.ReasonCommandFailed, w.agent.Name, exit))
	return current.console.CheckOutput(outcome)
}

func (w *agentWorkload) executeAgent(ctx context.Context, current attempt, turn agent.Turn) (wire.ExitStatus, error) {
	args, stdin := w.agent.BuildCommand(turn)
	command := current.session.NewCommand(args...)
	if turn.Prompt == "" {
		return current.console.Execute(ctx, current.session, command)
	}
	w.queue.open()
	progress := w.monitor.NewProgressWriter(current.console.Stdout)
	defer progress.Close()
	stdio := wire.Stdio{Out: progress, Err: current.console.Stderr}
	if stdin != "" {
		stdio.In = strings.NewReader(stdin)
	}
	return current.session.Execute(ctx, command, stdio)
}

// promptQueue holds the prompts that arrive during a turn. It implements supervisor.PromptQueue.
type promptQueue struct {
	mutex   sync.Mutex
	isOpen  bool
	prompts []string
}

func (q *promptQueue) open() {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.isOpen = true
}

func (q *promptQueue) EnqueuePrompt(prompt string) bool {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if q.isOpen {
		q.prompts = append(q.prompts, prompt)
	}
	return q.isOpen
}

// take empties the queue and returns its prompts as one. If there were none, it closes the queue.
func (q *promptQueue) take() string {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	joined := strings.Join(q.prompts, "\n\n")
	q.prompts = nil
	q.isOpen = joined != ""
	return joined
}
