package native

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/layer"
	"github.com/cordon/cordon/internal/textutil"
)

// container is a running guest and its descendants. When PID 1 of a namespace
// exits, the kernel kills the other processes in it.
type container struct {
	plan     *engine.Plan
	identity identity
	mounts   mountTable
	limits   *limiter
	quota    *layer.Quota
	notes    []string

	pid    int
	stream net.Conn
	stderr *os.File
	exited chan struct{}
	status unix.WaitStatus // set before exited closes

	mu       sync.Mutex
	pidfd    int // -1 after Wait
	killed   bool
	limitErr error // the limit for which the guest was killed

	waitOnce   sync.Once
	exitStatus engine.ExitStatus
}

func (c *container) Stream() io.ReadWriteCloser { return c.stream }

func (c *container) Kill() { c.killWithCause(nil) }

// killWithCause sends SIGKILL to the guest. limitErr, if not nil, becomes the error that Wait reports.
func (c *container) killWithCause(limitErr error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pidfd >= 0 {
		c.killed = true
		c.limitErr = cmp.Or(c.limitErr, limitErr)
		_ = unix.PidfdSendSignal(c.pidfd, unix.SIGKILL, nil, 0)
	}
}

func (c *container) enforceQuota() {
	if c.quota.Watch(c.exited) {
		c.killWithCause(c.plan.NewDiskLimitError())
	}
}

func (c *container) Wait() engine.ExitStatus {
	c.waitOnce.Do(func() {
		<-c.exited
		c.mu.Lock()
		defer c.mu.Unlock()
		_ = unix.Close(c.pidfd)
		c.pidfd = -1
		if c.limitErr == nil && c.quota.Exceeded() {
			c.limitErr = c.plan.NewDiskLimitError()
		}
		c.exitStatus = engine.ExitStatus{
			Err:   cmp.Or(c.limitErr, c.limits.checkViolations(c.plan), c.getCrashError()),
			Notes: append(c.limits.listUnenforcedDefaults(), c.notes...),
		}
		c.limits.scope.release() // after checkViolations has read the cgroup
		_ = c.stderr.Close()
	})
	return c.exitStatus
}

// getCrashError returns an error if the guest exited abnormally and Kill was not the cause.
func (c *container) getCrashError() error {
	if c.killed && c.status.Signaled() || c.status.Exited() && c.status.ExitStatus() == 0 {
		return nil
	}
	buffer := make([]byte, 1024)
	n, _, _ := unix.Recvfrom(int(c.stderr.Fd()), buffer, unix.MSG_DONTWAIT)
	reason, _, _ := strings.Cut(string(buffer[:max(n, 0)]), "\n")
	switch {
	case reason != "":
	case c.status.Signaled():
		reason = c.status.Signal().String()
	default:
		reason = fmt.Sprintf("exit code %d", c.status.ExitStatus())
	}
	return c.plan.NewGuestCrashError(textutil.EscapeLine(reason))
}

// closeInBackground closes a mount namespace without waiting for its unmounts. It queues
// the descriptor on a socket that only references itself, which the kernel's unix socket
// garbage collector frees asynchronously.
func closeInBackground(namespace *os.File) {
	if namespace == nil {
		return
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		_ = namespace.Close()
		return
	}
	_ = unix.Sendmsg(pair[0], []byte{0}, unix.UnixRights(int(namespace.Fd()), pair[1]), nil, unix.MSG_DONTWAIT)
	_ = namespace.Close()
	_ = unix.Close(pair[1])
	_ = unix.Close(pair[0]) // triggers the garbage collector
}
