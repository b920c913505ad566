package engine

import (
	"fmt"
	"strings"

	"github.com/cordon/cordon/internal/quantity"
	"github.com/cordon/cordon/sandbox/api"
)

// GuestThreadCount is added to the process limit, so that the guest's threads do not count against the workload.
const GuestThreadCount = 12

// NewOutOfMemoryError returns the error of a sandbox that reached its memory limit.
func (p *Plan) NewOutOfMemoryError() error {
	cause := "a process was killed because the sandbox ran out of memory"
	if memory := p.Spec.Linux.Resources.Memory; memory != nil && memory.Limit != nil {
		cause = "a process was killed at the sandbox's memory limit of " + quantity.FormatSize(*memory.Limit)
	}
	return api.NewError(api.ReasonOutOfMemory, cause, "Raise it with --memory.")
}

// NewProcessLimitError returns the error of a sandbox that reached its process limit.
func (p *Plan) NewProcessLimitError() error {
	cause := fmt.Sprintf("the sandbox reached its limit of %d processes and threads", *p.Spec.Linux.Resources.Pids.Limit)
	return api.NewError(api.ReasonLimit, cause, "Raise it with --pids.")
}

// NewDiskLimitError returns the error of a sandbox that exceeded its disk limit.
func (p *Plan) NewDiskLimitError() error {
	cause := "the sandbox wrote more than its disk limit of " + quantity.FormatSize(p.DiskLimit)
	return api.NewError(api.ReasonLimit, cause, "Raise it with --disk.")
}

// NewGuestCrashError returns the error of a guest that wrote stderr before it exited, or nil if stderr is empty.
func (p *Plan) NewGuestCrashError(stderr string) error {
	if stderr == "" {
		return nil
	}
	// The Go runtime aborts with one of these messages when it cannot create a thread.
	isThreadFailure := strings.Contains(stderr, "new OS thread") || strings.Contains(stderr, "pthread_create")
	if isThreadFailure && p.RequiredLimits.Pids > 0 {
		return p.NewProcessLimitError()
	}
	return api.NewError(api.ReasonSandboxFailed, "the sandbox's first process ended unexpectedly: "+stderr,
		"Run `cordon doctor`, or try again with --debug.")
}
