package guest

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// setNonDumpable keeps the workload, which has the guest's uid, from reaching the stream through /proc or ptrace.
func setNonDumpable() error {
	return os.NewSyscallError("prctl(PR_SET_DUMPABLE)", unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
}

// dropPrivileges switches the guest to uid and gid, and clears its capabilities.
func dropPrivileges(uid, gid uint32) error {
	if os.Getuid() != int(uid) {
		if err := errors.Join(syscall.Setgroups(nil), syscall.Setgid(int(gid)), syscall.Setuid(int(uid))); err != nil {
			return fmt.Errorf("switch to uid %d and gid %d: %w", uid, gid, err)
		}
		// setuid resets the dumpable flag.
		if err := setNonDumpable(); err != nil {
			return err
		}
	}
	// With cgo, AllThreadsSyscall returns ENOTSUP. The spawner thread clears its own capabilities in any case.
	if err := SetCapabilities(syscall.AllThreadsSyscall, 0, 0); !errors.Is(err, unix.ENOTSUP) {
		return err
	}
	return nil
}

// RawSyscall is syscall.RawSyscall for the calling thread, or syscall.AllThreadsSyscall for the whole process.
type RawSyscall func(trap, a1, a2, a3 uintptr) (r1, r2 uintptr, errno syscall.Errno)

// SetCapabilities sets the effective and permitted sets to permitted, and the inheritable set to inheritable, in the
// threads that rawSyscall applies to. Both are masks of the first 32 capabilities; all others are cleared.
func SetCapabilities(rawSyscall RawSyscall, permitted, inheritable uint32) error {
	header := &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	sets := &[2]unix.CapUserData{{Effective: permitted, Permitted: permitted, Inheritable: inheritable}}
	var pinner runtime.Pinner
	pinner.Pin(header)
	pinner.Pin(sets)
	defer pinner.Unpin()
	_, _, errno := rawSyscall(unix.SYS_CAPSET, uintptr(unsafe.Pointer(header)), uintptr(unsafe.Pointer(sets)), 0)
	if errno != 0 {
		return os.NewSyscallError("capset", errno)
	}
	return nil
}

// forbidNewPrivileges empties the calling thread's bounding set and sets no_new_privs. Its children inherit both.
func forbidNewPrivileges() error {
	for capability := uintptr(0); ; capability++ {
		err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
		if errors.Is(err, unix.EINVAL) {
			break // beyond the kernel's last capability
		}
		if err != nil {
			return os.NewSyscallError("prctl(PR_CAPBSET_DROP)", err)
		}
	}
	return os.NewSyscallError("prctl(PR_SET_NO_NEW_PRIVS)", unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
}
