package native

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/layer"
)

const namespaceFlags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
	unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP

func (nativeEngine) Start(ctx context.Context, plan *engine.Plan) (engine.Container, error) {
	c := &container{plan: plan, identity: selectHostIdentity(plan.Sandbox.ID), exited: make(chan struct{})}
	var err error
	c.mounts, err = mountinfo.GetMounts(nil)
	if err != nil {
		return nil, newStartError("the native engine cannot read the mount table: "+err.Error(),
			"Mount /proc, or "+useDockerHint+".")
	}
	if err := os.MkdirAll(plan.Sandbox.Dir, 0o700); err != nil {
		return nil, fmt.Errorf("create sandbox state directory: %w", err)
	}
	c.limits, err = newLimiter(plan, c.mounts)
	if err != nil {
		return nil, err
	}
	control, err := c.startGuest()
	if err != nil {
		return nil, err
	}
	defer control.Close()
	defer context.AfterFunc(ctx, c.Kill)()
	if err := c.setUp(ctx, control); err != nil {
		c.Kill()
		c.Wait()
		_ = c.stream.Close()
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		return nil, err
	}
	go c.enforceQuota()
	return c, nil
}

// startGuest forks the guest, and returns the control socket on which it waits for its steps.
func (c *container) startGuest() (*os.File, error) {
	var parentEnds, childEnds [3]*os.File // the stream, stderr and control sockets
	defer func() {
		for _, file := range append(childEnds[:], parentEnds[:]...) {
			_ = file.Close()
		}
	}()
	for i := range parentEnds {
		pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return nil, os.NewSyscallError("socketpair", err)
		}
		parentEnds[i] = os.NewFile(uintptr(pair[0]), "guest")
		childEnds[i] = os.NewFile(uintptr(pair[1]), "supervisor")
	}
	stream, err := net.FileConn(parentEnds[0])
	if err != nil {
		return nil, fmt.Errorf("open guest stream: %w", err)
	}
	attributes := &syscall.ProcAttr{
		Dir:   "/",
		Env:   []string{phaseVariable + "=" + phaseBuild, "GOMAXPROCS=2"},
		Files: []uintptr{childEnds[0].Fd(), childEnds[0].Fd(), childEnds[1].Fd(), childEnds[2].Fd()},
		Sys: &syscall.SysProcAttr{
			Cloneflags: namespaceFlags, AmbientCaps: setupCapabilities(),
			Setsid: true, Pdeathsig: unix.SIGKILL, PidFD: &c.pidfd,
		},
	}
	c.identity.setIDMappings(attributes.Sys, c.plan.Spec.Process.User)
	started := make(chan error)
	go runOnDedicatedThread(func() { c.forkAndWait(attributes, started) })
	if err := <-started; err != nil {
		_ = stream.Close()
		return nil, err
	}
	control := parentEnds[2]
	c.stream = stream
	c.stderr = parentEnds[1]
	parentEnds[1], parentEnds[2] = nil, nil // exempt them from the deferred Close
	return control, nil
}

// runOnDedicatedThread runs fn on a locked OS thread other than the main thread,
// whose cgroup is treated as that of the whole process.
func runOnDedicatedThread(fn func()) {
	runtime.LockOSThread()
	if unix.Gettid() != os.Getpid() {
		fn() // the thread stays locked, so it exits with this goroutine
		return
	}
	defer runtime.UnlockOSThread()
	locked := make(chan struct{})
	go runOnDedicatedThread(func() {
		close(locked)
		fn()
	})
	<-locked
}

// forkAndWait forks the guest, sends the result on started, and returns when the guest exits. Pdeathsig
// kills the guest when this thread exits, so no process survives even a SIGKILL of the supervisor.
func (c *container) forkAndWait(attributes *syscall.ProcAttr, started chan<- error) {
	err := c.limits.forkInCgroups(attributes.Sys, func() (err error) {
		c.pid, err = syscall.ForkExec("/proc/self/exe", []string{engine.GuestName}, attributes)
		if err != nil {
			return diagnoseForkError(err, c.identity)
		}
		return nil
	})
	if err != nil {
		started <- err
		return
	}
	// A reference to the mount namespace keeps its slow teardown out of the guest's exit.
	mountNamespace, _ := os.Open(fmt.Sprintf("/proc/%d/ns/mnt", c.pid))
	started <- nil
	c.status = waitForExit(c.pid)
	closeInBackground(mountNamespace)
	close(c.exited)
}

// setUp builds the mount plan while the guest starts up, sends it on control, and waits for the result.
func (c *container) setUp(ctx context.Context, control *os.File) error {
	if err := writePIDFile(c.plan.Sandbox, c.pid); err != nil {
		return fmt.Errorf("record guest PID: %w", err)
	}
	root, err := buildMountTree(c.plan, c.mounts)
	if err != nil {
		return err
	}
	mounts := newMountPlan(c.plan, root, c.identity.remapped)
	if err := c.createStateDirs(mounts); err != nil {
		return fmt.Errorf("create overlay directories: %w", err)
	}
	if err := c.limits.attachToScope(ctx, c.pid); err != nil {
		return err
	}
	mounts.addFinalSteps(c.limits.getProcessRlimit())
	// If the write fails, the guest has exited, and reading the result reports that.
	_, err = control.Write(encodeSteps(mounts.steps))
	if err == nil {
		if err := c.sendMountFDs(int(control.Fd()), mounts.steps); err != nil {
			return err
		}
	}
	result, err := readSetupResult(control)
	if err != nil {
		return cmp.Or(c.Wait().Err, newStartError("the sandbox exited during setup", "Run `cordon doctor`."))
	}
	if result.errno != 0 {
		return c.diagnoseStepError(mounts.steps[result.stepIndex], unix.Errno(result.errno))
	}
	return nil
}

// createStateDirs creates the directories that mounts needs in the sandbox's state directory, and sets c.quota.
func (c *container) createStateDirs(mounts *mountPlan) error {
	for _, name := range slices.Concat(mounts.upperDirs, mounts.scratchDirs, mounts.workDirs) {
		if err := os.Mkdir(filepath.Join(c.plan.Sandbox.Dir, name), 0o755); err != nil {
			return err
		}
	}
	for _, name := range mounts.scratchDirs {
		if err := os.Chmod(filepath.Join(c.plan.Sandbox.Dir, name), os.ModeSticky|0o777); err != nil {
			return err
		}
	}
	quotaDirs := slices.Concat(mounts.upperDirs, mounts.scratchDirs)
	for i, name := range quotaDirs {
		quotaDirs[i] = filepath.Join(c.plan.Sandbox.Dir, name)
	}
	c.quota = layer.NewQuota(c.plan.DiskLimit, c.plan.RequiredLimits.Disk > 0, quotaDirs)
	return nil
}
