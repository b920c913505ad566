package agent

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

// rateLimitTimeout is how long an attempt may be rate limited without interruption. It is longer than the window of
// a per-minute limit. Some agents would otherwise retry forever.
const rateLimitTimeout = 90 * time.Second

// Monitor observes a run's agent through two sources: its output, which the sandbox can forge, and the model's
// responses that pass through the gateway. It is safe for concurrent use.
type Monitor struct {
	agent *Agent
	// onChange is called, without the mutex held, after the summary, the usage or the session ID may have changed.
	onChange func()
	// priorUsage is the usage of the runs that this run continues.
	priorUsage api.Usage

	mutex sync.Mutex
	// meteredUsage is counted from the model's responses.
	meteredUsage api.Usage
	// reportedUsage is counted from the agent's output, and indexed by UsageScope.
	reportedUsage [scopeCount]api.Usage
	sessionID     string
	attempt       attemptState
}

// attemptState is reset each time that the agent starts.
type attemptState struct {
	cancel func(cause error)
	// summary is the agent's last message.
	summary string
	// failureMessage is the fatal error that the agent reported, or "".
	failureMessage string
	// isTurnFinished is set from the end of a turn until the next message or tool call.
	isTurnFinished bool
	// httpStatus is the status of the model's last response.
	httpStatus       int
	rateLimitedSince time.Time
}

// NewMonitor returns a monitor for a run that continues previous, which is zero for a new conversation.
func (a *Agent) NewMonitor(previous SessionState, onChange func()) *Monitor {
	return &Monitor{
		agent:      a,
		onChange:   onChange,
		priorUsage: previous.TotalUsage,
		sessionID:  previous.ID,
		attempt:    attemptState{cancel: func(error) {}},
	}
}

// BeginAttempt resets the state for a new attempt. The monitor calls cancel if that attempt can no longer succeed.
func (m *Monitor) BeginAttempt(cancel func(cause error)) {
	m.updateState(func() { m.attempt = attemptState{cancel: cancel} })
}

// updateState calls mutate with the mutex held, and cancels the attempt if the new state is fatal.
func (m *Monitor) updateState(mutate func()) {
	m.mutex.Lock()
	mutate()
	if err := m.checkFatalState(); err != nil {
		m.attempt.cancel(err)
	}
	m.mutex.Unlock()
	m.onChange()
}

// GetProgress returns the agent's last message, the usage of this run, and the state from which another run continues.
func (m *Monitor) GetProgress() (summary string, usage api.Usage, session SessionState) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	usage = m.computeUsage()
	session = SessionState{ID: m.sessionID, TotalUsage: addUsage(m.priorUsage, usage)}
	return strings.TrimSpace(m.attempt.summary), usage, session
}

// IsTurnFinished reports whether the agent has ended its turn without reporting a failure.
func (m *Monitor) IsTurnFinished() bool {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.attempt.isTurnFinished && m.attempt.failureMessage == ""
}

// ClassifyOutcome returns the outcome of the attempt. exitErr is the error for the process's exit status, or nil.
func (m *Monitor) ClassifyOutcome(exitErr error) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if err := m.checkTokenLimit(); err != nil {
		return err
	}
	if exitErr == nil && m.attempt.failureMessage == "" {
		return m.checkBlocked()
	}
	switch m.attempt.httpStatus {
	case http.StatusUnauthorized, http.StatusForbidden:
		return m.newAuthError()
	case http.StatusTooManyRequests:
		return m.newRateLimitError()
	}
	if err := m.checkBlocked(); err != nil {
		return err
	}
	if m.attempt.failureMessage != "" {
		return api.NewError(api.ReasonCommandFailed, m.agent.Name+" failed: "+formatInline(m.attempt.failureMessage), "")
	}
	return exitErr
}

// computeUsage returns the maximum over all sources, because each source can miss requests.
func (m *Monitor) computeUsage() api.Usage {
	usage := maxUsage(m.meteredUsage, subtractUsage(m.reportedUsage[scopeConversation], m.priorUsage))
	usage = maxUsage(usage, m.reportedUsage[scopeAttempt])
	return maxUsage(usage, m.reportedUsage[scopeStep])
}

// checkFatalState returns the reason to cancel the attempt, or nil.
func (m *Monitor) checkFatalState() error {
	if err := m.checkTokenLimit(); err != nil {
		return err
	}
	if m.agent.IsInteractive() {
		return nil // the user or the calling program sees the agent's errors, and decides
	}
	attempt := &m.attempt
	if attempt.httpStatus == http.StatusUnauthorized {
		return m.newAuthError()
	}
	hasTimedOut := !attempt.rateLimitedSince.IsZero() && time.Since(attempt.rateLimitedSince) > rateLimitTimeout
	if attempt.httpStatus == http.StatusTooManyRequests && hasTimedOut {
		return m.newRateLimitError()
	}
	return nil
}

func (m *Monitor) checkTokenLimit() error {
	limit := m.agent.options.Request.MaxTokens
	tokenCount := countLimitedTokens(m.computeUsage())
	if limit <= 0 || tokenCount <= limit {
		return nil
	}
	return api.NewError(api.ReasonLimit,
		fmt.Sprintf("%s used %d tokens, and --max-tokens allows %d", m.agent.Name, tokenCount, limit),
		"Its work so far is kept. To continue, use `cordon say RUN TEXT`, with a higher --max-tokens if necessary.")
}

// checkBlocked searches the summary for a line that starts with blockedPrefix, ignoring Markdown markup.
func (m *Monitor) checkBlocked() error {
	const markup = " \t\r\n*_`#>"
	for line := range strings.Lines(m.attempt.summary) {
		line = strings.ReplaceAll(strings.Trim(line, markup), "**", "")
		if reason, ok := strings.CutPrefix(line, blockedPrefix); ok {
			return api.NewError(api.ReasonBlocked,
				m.agent.Name+" is blocked: "+cmp.Or(formatInline(reason), "see its last message"),
				"Give it what it needs, and continue with `cordon say RUN TEXT`.")
		}
	}
	return nil
}

func (m *Monitor) newAuthError() error {
	account := m.agent.account
	switch {
	case account == nil:
		return api.NewError(api.ReasonAuthFailed, m.agent.Name+"'s credential was refused", "Check the secret that it uses.")
	case account.Variable == "":
		return api.NewError(api.ReasonAuthFailed, account.endpoint.Host+" refused a request without a credential",
			"Name the variable of its API key in the provider's settings in "+account.baseURLSource+".")
	case account.Subscription:
		return api.NewError(api.ReasonAuthFailed,
			fmt.Sprintf("%s refused the token in %s: the login has expired or was revoked",
				account.endpoint.Host, account.Variable),
			describeSubscriptionSetup([]Credential{account.Credential})+" Cordon never refreshes a login.")
	}
	return api.NewError(api.ReasonAuthFailed,
		fmt.Sprintf("%s refused the key in %s", account.endpoint.Host, account.Variable),
		"Set "+account.Variable+" to a valid key that may use this model.")
}

func (m *Monitor) newRateLimitError() error {
	return api.NewError(api.ReasonRateLimited, m.agent.Name+" is over the model's rate limit or quota",
		"Its work so far is kept. When the limit has reset, continue with `cordon say RUN continue`.")
}

// formatInline converts untrusted text to one escaped line of at most 400 characters.
func formatInline(text string) string {
	return textutil.EscapeLine(textutil.Truncate(strings.Join(strings.Fields(text), " "), 400))
}
