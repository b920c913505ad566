package guest

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"syscall"
)

// spawner owns the OS thread that forks every workload process. They inherit its
// seccomp filter and no_new_privs, which the guest's other threads do not have.
type spawner struct {
	interceptExec bool
	forking       atomic.Bool
	jobs          chan func()

	ready    chan struct{} // closed after listener and err are set
	listener *notifyListener
	err      error
}

// newSpawner starts the thread. interceptExec is set if there are commands.deny rules.
func newSpawner(interceptExec bool) *spawner {
	s := &spawner{interceptExec: interceptExec, jobs: make(chan func()), ready: make(chan struct{})}
	go func() {
		runtime.LockOSThread()
		s.listener, s.err = restrictThread(interceptExec)
		close(s.ready)
		for job := range s.jobs {
			job()
		}
	}()
	return s
}

func restrictThread(interceptExec bool) (*notifyListener, error) {
	if err := forbidNewPrivileges(); err != nil {
		return nil, fmt.Errorf("drop privileges: %w", err)
	}
	listener, err := installNotifyFilter(interceptExec)
	if err != nil && interceptExec {
		return nil, fmt.Errorf("commands.deny cannot be enforced, because this runtime does not support seccomp "+
			"notifications (%w); remove those rules, or use another runtime", err)
	}
	// With no rules the filter is optional. Without it, renaming a directory may fail with EXDEV.
	return listener, nil
}

// waitUntilReady blocks until the thread is restricted. The listener is nil if no filter was installed.
func (s *spawner) waitUntilReady() (*notifyListener, error) {
	<-s.ready
	return s.listener, s.err
}

// forkExec calls syscall.ForkExec on the spawner thread.
func (s *spawner) forkExec(path string, args []string, attributes *syscall.ProcAttr) (pid int, err error) {
	done := make(chan struct{})
	s.jobs <- func() {
		defer close(done)
		err = SetCapabilities(syscall.RawSyscall, 0, 0)
		if err != nil {
			return
		}
		if s.interceptExec {
			// The runtime cannot preempt a forking thread. A stop-the-world phase of the garbage collector
			// would wait for it, and block the goroutine that must answer the child's exec notification.
			gcPercent := debug.SetGCPercent(-1)
			defer debug.SetGCPercent(gcPercent)
		}
		s.forking.Store(true)
		defer s.forking.Store(false)
		pid, err = syscall.ForkExec(path, args, attributes)
	}
	<-done
	return pid, err
}
