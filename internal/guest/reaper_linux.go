package guest

import (
	"errors"
	"sync"

	"golang.org/x/sys/unix"
)

// reaper waits for every child of the guest, including reparented orphans.
type reaper struct {
	mu           sync.Mutex
	children     map[int]*child // by PID
	childStarted chan struct{}
	shuttingDown bool
}

// child is a process that the guest started.
type child struct {
	pid     int
	stopped chan struct{}
	exited  chan struct{} // closed after status is set
	status  unix.WaitStatus
}

func newReaper() *reaper {
	r := &reaper{children: map[int]*child{}, childStarted: make(chan struct{}, 1)}
	go r.reapLoop()
	return r
}

// startChild calls spawn and registers its process. It holds r.mu throughout, so an immediate exit is not missed.
func (r *reaper) startChild(spawn func() (pid int, err error)) (*child, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.shuttingDown {
		return nil, errNotConfigured
	}
	pid, err := spawn()
	if err != nil {
		return nil, err
	}
	r.children[pid] = &child{pid: pid, stopped: make(chan struct{}, 1), exited: make(chan struct{})}
	notifyNonBlocking(r.childStarted)
	return r.children[pid], nil
}

func (r *reaper) reapLoop() {
	for range r.childStarted {
		r.reapAll()
	}
}

// reapAll handles state changes of children until no child is left.
func (r *reaper) reapAll() {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WUNTRACED|unix.WALL, nil)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			return
		}
		r.recordStatus(pid, status)
	}
}

func (r *reaper) recordStatus(pid int, status unix.WaitStatus) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch child := r.children[pid]; {
	case child == nil:
	case status.Exited() || status.Signaled():
		delete(r.children, pid)
		child.status = status
		close(child.exited)
	default:
		notifyNonBlocking(child.stopped)
	}
}

// killAll returns when the guest is the only process in the sandbox. Afterwards startChild fails.
func (r *reaper) killAll() {
	r.mu.Lock()
	r.shuttingDown = true
	r.mu.Unlock()
	signalAll(unix.SIGKILL)
	r.reapAll()
}

func notifyNonBlocking(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}
