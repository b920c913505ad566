package api

import "time"

// Event is one line of a run's audit log: a policy decision that the host made.
type Event struct {
	Time   time.Time `json:"time"`
	Kind   string    `json:"kind"` // as in Denial
	Target string    `json:"target"`
	// Decision is Allowed or Denied.
	Decision string `json:"decision"`
	// Rule is the file and line that decided.
	Rule string `json:"rule,omitempty"`
	Why  string `json:"why,omitempty"`
	Fix  string `json:"fix,omitempty"`
	// Suppressed marks a denial that a result leaves out: an optional host of the agent.
	Suppressed bool `json:"harmless,omitempty"`
}

// The decisions.
const (
	Allowed = "allow"
	Denied  = "deny"
)

// The kinds of Event and Denial.
const (
	KindNetwork = "network" // target HOST:PORT
	KindRequest = "request" // target METHOD HOST[:PORT]/PATH
	KindSecret  = "secret"  // target NAME@HOST
	KindCommand = "command"
	KindFile    = "file"
	KindHook    = "hook"
)
