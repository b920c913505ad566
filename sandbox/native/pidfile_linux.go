package native

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/sandbox/api"
)

const (
	// pidFileName is a symlink in the sandbox's state directory. Its target is the guest's
	// PID and start time, because PIDs are reused. A symlink is the cheapest file to create.
	pidFileName = "guest"
	// exitTimeout limits the wait for a sandbox that the kernel is killing.
	exitTimeout = 30 * time.Second
)

func writePIDFile(sandboxRef engine.SandboxRef, pid int) error {
	return os.Symlink(strconv.Itoa(pid)+" "+readStartTime(pid), filepath.Join(sandboxRef.Dir, pidFileName))
}

// readStartTime returns the starttime field of /proc/PID/stat, or "".
func readStartTime(pid int) string {
	const fieldIndex = 19 // field 22, counted from field 3, which follows comm
	stat := readTrimmedFile("/proc/"+strconv.Itoa(pid), "stat")
	if fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:]); len(fields) > fieldIndex {
		return fields[fieldIndex]
	}
	return ""
}

// waitForGuestExit returns when no process of sandboxRef is running. The kernel kills a guest
// whose supervisor has died, but only after it has released the supervisor's locks.
func waitForGuestExit(ctx context.Context, sandboxRef engine.SandboxRef) error {
	link, _ := os.Readlink(filepath.Join(sandboxRef.Dir, pidFileName))
	pidText, startTime, _ := strings.Cut(link, " ")
	pid, _ := strconv.Atoi(pidText)
	pidfd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return nil //nolint:nilerr // the guest has exited, or never started
	}
	defer unix.Close(pidfd)
	if readStartTime(pid) != startTime {
		return nil // the PID was reused
	}
	for deadline := time.Now().Add(exitTimeout); time.Now().Before(deadline); {
		// PID 1 of a namespace exits after all of its other processes.
		if ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, 100); ready > 0 {
			return nil
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	return api.NewError(api.ReasonSandboxFailed, "the sandbox's process "+pidText+" has not exited yet",
		"Wait for it to exit; an unresponsive disk can block it.")
}
