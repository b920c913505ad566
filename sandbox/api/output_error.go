package api

import (
	"errors"
	"fmt"
	"io/fs"
)

// NewOutputError returns the error for a failed write to streamName, which is "stdout" or "stderr".
func NewOutputError(streamName string, err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return NewError(ReasonSandboxFailed, fmt.Sprintf("the output is incomplete: write to %s: %v", streamName, err),
		"Redirect it to a writable file on a disk with free space. `cordon logs` prints a run's output again.")
}
