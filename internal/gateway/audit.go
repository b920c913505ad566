package gateway

import (
	"fmt"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

// Limits on a run's audit log. Past MaxAllowedEvents or MaxDeniedEvents, only the first
// event for each of up to maxOverflowTargets targets is written, so that a flood
// of repeats cannot hide a later event.
const (
	MaxAllowedEvents   = 100_000
	MaxDeniedEvents    = 10_000
	maxOverflowTargets = 1000

	maxTargetLength = 300 // in characters
	maxReasonLength = 600
)

// auditLimiter passes a bounded number of events to write.
type auditLimiter struct {
	mu              sync.Mutex
	write           func(api.Event)
	allowed, denied eventCounter
}

type eventCounter struct {
	count int
	// overflowTargets holds the targets that were written after count passed its limit.
	overflowTargets map[string]bool
}

func (l *auditLimiter) record(event api.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.write == nil {
		return
	}
	counter, limit := &l.allowed, MaxAllowedEvents
	if event.Decision == api.Denied {
		counter, limit = &l.denied, MaxDeniedEvents
	}
	counter.count++
	if counter.count > limit {
		if counter.overflowTargets[event.Target] || len(counter.overflowTargets) >= maxOverflowTargets {
			return
		}
		if counter.overflowTargets == nil {
			counter.overflowTargets = map[string]bool{}
		}
		counter.overflowTargets[event.Target] = true
		event.Why += fmt.Sprintf(" (past %d such decisions, repeats are not recorded)", limit)
	}
	event.Time = time.Now()
	l.write(event)
}

// close discards all later events.
func (l *auditLimiter) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.write = nil
}

// RecordEvent adds event, a decision made outside the gateway, to the audit log, subject to the log's limits.
func (g *Gateway) RecordEvent(event api.Event) {
	event.Target = textutil.Truncate(event.Target, maxTargetLength)
	g.audit.record(event)
}

func newEvent(kind, target, verdict string, decision policy.Decision) api.Event {
	return api.Event{
		Kind:     kind,
		Target:   textutil.Truncate(textutil.EscapeLine(target), maxTargetLength),
		Decision: verdict,
		Rule:     decision.Source.String(),
		Why:      textutil.Truncate(decision.Reason, maxReasonLength),
		Fix:      textutil.Truncate(decision.Fix, maxReasonLength),
	}
}

// allow records that decision allowed target.
func (g *Gateway) allow(kind, target string, decision policy.Decision) {
	g.audit.record(newEvent(kind, target, api.Allowed, decision))
}

// deny records that decision denied target, and returns the *deniedError to send to the client.
func (g *Gateway) deny(kind, target string, decision policy.Decision) error {
	event := newEvent(kind, target, api.Denied, decision)
	g.audit.record(event)
	return &deniedError{event}
}

// deniedError is a policy denial. Its message is the body of the 403 response.
type deniedError struct{ event api.Event }

func (e *deniedError) Error() string {
	message := "Cordon denied " + e.event.Target + ": " + e.event.Why
	if e.event.Rule != "" {
		message += "\nRule: " + e.event.Rule
	}
	if e.event.Fix != "" {
		message += "\nTo allow it: " + e.event.Fix
	}
	return message
}
