package native

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"syscall"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/policy"
)

// controller is the name of a cgroup controller.
type controller string

const (
	memoryController controller = "memory"
	cpuController    controller = "cpu"
	pidsController   controller = "pids"
)

const cpuPeriod = 100_000 // microseconds

// limiter enforces a sandbox's memory, CPU and process limits.
type limiter struct {
	sandboxRef engine.SandboxRef
	// requested includes the defaults, which are best effort. required has only the limits that the user set.
	requested, required policy.Limits
	hierarchy           cgroupHierarchy
	// cgroups has the directory of each controller that is enforced.
	cgroups map[controller]string
	// scope is set if systemd must create the cgroup, which it can do only after the fork.
	scope *systemdScope
	// cgroupErr is the reason why a controller is missing from cgroups.
	cgroupErr error
}

// newLimiter creates the cgroups for plan. It fails if a required limit cannot be enforced.
func newLimiter(plan *engine.Plan, mounts mountTable) (*limiter, error) {
	l := &limiter{
		sandboxRef: plan.Sandbox, requested: getSpecLimits(plan.Spec), required: plan.RequiredLimits,
		cgroups: map[controller]string{},
	}
	if len(l.listControllers()) == 0 {
		return l, nil
	}
	l.hierarchy = parseCgroupHierarchy(readTrimmedFile("/proc/self", "cgroup"), mounts)
	l.cgroupErr = l.createCgroups()
	// Creating a scope takes many times as long as the rest of the start, so only required limits use one.
	if l.checkRequired() != nil && l.hierarchy.unified != "" {
		clear(l.cgroups)
		l.scope = &systemdScope{}
		return l, nil
	}
	return l, l.checkRequired()
}

func getSpecLimits(spec *specs.Spec) (limits policy.Limits) {
	if spec.Linux == nil || spec.Linux.Resources == nil {
		return limits
	}
	resources := spec.Linux.Resources
	if m := resources.Memory; m != nil && m.Limit != nil {
		limits.Memory = *m.Limit
	}
	if p := resources.Pids; p != nil && p.Limit != nil {
		limits.Pids = *p.Limit
	}
	if c := resources.CPU; c != nil && c.Quota != nil && c.Period != nil && *c.Period > 0 {
		limits.CPUs = float64(*c.Quota) / float64(*c.Period)
	}
	return limits
}

// listControllers returns the controllers that l.requested needs.
func (l *limiter) listControllers() (list []controller) {
	if l.requested.Memory > 0 {
		list = append(list, memoryController)
	}
	if l.requested.CPUs > 0 && l.requested.CPUs < float64(runtime.NumCPU()) {
		list = append(list, cpuController)
	}
	if l.requested.Pids > 0 {
		list = append(list, pidsController)
	}
	return list
}

// listUnenforced returns the needed controllers that have no cgroup. It never
// includes pids, which falls back to RLIMIT_NPROC.
func (l *limiter) listUnenforced() (list []controller) {
	for _, c := range l.listControllers() {
		if c != pidsController && l.cgroups[c] == "" {
			list = append(list, c)
		}
	}
	return list
}

func (l *limiter) checkRequired() error {
	for _, c := range l.listUnenforced() {
		if c == memoryController && l.required.Memory > 0 || c == cpuController && l.required.CPUs > 0 {
			return newStartError(fmt.Sprintf("the %s limit cannot be enforced: %v", c, l.cgroupErr), l.suggestFix(c))
		}
	}
	return nil
}

func (l *limiter) suggestFix(c controller) string {
	if l.hierarchy.unified == "" {
		return "With cgroup v1 only root can set it. Remove the limit, run as root, or " + useDockerHint + "."
	}
	return fmt.Sprintf("It requires a systemd user session (`loginctl enable-linger`) with %s in Delegate= of "+
		"user@.service. Or remove the limit, or %s.", c, useDockerHint)
}

func (l *limiter) listUnenforcedDefaults() (notes []string) {
	for _, c := range l.listUnenforced() {
		notes = append(notes, fmt.Sprintf("The default %s limit was not enforced: %v.", c, l.cgroupErr))
	}
	return notes
}

// forkInCgroups calls fork so that the child starts inside the cgroups. Moving
// it there afterwards, through cgroup.procs, takes about 12 ms.
func (l *limiter) forkInCgroups(attributes *syscall.SysProcAttr, fork func() error) error {
	if l.hierarchy.unified != "" {
		return l.forkInCgroupV2(attributes, fork)
	}
	return l.forkInCgroupV1(fork)
}

// attachToScope moves pid into a systemd scope, if newLimiter found that one is needed.
func (l *limiter) attachToScope(ctx context.Context, pid int) error {
	if l.scope == nil {
		return nil
	}
	l.cgroupErr = l.joinScope(ctx, pid)
	return l.checkRequired()
}

// getProcessRlimit returns the value for RLIMIT_NPROC, or 0 if there is no limit or a cgroup enforces it.
func (l *limiter) getProcessRlimit() int64 {
	if l.requested.Pids <= 0 || l.cgroups[pidsController] != "" {
		return 0
	}
	return l.requested.Pids + engine.GuestThreadCount
}

// checkViolations returns an error if a limit was hit, even if the command then succeeded.
func (l *limiter) checkViolations(plan *engine.Plan) error {
	events := "memory.events"
	if l.hierarchy.unified == "" {
		events = "memory.oom_control"
	}
	if l.hasEvent(memoryController, events, "oom_kill") {
		return plan.NewOutOfMemoryError()
	}
	if l.hasEvent(pidsController, "pids.events", "max") {
		return plan.NewProcessLimitError()
	}
	return nil
}

func (l *limiter) hasEvent(c controller, file, key string) bool {
	return l.cgroups[c] != "" && fsutil.CounterNonZero(filepath.Join(l.cgroups[c], file), key)
}
