package fsutil

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"
)

// LockMode is an operation of flock(2).
type LockMode int

// The lock modes. NoWait can be combined with Shared or Exclusive.
const (
	Shared    LockMode = syscall.LOCK_SH
	Exclusive LockMode = syscall.LOCK_EX
	NoWait    LockMode = syscall.LOCK_NB
)

const (
	minLockPollInterval = 200 * time.Microsecond
	maxLockPollInterval = 25 * time.Millisecond
)

// ErrLocked is returned for NoWait if a conflicting lock is held.
var ErrLocked error = syscall.EWOULDBLOCK

// Lock locks the file or directory at path, and creates a file if path does not exist. The lock is released when
// the returned file is closed or the process exits.
func Lock(path string, mode LockMode) (*os.File, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		file, err = os.OpenFile(path, os.O_RDONLY|os.O_CREATE, 0o600)
	}
	if err != nil {
		return nil, err
	}
	if err := Relock(file, mode); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// Unlock releases the lock of file and closes it. Closing alone leaves the lock held while another goroutine's child
// process, between its fork and its exec, has a copy of the descriptor.
func Unlock(file *os.File) error { return errors.Join(Relock(file, syscall.LOCK_UN), file.Close()) }

// LockContext is like Lock, but returns the cause of ctx if that is done before the lock is acquired.
//
// It polls, because a blocking flock cannot be cancelled and would keep its thread and descriptor.
func LockContext(ctx context.Context, path string, mode LockMode) (*os.File, error) {
	startTime := time.Now()
	for {
		file, err := Lock(path, mode|NoWait)
		if !errors.Is(err, ErrLocked) {
			return file, err
		}
		select {
		case <-time.After(min(max(time.Since(startTime)/8, minLockPollInterval), maxLockPollInterval)):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// Relock converts the lock on file to mode. The conversion is not atomic: another process may acquire the lock
// during it.
func Relock(file *os.File, mode LockMode) error {
	for {
		if err := syscall.Flock(int(file.Fd()), int(mode)); !errors.Is(err, syscall.EINTR) {
			return os.NewSyscallError("flock", err)
		}
	}
}
