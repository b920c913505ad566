package native

import (
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"os"
	"runtime"
	"strconv"
	"syscall"

	specs "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

// The range of remapped IDs, which is above those of users, containers and /etc/subuid.
const (
	firstRemappedID = 0x7000_0000
	remappedIDCount = 1 << 24
)

// identity is the host uid and gid of a sandbox's processes.
type identity struct {
	uid, gid int
	// remapped is set if root started the sandbox, which then runs as an unused ID:
	// uid 0 can read root's 0600 files even without any capability.
	remapped bool
}

func selectHostIdentity(sandboxID string) identity {
	// /proc/sys is owned by the host's root, whichever uid a user namespace maps that to.
	var owner unix.Stat_t
	if err := unix.Stat("/proc/sys", &owner); err == nil && int(owner.Uid) != os.Geteuid() {
		return identity{uid: os.Geteuid(), gid: os.Getegid()}
	}
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(sandboxID))
	id := firstRemappedID + int(hash.Sum32()%remappedIDCount)
	return identity{uid: id, gid: id, remapped: true}
}

// setIDMappings maps user in the new namespace to i on the host.
func (i identity) setIDMappings(attributes *syscall.SysProcAttr, user specs.User) {
	attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: int(user.UID), HostID: i.uid, Size: 1}}
	attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: int(user.GID), HostID: i.gid, Size: 1}}
	if i.remapped {
		attributes.GidMappingsEnableSetgroups = true
		attributes.Credential = &syscall.Credential{Uid: user.UID, Gid: user.GID} // also clears supplementary groups
	}
}

// idMapCache holds the user namespaces for idmapped mounts, one for each file owner.
type idMapCache struct {
	target     identity
	namespaces map[[2]uint32]int // descriptors, by owner uid and gid
}

// getNamespace returns a user namespace that maps the owner of mountFD to m.target.
func (m *idMapCache) getNamespace(mountFD int) (int, error) {
	var stat unix.Stat_t
	if err := unix.Fstat(mountFD, &stat); err != nil {
		return 0, os.NewSyscallError("fstat", err)
	}
	owner := [2]uint32{stat.Uid, stat.Gid}
	if namespace, known := m.namespaces[owner]; known {
		return namespace, nil
	}
	// Creating a namespace requires a process, but a zombie is enough to configure and open it.
	pid, err := forkZombie()
	if err != nil {
		return 0, err
	}
	defer waitForExit(pid)
	dir := "/proc/" + strconv.Itoa(pid)
	if err := errors.Join(
		writeFile(dir+"/uid_map", fmt.Sprintf("%d %d 1", stat.Uid, m.target.uid), 0),
		writeFile(dir+"/gid_map", fmt.Sprintf("%d %d 1", stat.Gid, m.target.gid), 0),
	); err != nil {
		return 0, fmt.Errorf("write ID mappings: %w", err)
	}
	namespace, err := unix.Open(dir+"/ns/user", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, fmt.Errorf("open user namespace: %w", err)
	}
	m.namespaces[owner] = namespace
	return namespace, nil
}

func (m *idMapCache) close() {
	for _, namespace := range m.namespaces {
		_ = unix.Close(namespace)
	}
}

// forkZombie forks a child in a new user namespace, which exits immediately. The
// child has no Go runtime, so all signals are blocked.
func forkZombie() (int, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	allSignals, oldMask := unix.Sigset_t{Val: [16]uint64{math.MaxUint64}}, unix.Sigset_t{}
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &allSignals, &oldMask); err != nil {
		return 0, err
	}
	defer func() { _ = unix.PthreadSigmask(unix.SIG_SETMASK, &oldMask, nil) }()
	pid, errno := forkAndExit()
	if errno != 0 {
		return 0, os.NewSyscallError("clone", errno)
	}
	return int(pid), nil
}

// forkAndExit must not grow its stack in the child. pid is 0 only there, and selects exit_group; the parent makes a
// call without effect. The body has no branch, comment or blank line, because a coverage build puts a counter after
// each. In the child, that could wait forever for a race detector lock that another thread held at the fork.
//
//go:nosplit
//go:norace
func forkAndExit() (uintptr, syscall.Errno) {
	pid, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, unix.CLONE_NEWUSER|uintptr(unix.SIGCHLD), 0, 0, 0, 0, 0)
	trap := [2]uintptr{unix.SYS_EXIT_GROUP, unix.SYS_GETPID}[min(pid, 1)]
	_, _, _ = syscall.RawSyscall6(trap, 0, 0, 0, 0, 0, 0)
	return pid, errno
}

func waitForExit(pid int) unix.WaitStatus {
	var status unix.WaitStatus
	for {
		if _, err := unix.Wait4(pid, &status, 0, nil); !errors.Is(err, unix.EINTR) {
			return status
		}
	}
}
