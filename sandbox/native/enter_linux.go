package native

import (
	"errors"
	"math"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/engine"
)

const (
	// phaseVariable is the environment variable that marks a process as started by this engine.
	phaseVariable = "CORDON_NATIVE_PHASE"
	phaseBuild    = "build"
	phaseConfine  = "confine"
	// controlFD is the socket on which the guest receives the steps and sends the setupResult.
	controlFD = 3
)

// enterSandbox sets up the sandbox if the native engine started this process, and otherwise
// does nothing. It returns inside the sandbox, or exits on failure. The process keeps only
// CAP_NET_ADMIN, CAP_NET_BIND_SERVICE and CAP_SETPCAP, none of them inheritable.
func enterSandbox() {
	phase := os.Getenv(phaseVariable)
	if phase == "" || os.Getpid() != 1 {
		return
	}
	runtime.LockOSThread()
	_ = os.Unsetenv(phaseVariable)
	control := os.NewFile(controlFD, "control")
	var result setupResult
	if phase == phaseBuild {
		result = executeSteps(control)
	} else {
		result.errno = toErrno(finishConfine())
	}
	if _, err := control.Write(result.encode()); err != nil || result.errno != 0 {
		os.Exit(1)
	}
	_ = control.Close()
}

func executeSteps(control *os.File) setupResult {
	steps, err := decodeSteps(control)
	if err != nil {
		os.Exit(1)
	}
	unix.Umask(0o022)
	for i := range steps {
		if err := steps[i].execute(); err != nil && !steps[i].optional {
			return setupResult{stepIndex: uint32(i), errno: toErrno(err)}
		}
	}
	return setupResult{}
}

func toErrno(err error) uint32 {
	if err == nil {
		return 0
	}
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		return uint32(errno)
	}
	return uint32(unix.EIO)
}

func (s *step) execute() error {
	switch s.op {
	case opMountStaging:
		return mountStagingRoot(s.path)
	case opMkdir:
		return unix.Mkdir(s.path, 0o755)
	case opWriteFile:
		return writeFile(s.path, s.data, unix.O_CREAT|unix.O_EXCL)
	case opSymlink:
		return unix.Symlink(s.source, s.path)
	case opWhiteout:
		return unix.Mknod(s.path, unix.S_IFCHR, 0)
	case opMount:
		return unix.Mount(s.source, s.path, s.source, uintptr(s.flags), s.data)
	case opBindMount:
		return bindMount(s.source, s.path, s.flags)
	case opReceiveMount:
		return receiveMount(s.path)
	case opRemountReadOnly:
		return remountReadOnly(s.path)
	case opSetHostname:
		return unix.Sethostname([]byte(s.data))
	case opLimitProcesses:
		return limitProcesses(s.flags)
	case opPivotRoot:
		return pivotRoot(s.path)
	case opConfine:
		return confine()
	}
	return unix.ENOSYS
}

// writeFile opens path with the additional flags and writes data. It avoids the
// system calls with which os.File registers with the poller.
func writeFile(path, data string, flags int) error {
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CLOEXEC|flags, 0o644)
	if err != nil {
		return &os.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(fd)
	for rest := []byte(data); len(rest) > 0; {
		n, err := unix.Write(fd, rest)
		if err != nil {
			return &os.PathError{Op: "write", Path: path, Err: err}
		}
		rest = rest[n:]
	}
	return nil
}

func limitProcesses(count uint64) error {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NPROC, &limit); err != nil {
		return err
	}
	count = min(count, limit.Cur)
	return unix.Setrlimit(unix.RLIMIT_NPROC, &unix.Rlimit{Cur: count, Max: count})
}

// confine drops capabilities and installs the seccomp filter on all threads.
func confine() error {
	// Descriptors inherited from the supervisor's parent would give access to the host.
	if err := unix.CloseRange(controlFD+1, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return err
	}
	err := keepGuestCapabilities(syscall.AllThreadsSyscall, 0)
	if !errors.Is(err, unix.ENOTSUP) {
		return errors.Join(err, installSeccompFilter())
	}
	// With cgo, AllThreadsSyscall is unsupported. Drop on this thread, then re-execute: exec keeps only this thread.
	if err := keepGuestCapabilities(syscall.RawSyscall, guestCapabilities); err != nil {
		return err
	}
	return unix.Exec(engine.GuestPath, os.Args, append(os.Environ(), phaseVariable+"="+phaseConfine))
}

// finishConfine completes confine after the re-execution.
func finishConfine() error {
	return errors.Join(keepGuestCapabilities(syscall.RawSyscall, 0), installSeccompFilter())
}
