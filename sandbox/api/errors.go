package api

import (
	"context"
	"errors"
	"slices"
	"syscall"

	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/policy"
)

// Reason says why a run or a command ended.
type Reason string

// The reasons, in the order of their exit codes.
const (
	ReasonOK                Reason = "ok"
	ReasonCommandFailed     Reason = "command_failed"
	ReasonVerifyFailed      Reason = "verify_failed"
	ReasonNoChanges         Reason = "no_changes"
	ReasonOutOfMemory       Reason = "out_of_memory"
	ReasonLimit             Reason = "limit"
	ReasonRateLimited       Reason = "rate_limited"
	ReasonBlocked           Reason = "blocked"
	ReasonMergeConflict     Reason = "merge_conflict"
	ReasonNeedsReview       Reason = "needs_review"
	ReasonRetriesExhausted  Reason = "retries_exhausted"
	ReasonBadInput          Reason = "bad_input" // never in a result: nothing was started
	ReasonMissingDependency Reason = "missing_dependency"
	ReasonAuthFailed        Reason = "auth_failed"
	ReasonSandboxFailed     Reason = "sandbox_failed"
	ReasonInternalError     Reason = "internal_error"
	ReasonTimeout           Reason = "timeout"
	ReasonInterrupted       Reason = "interrupted"
)

// The exit codes of every command. An interruption is ExitSignal plus the
// signal's number.
const (
	ExitOK          = 0
	ExitFailed      = 1
	ExitRetries     = 2
	ExitInput       = 3
	ExitEnvironment = 4
	ExitTimeout     = 5
	ExitSignal      = 128
)

// ExitCode returns the exit code for err, which is nil for success. Every command uses it.
func ExitCode(err error) int {
	explained := Explain(err)
	switch explained.Reason {
	case ReasonOK:
		return ExitOK
	case ReasonCommandFailed, ReasonVerifyFailed, ReasonNoChanges, ReasonOutOfMemory, ReasonLimit,
		ReasonRateLimited, ReasonBlocked, ReasonMergeConflict, ReasonNeedsReview:
		return ExitFailed
	case ReasonRetriesExhausted:
		return ExitRetries
	case ReasonBadInput:
		return ExitInput
	case ReasonTimeout:
		return ExitTimeout
	case ReasonInterrupted:
		return ExitSignal + int(explained.Signal)
	default:
		return ExitEnvironment
	}
}

// Retryable reports whether another attempt may follow one that ended with r.
func (r Reason) Retryable() bool {
	return r == ReasonCommandFailed || r == ReasonVerifyFailed || r == ReasonNoChanges
}

// Error is a failure with its reason from the exit-code table, its cause, and the next step for the user.
type Error struct {
	Reason Reason         `json:"Reason"`
	Cause  string         `json:"Cause"`
	Fix    string         `json:"Fix"`
	Signal syscall.Signal `json:"Signal"` // with ReasonInterrupted
	// Err is the underlying error, for errors.Is and errors.As. It may be nil.
	Err error `json:"-"`
}

func (e *Error) Error() string { return e.Cause }

// Unwrap returns e.Err.
func (e *Error) Unwrap() error { return e.Err }

// Is matches an interruption with context.Canceled, and a timeout with context.DeadlineExceeded.
func (e *Error) Is(target error) bool {
	return target == context.Canceled && e.Reason == ReasonInterrupted ||
		target == context.DeadlineExceeded && e.Reason == ReasonTimeout
}

// SaveError is the error of a run that has ended, and whose record or result files could not be written. The run's own
// outcome is in its Result.
type SaveError struct{ Err error }

func (e *SaveError) Error() string { return e.Err.Error() }

// Unwrap returns e.Err.
func (e *SaveError) Unwrap() error { return e.Err }

// NewError returns an error with any reason.
func NewError(reason Reason, cause, fix string) error {
	return &Error{Reason: reason, Cause: cause, Fix: fix}
}

// NewInvalidArgumentError returns an error in an argument or a file that the user wrote.
func NewInvalidArgumentError(cause, fix string) error { return NewError(ReasonBadInput, cause, fix) }

// NewMissingDependencyError returns an error that the user fixes by installing or configuring something.
func NewMissingDependencyError(cause, fix string) error {
	return NewError(ReasonMissingDependency, cause, fix)
}

// NewInterruptedError returns the error for an operation that signal ended. As the cause of a cancelled context,
// it sets a run's exit code.
func NewInterruptedError(signal syscall.Signal) error {
	return &Error{Reason: ReasonInterrupted, Signal: signal, Cause: "stopped by a signal (" + signal.String() + ")"}
}

// Explain returns the reason, the cause and the next step for any error, including nil.
func Explain(err error) Error {
	if err == nil {
		return Error{Reason: ReasonOK}
	}
	if known, ok := errors.AsType[*Error](err); ok {
		return Error{Reason: known.Reason, Cause: err.Error(), Fix: known.Fix, Signal: known.Signal}
	}
	if policyErr, ok := errors.AsType[*policy.Error](err); ok {
		return Error{Reason: ReasonBadInput, Cause: err.Error(), Fix: policyErr.Fix}
	}
	if fsutil.IsDiskFull(err) {
		const fix = "Free some disk space (`cordon gc` may help), then try again."
		return Error{Reason: ReasonSandboxFailed, Cause: err.Error(), Fix: fix}
	}
	if errors.Is(err, context.Canceled) {
		return Error{Reason: ReasonInterrupted, Cause: err.Error(), Signal: syscall.SIGTERM}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return Error{Reason: ReasonTimeout, Cause: err.Error()}
	}
	return Error{Reason: ReasonInternalError, Cause: err.Error(), Fix: "Run `cordon doctor`, or try again with --debug."}
}

// MostSevereError returns the most severe of outcomes. From most to least severe: an interruption, exit codes 4
// and 3, a timeout, exhausted retries, a failure.
func MostSevereError(outcomes []error) (mostSevere error) {
	getSeverity := func(err error) int {
		if code := ExitCode(err); code < ExitSignal {
			return slices.Index([]int{ExitOK, ExitFailed, ExitRetries, ExitTimeout, ExitInput, ExitEnvironment}, code)
		}
		return ExitSignal
	}
	for _, outcome := range outcomes {
		if getSeverity(outcome) > getSeverity(mostSevere) {
			mostSevere = outcome
		}
	}
	return mostSevere
}
