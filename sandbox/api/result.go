package api

import (
	"slices"
	"syscall"
	"time"
)

// ResultSchema is the version of Result's JSON form.
const ResultSchema = 1

// State is the stage of a run.
type State string

// The states. The last four are final.
const (
	StateQueued      State = "queued"
	StateRunning     State = "running"
	StateNeedsInput  State = "needs_input"
	StatePaused      State = "paused"
	StateDone        State = "done"
	StateFailed      State = "failed"
	StateBlocked     State = "blocked"
	StateInterrupted State = "interrupted"
)

// Ended reports whether the state is final.
func (s State) Ended() bool {
	return s == StateDone || s == StateFailed || s == StateBlocked || s == StateInterrupted
}

// Review says whether a run's changes have been merged or discarded.
type Review string

// The review states.
const (
	ReviewNone      Review = "none"
	ReviewPending   Review = "pending"
	ReviewMerged    Review = "merged"
	ReviewDiscarded Review = "discarded"
)

// Result is the record of a run, as `cordon show --json` prints it.
type Result struct {
	Schema int    `json:"schema"`
	ID     int    `json:"id"`
	Name   string `json:"name"`
	State  State  `json:"state"`
	Review Review `json:"review"`
	// ExitCode is nil, and Reason empty, until the run ends.
	ExitCode *int   `json:"exit_code"`
	Reason   Reason `json:"reason"`
	// Cause and Fix say in words why a run did not succeed, and what to do.
	Cause string `json:"cause,omitempty"`
	Fix   string `json:"fix,omitempty"`

	Command []string `json:"command"`
	// CommandExitCode is the workload's own code, or nil if it never exited.
	CommandExitCode *int   `json:"command_exit_code"`
	Agent           string `json:"agent,omitempty"`
	// Billing says which of the agent's credentials was used.
	Billing string `json:"billing,omitempty"`
	Engine  string `json:"engine"`
	// Image is "host", or a reference pinned by digest.
	Image        string `json:"image"`
	BaseCommit   string `json:"base_commit"`
	PolicyDigest string `json:"policy_digest"`
	From         []int  `json:"from,omitempty"`
	// Imported marks a run from another clone, whose result, apart from its changes, is not verified.
	Imported bool `json:"imported,omitempty"`
	// Uncollected says that the run's changes have not been read in full, so Changes and Commits are not known yet.
	Uncollected bool `json:"uncollected,omitempty"`

	Started  time.Time  `json:"started"`
	Ended    *time.Time `json:"ended"`
	Attempts int        `json:"attempts"`

	// Summary is the agent's last message.
	Summary string    `json:"summary"`
	Checks  []Check   `json:"checks,omitempty"`
	Changes []Change  `json:"changes"`
	Commits []Commit  `json:"commits"`
	Stashes []Commit  `json:"stashes,omitempty"` // oldest first
	LeftOut []LeftOut `json:"left_out,omitempty"`
	Denied  []Denial  `json:"denied"`
	Usage   Usage     `json:"usage"`
	Ports   []Port    `json:"ports,omitempty"`
	// AuditError says why the audit log lacks events, if it does.
	AuditError string `json:"audit_error,omitempty"`
	// Question is what a run in StateNeedsInput waits for.
	Question string `json:"question,omitempty"`
	// Overlaps and Conflicts are set in a list of runs, for a pending one: the other
	// pending runs that change the same files, and whether it no longer merges cleanly.
	Overlaps  []int `json:"overlaps,omitempty"`
	Conflicts bool  `json:"conflicts,omitempty"`
	// Notes are other things that a reviewer should know.
	Notes []string `json:"notes,omitempty"`
}

// AddNotes appends those of notes that r.Notes does not have yet.
func (r *Result) AddNotes(notes ...string) {
	for _, note := range notes {
		if !slices.Contains(r.Notes, note) {
			r.Notes = append(r.Notes, note)
		}
	}
}

// Err returns how a run ended as an error: nil for success, and for a run
// that has not ended.
func (r *Result) Err() error {
	if r.ExitCode == nil || r.Reason == ReasonOK {
		return nil
	}
	failure := &Error{Reason: r.Reason, Cause: r.Cause, Fix: r.Fix}
	if r.Reason == ReasonInterrupted {
		failure.Signal = syscall.Signal(*r.ExitCode - ExitSignal)
	}
	return failure
}

// ChangeKind is what happened to a file.
type ChangeKind string

// The kinds of change.
const (
	Added    ChangeKind = "added"
	Modified ChangeKind = "modified"
	Deleted  ChangeKind = "deleted"
	Renamed  ChangeKind = "renamed"
)

// Change is one changed file.
type Change struct {
	Path    string     `json:"path"`
	Kind    ChangeKind `json:"kind"`
	OldPath string     `json:"old_path,omitempty"`
	// Flagged marks a file that is executed automatically on the host or in CI.
	Flagged    bool   `json:"flagged"`
	FlagReason string `json:"flag_reason,omitempty"`
	Insertions int    `json:"insertions"`
	Deletions  int    `json:"deletions"`
	Binary     bool   `json:"binary,omitempty"`
}

// Commit is one commit that the workload made.
type Commit struct {
	ID      string `json:"id"`
	Subject string `json:"subject"`
	Branch  string `json:"branch,omitempty"`
	// Flagged lists the flagged files that the commit touches.
	Flagged []string `json:"flagged,omitempty"`
}

// Check is the outcome of one --verify command.
type Check struct {
	Command  string `json:"command"`
	ExitCode int    `json:"exit_code"`
	// Output is the end of what it printed.
	Output string `json:"output"`
}

// LeftOut is something that the workload wrote and that is not in the changeset.
type LeftOut struct {
	Path string `json:"path"`
	Why  string `json:"why"`
	Fix  string `json:"fix,omitempty"`
}

// Denial counts the times that policy refused one thing.
type Denial struct {
	Kind   string `json:"kind"` // network, request, secret, command, file or hook
	Target string `json:"target"`
	Count  int    `json:"count"`
	// Rule is the file and line that denied it, if one did.
	Rule string `json:"rule,omitempty"`
	// Fix is the flag or the edit that would allow it.
	Fix string `json:"fix,omitempty"`
}

// Usage is what an agent spent in one run.
type Usage struct {
	InputTokens      int64   `json:"input_tokens"`
	OutputTokens     int64   `json:"output_tokens"`
	CacheReadTokens  int64   `json:"cache_read_tokens,omitempty"`
	CacheWriteTokens int64   `json:"cache_write_tokens,omitempty"`
	CostUSD          float64 `json:"cost_usd,omitempty"`
}
