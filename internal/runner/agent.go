package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"

	"github.com/cordon/cordon/internal/agent"
	"github.com/cordon/cordon/internal/agent/hook"
	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/gateway"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/internal/supervisor"
	"github.com/cordon/cordon/internal/termutil"
	"github.com/cordon/cordon/internal/wire"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

// agentWorkload runs a coding agent.
type agentWorkload struct {
	config   Config
	job      *job
	agent    *agent.Agent
	record   *store.Run
	auditLog *store.AuditLog
	monitor  *agent.Monitor
	// stdout is the request's, and for a shim also feeds monitor.
	stdout io.Writer
	queue  promptQueue

	// prompts are those of all earlier turns, oldest first.
	prompts []string
	// outputFileErr is the result of the last delivery of the files that the agent's arguments name.
	outputFileErr error

	// progressMutex guards savedState, which is the session state as it was last saved.
	progressMutex sync.Mutex
	savedState    agent.SessionState
}

func newAgentWorkload(config Config, job *job, record *store.Run, auditLog *store.AuditLog) *agentWorkload {
	request := job.request
	w := &agentWorkload{
		config:   config,
		job:      job,
		agent:    job.agent,
		record:   record,
		auditLog: auditLog,
		stdout:   request.Stdout,
		prompts:  slices.Clone(job.history.prompts),
	}
	w.monitor = job.agent.NewMonitor(job.history.getSessionState(), w.saveProgress)
	if request.Agent.Passthrough && request.Stdout != nil && termutil.Detect(request.Stdin, request.Stdout) == nil {
		w.stdout = w.monitor.TeeOutput(request.Stdout)
	}
	if request.Agent.Prompt != "" {
		w.queue.open() // a prompt that arrives before the first turn follows it
	}
	return w
}

func (w *agentWorkload) getStdout() io.Writer { return w.stdout }

func (w *agentWorkload) getPromptQueue() supervisor.PromptQueue { return &w.queue }

// instrumentGateway meters the model's responses. It also suppresses approvals and warnings for the agent's
// optional hosts.
func (w *agentWorkload) instrumentGateway(config *gateway.Config) {
	audit, requestApproval := config.Audit, config.RequestApproval
	config.OnResponse = w.monitor.ObserveResponse
	config.Audit = func(event api.Event) {
		isDeniedHost := event.Kind == api.KindNetwork && event.Decision == api.Denied
		event.Suppressed = isDeniedHost && w.agent.IsOptionalHost(event.Target)
		audit(event)
	}
	config.RequestApproval = func(ctx context.Context, host string, port uint16) bool {
		return !w.agent.IsOptionalHost(policy.FormatTarget(host, port)) && requestApproval(ctx, host, port)
	}
}

// handleHookCall runs the user's hooks for an event that the agent has reached.
func (w *agentWorkload) handleHookCall(ctx context.Context, request []byte) []byte {
	reply := w.agent.HookRules().HandleCall(ctx, request, hook.Host{
		Dir:    w.config.Tree.Root,
		Env:    append(os.Environ(), "CORDON_RUN="+strconv.Itoa(w.record.Result.ID)),
		Audit:  w.auditLog.Add,
		Notify: w.config.Notify,
	})
	encoded, _ := json.Marshal(wire.CallReply(reply)) // the type has nothing that can fail to encode
	return encoded
}

// saveProgress copies the monitor's summary and usage to the record. It saves once for each response of the model,
// so a crash loses at most the last one.
func (w *agentWorkload) saveProgress() {
	w.progressMutex.Lock()
	defer w.progressMutex.Unlock()
	summary, usage, state := w.monitor.GetProgress()
	change := func(record *store.Record) {
		record.Result.Summary = summary
		record.Result.Usage = usage
	}
	if state == w.savedState {
		w.record.Mutate(change)
		return
	}
	// A failure here loses nothing yet, and the run's final save reports it.
	w.savedState = state
	_ = state.Save(w.record.Path(""))
	_ = w.record.Update(change)
}

func (w *agentWorkload) deliverOutputs(ctx context.Context, diff *engine.Diff) {
	w.outputFileErr = w.agent.ExportOutputFiles(ctx, diff.Home)
}

func (w *agentWorkload) adjustOutcome(outcome error) error {
	if prompt := w.queue.take(); prompt != "" {
		w.noteUndeliveredPrompt(prompt)
	}
	if w.job.request.Agent.Passthrough {
		outcome = w.finishShimRun(outcome)
	}
	if w.outputFileErr == nil {
		return outcome
	}
	w.record.AddNotes("Could not " + w.outputFileErr.Error() + ".")
	return cmp.Or(outcome, api.NewError(api.ReasonSandboxFailed, w.outputFileErr.Error(),
		"Name a writable file, or a path in the workspace."))
}

func (w *agentWorkload) noteUndeliveredPrompt(prompt string) {
	w.record.AddNotes("The run ended before the agent received this prompt: " + prompt)
}

// finishShimRun ends a shim's run as the agent itself would have ended.
func (w *agentWorkload) finishShimRun(outcome error) error {
	if tee, ok := w.stdout.(agent.TeeWriter); ok {
		_ = tee.Close()
	}
	workingDir := filepath.Join(w.config.Tree.Root, w.job.subdir)
	if err := w.agent.ExportTranscripts(agent.OpenConversation(w.record.Path("")), workingDir); err != nil {
		w.config.Notify(fmt.Sprintf("could not copy the transcript to the host: %v; the run's copy is in %s",
			err, w.record.Path(agent.ConversationDir)))
	}
	// Some callers send SIGTERM as soon as they have the answer.
	code := w.record.Result.CommandExitCode
	if api.Explain(outcome).Signal == syscall.SIGTERM && (w.monitor.IsTurnFinished() || code != nil && *code == 0) {
		return nil
	}
	return outcome
}
