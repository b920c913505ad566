package store

import (
	"fmt"
	"slices"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/sandbox/api"
)

// SandboxState is the stage of a sandbox's lifecycle.
type SandboxState string

// The sandbox states, in order.
const (
	// SandboxCreated means that the sandbox has an ID and may exist in its engine.
	SandboxCreated SandboxState = "created"
	// SandboxStarted means that its workload may be running.
	SandboxStarted SandboxState = "started"
	// SandboxExited means that its workload has ended and its diff has not been read.
	SandboxExited SandboxState = "exited"
	// SandboxCollected means that its diff holds nothing that the run still needs.
	SandboxCollected SandboxState = "collected"
	// SandboxRemoved means that the engine has deleted it.
	SandboxRemoved SandboxState = "removed"
)

// transitions lists the states that may follow each state. A sandbox whose workload never started has nothing to
// collect, so it may skip to SandboxCollected. No other state leads to SandboxRemoved.
var transitions = map[SandboxState][]SandboxState{
	SandboxCreated:   {SandboxStarted, SandboxCollected},
	SandboxStarted:   {SandboxExited},
	SandboxExited:    {SandboxCollected},
	SandboxCollected: {SandboxRemoved},
}

// SandboxRole says what a sandbox runs.
type SandboxRole string

// The sandbox roles. Only the diff of a RoleTask sandbox becomes the run's changes.
const (
	RoleTask  SandboxRole = "task"
	RoleCheck SandboxRole = "check"
	RoleSetup SandboxRole = "setup"
)

// Sandbox is a run's entry for one sandbox. It is stored before the sandbox exists, and is all that a later process
// needs to collect and remove it.
type Sandbox struct {
	Ref    engine.SandboxRef `json:"box"`
	Engine string            `json:"engine"`
	Role   SandboxRole       `json:"role"`
	State  SandboxState      `json:"state"`
}

// TransitionError reports a change of state that the lifecycle does not allow.
type TransitionError struct {
	SandboxID string
	From, To  SandboxState
}

func (e *TransitionError) Error() string {
	return fmt.Sprintf("invalid transition of sandbox %s from %s to %s", e.SandboxID, e.From, e.To)
}

// IsDirty reports whether sandbox's diff may hold work that r.Changes lacks.
//
// The transition to SandboxStarted is saved only when r has changes: until those are applied in full, the diff
// must not replace them. Without changes any diff is valid, so a warm run saves one write, and a sandbox that is
// stored as SandboxCreated may have run.
func (r *Record) IsDirty(sandbox *Sandbox) bool {
	if sandbox.Role != RoleTask || r.Result.Review == api.ReviewDiscarded {
		return false
	}
	if sandbox.State == SandboxCreated {
		return !r.HasChanges()
	}
	return sandbox.State == SandboxStarted || sandbox.State == SandboxExited
}

// HasUncollectedWork reports whether any sandbox is dirty. While one is, r.Changes is incomplete.
func (r *Record) HasUncollectedWork() bool { return slices.ContainsFunc(r.Sandboxes, r.IsDirty) }

// HasSandboxes reports whether any of the run's sandboxes may still exist.
func (r *Record) HasSandboxes() bool {
	return slices.ContainsFunc(r.Sandboxes, func(sandbox *Sandbox) bool { return sandbox.State != SandboxRemoved })
}
