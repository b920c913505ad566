package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/internal/wire"
	"github.com/cordon/cordon/sandbox/api"
)

// ErrEnded matches the error for a request to a run that has ended.
var ErrEnded = errors.New("the run has ended")

func newEndedError(runID int) error {
	return &api.Error{
		Reason: api.ReasonBadInput,
		Cause:  fmt.Sprintf("run %d has ended", runID),
		Fix:    fmt.Sprintf("`cordon show %d` has its result, and `cordon shell %[1]d` its files.", runID),
		Err:    ErrEnded,
	}
}

// NewNoAgentError returns the error for a prompt to a run of a plain command.
func NewNoAgentError(runID int) error {
	return api.NewInvalidArgumentError(fmt.Sprintf("run %d has no agent to talk to", runID),
		fmt.Sprintf("Start one on its changes: `cordon run --from %d --agent NAME PROMPT`.", runID))
}

// WrapGuestError classifies an error of the connection to a guest as api.ReasonSandboxFailed, unless it has a reason.
func WrapGuestError(err error) error {
	if hasReason(err) {
		return err
	}
	return api.NewError(api.ReasonSandboxFailed, "the sandbox failed: "+err.Error(),
		"Run `cordon doctor`, or try again with --debug.")
}

// CheckExit returns an error with reason if program did not exit with code 0.
func CheckExit(reason api.Reason, program string, exit wire.ExitStatus) error {
	program = textutil.Truncate(program, 80)
	switch {
	case exit.Signal != 0:
		return api.NewError(reason, fmt.Sprintf("`%s` was ended by a signal (%v)", program, exit.Signal), "")
	case exit.Code != 0:
		return api.NewError(reason, fmt.Sprintf("`%s` exited with code %d", program, exit.Code), "")
	default:
		return nil
	}
}

// GetStopCause returns why ctx has ended, as an error with a reason from the exit-code table.
func GetStopCause(ctx context.Context) error {
	cause := context.Cause(ctx)
	switch {
	case hasReason(cause):
		return cause
	case errors.Is(cause, context.DeadlineExceeded):
		return api.NewError(api.ReasonTimeout, "the caller's deadline passed", "")
	default:
		return api.NewInterruptedError(syscall.SIGTERM)
	}
}

// GetStopSignal returns the signal that a workload receives once ctx has ended.
func GetStopSignal(ctx context.Context) syscall.Signal {
	return cmp.Or(api.Explain(GetStopCause(ctx)).Signal, syscall.SIGTERM)
}

// ExplainCancellation returns GetStopCause in place of err if ctx has ended and err has no reason. Cancellation
// surfaces as many errors, such as the broken pipe of a killed git process.
func ExplainCancellation(ctx context.Context, err error) error {
	if err == nil || hasReason(err) || ctx.Err() == nil {
		return err
	}
	return GetStopCause(ctx)
}

func hasReason(err error) bool {
	_, found := errors.AsType[*api.Error](err)
	return found
}
