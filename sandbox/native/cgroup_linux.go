package native

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/fsutil"
)

// cgroupListFile is the file in a sandbox's state directory that lists its cgroups, NUL-terminated.
const cgroupListFile = "cgroups"

// cgroupHierarchy holds the directories of the supervisor's own cgroups.
type cgroupHierarchy struct {
	legacy map[controller]string // v1
	// unified is the v2 cgroup, or "" if any v1 controller is in use. unifiedRoot is its mount point.
	unified, unifiedRoot string
}

// parseCgroupHierarchy locates the cgroups in procCgroup, the content of /proc/self/cgroup.
func parseCgroupHierarchy(procCgroup string, mounts mountTable) cgroupHierarchy {
	h := cgroupHierarchy{legacy: map[controller]string{}}
	for line := range strings.Lines(procCgroup) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		if len(fields) < 3 {
			continue
		}
		for name := range strings.SplitSeq(fields[1], ",") {
			switch c := controller(name); c {
			case "":
				h.unified, h.unifiedRoot = mounts.findCgroup("cgroup2", "", fields[2])
			case memoryController, cpuController, pidsController:
				h.legacy[c], _ = mounts.findCgroup("cgroup", name, fields[2])
			}
		}
	}
	if len(h.legacy) > 0 {
		h.unified = ""
	}
	return h
}

// findCgroup returns the directory of the cgroup at path, and its mount point. option selects a v1 controller.
func (t mountTable) findCgroup(fsType, option, path string) (dir, mountPoint string) {
	for _, mount := range slices.Backward(t) {
		if mount.FSType == fsType && fsutil.IsWithin(path, mount.Root) &&
			(option == "" || slices.Contains(strings.Split(mount.VFSOptions, ","), option)) {
			return filepath.Join(mount.Mountpoint, strings.TrimPrefix(path, mount.Root)), mount.Mountpoint
		}
	}
	return "", ""
}

// readTrimmedFile returns the content of file in dir without surrounding space, or "" on error.
func readTrimmedFile(dir, file string) string {
	data, _ := os.ReadFile(filepath.Join(dir, file))
	return strings.TrimSpace(string(data))
}

// createCgroups creates as many of the cgroups as possible, and returns the first error.
func (l *limiter) createCgroups() (firstErr error) {
	dirs := map[controller]string{}
	var list string
	for _, c := range l.listControllers() {
		parent, err := l.hierarchy.selectParent(c)
		if err != nil {
			firstErr = cmp.Or(firstErr, err)
			continue
		}
		dirs[c] = filepath.Join(parent, cgroupName(l.sandboxRef))
		list += dirs[c] + "\x00"
	}
	if list == "" {
		return firstErr
	}
	// Write the list first, so that a crash never leaves an unrecorded cgroup.
	if err := writeFile(filepath.Join(l.sandboxRef.Dir, cgroupListFile), list, unix.O_CREAT|unix.O_TRUNC); err != nil {
		return fmt.Errorf("record cgroups: %w", err)
	}
	for c, dir := range dirs {
		err := os.Mkdir(dir, 0o755)
		if err == nil || errors.Is(err, fs.ErrExist) {
			err = l.writeLimit(c, dir)
		}
		if err == nil {
			l.cgroups[c] = dir
		}
		firstErr = cmp.Or(firstErr, err)
	}
	return firstErr
}

func cgroupName(sandboxRef engine.SandboxRef) string {
	return "cordon-" + strings.TrimPrefix(sandboxRef.ID, "cordon-")
}

// selectParent returns the cgroup under which the sandbox's cgroup can use controller c.
func (h cgroupHierarchy) selectParent(c controller) (string, error) {
	parent, membersFile := h.legacy[c], "tasks"
	if h.unified != "" {
		// In v2, only the root cgroup can have both processes and children with controllers.
		parent, membersFile = h.unified, "cgroup.procs"
		if parent != h.unifiedRoot {
			parent = filepath.Dir(parent)
		}
	}
	if parent == "" {
		return "", fmt.Errorf("no %s cgroup is mounted", c)
	}
	if unix.Access(filepath.Join(parent, membersFile), unix.W_OK) != nil {
		return "", errors.New("this user is not permitted to create cgroups")
	}
	if h.unified == "" {
		return parent, nil
	}
	if slices.Contains(strings.Fields(readTrimmedFile(parent, "cgroup.subtree_control")), string(c)) {
		return parent, nil
	}
	// Always include memory, which the kernel rejects if parent contains processes.
	// It would accept cpu or pids alone, and make parent a threaded domain.
	if err := writeFile(filepath.Join(parent, "cgroup.subtree_control"), "+memory +"+string(c), 0); err != nil {
		return "", fmt.Errorf("enable the %s controller in cgroup %s: %w", c, parent, err)
	}
	return parent, nil
}

func (l *limiter) writeLimit(c controller, dir string) error {
	set := func(file string, value int64) error {
		return writeFile(filepath.Join(dir, file), strconv.FormatInt(value, 10), 0)
	}
	unified := l.hierarchy.unified != ""
	switch {
	case c == pidsController:
		return set("pids.max", min(l.requested.Pids+engine.GuestThreadCount, 1<<22))
	case c == cpuController && unified:
		return set("cpu.max", l.cpuQuota())
	case c == cpuController:
		return set("cpu.cfs_quota_us", l.cpuQuota())
	case unified:
		// This cgroup is a sibling of the supervisor's, so it must not exceed the supervisor's limit.
		limit := l.requested.Memory
		supervisorLimit, err := strconv.ParseInt(readTrimmedFile(l.hierarchy.unified, "memory.max"), 10, 64)
		if err == nil {
			limit = min(limit, supervisorLimit)
		}
		return cmp.Or(set("memory.max", limit), ignoreNotExist(set("memory.swap.max", 0)))
	default:
		return cmp.Or(set("memory.limit_in_bytes", l.requested.Memory),
			ignoreNotExist(set("memory.memsw.limit_in_bytes", l.requested.Memory)))
	}
}

// cpuQuota returns microseconds per cpuPeriod, and at least the kernel's minimum of 1000.
func (l *limiter) cpuQuota() int64 { return max(1000, int64(l.requested.CPUs*cpuPeriod)) }

func ignoreNotExist(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// forkInCgroupV2 uses CLONE_INTO_CGROUP. In v2, all controllers share one directory.
func (l *limiter) forkInCgroupV2(attributes *syscall.SysProcAttr, fork func() error) error {
	for _, dir := range l.cgroups {
		group, err := os.Open(dir)
		if err != nil {
			return fmt.Errorf("open cgroup: %w", err)
		}
		defer group.Close()
		attributes.UseCgroupFD = true
		attributes.CgroupFD = int(group.Fd())
		break
	}
	return fork()
}

// forkInCgroupV1 moves only the calling thread into the cgroups, calls fork, and moves it back.
func (l *limiter) forkInCgroupV1(fork func() error) error {
	for c, dir := range l.cgroups {
		if err := writeFile(filepath.Join(dir, "tasks"), "0", 0); err != nil {
			return newStartError("the sandbox could not join its cgroup: "+err.Error(), "Run `cordon doctor`.")
		}
		// If this fails, the thread still exits together with the guest.
		defer func() { _ = writeFile(filepath.Join(l.hierarchy.legacy[c], "tasks"), "0", 0) }()
	}
	return fork()
}

func removeCgroups(sandboxRef engine.SandboxRef) error {
	for dir := range strings.SplitSeq(readTrimmedFile(sandboxRef.Dir, cgroupListFile), "\x00") {
		if filepath.Base(dir) != cgroupName(sandboxRef) {
			continue
		}
		if err := ignoreNotExist(unix.Rmdir(dir)); err != nil {
			return fmt.Errorf("remove cgroup %s: %w", dir, err)
		}
	}
	return nil
}
