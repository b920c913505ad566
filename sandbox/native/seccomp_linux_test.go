package native

import (
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/seccomp"
	"github.com/cordon/cordon/internal/seccomp/seccomptest"
)

const (
	actionAllow  = uint32(unix.SECCOMP_RET_ALLOW)
	actionEPERM  = unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)
	actionENOSYS = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
)

func TestSeccompFilterAllowsExactlyTheAllowlist(t *testing.T) {
	filter := buildSeccompFilter()
	allowlist := slices.Concat(commonAllowedSyscalls(), archAllowedSyscalls(),
		[]int{unix.SYS_CLONE, unix.SYS_UNSHARE, unix.SYS_IOCTL, unix.SYS_SOCKET, unix.SYS_SOCKETPAIR})
	for number := range maxKnownSyscall + 100 {
		action := seccomptest.Evaluate(t, filter, seccomp.NativeArch, uint32(number), unix.AF_UNIX)
		if (action == actionAllow) != slices.Contains(allowlist, number) {
			t.Errorf("system call %d: got action %#x", number, action)
		}
	}
}

func TestSeccompFilterActions(t *testing.T) {
	const actionEAFNOSUPPORT = unix.SECCOMP_RET_ERRNO | uint32(unix.EAFNOSUPPORT)
	filter := buildSeccompFilter()
	for _, test := range []struct {
		name       string
		number     uint32
		arg0, arg1 uint64
		expected   uint32
	}{
		{"mount", unix.SYS_MOUNT, 0, 0, actionEPERM},
		{"setns", unix.SYS_SETNS, 0, 0, actionEPERM},
		{"keyctl", unix.SYS_KEYCTL, 0, 0, actionEPERM},
		{"bpf", unix.SYS_BPF, 0, 0, actionEPERM},
		{"clone3", unix.SYS_CLONE3, 0, 0, actionENOSYS},
		{"io_uring_setup", unix.SYS_IO_URING_SETUP, 0, 0, actionENOSYS},
		{"x32 ABI", 0x4000_0000 | unix.SYS_READ, 0, 0, actionENOSYS},
		{"new thread", unix.SYS_CLONE, unix.CLONE_VM | unix.CLONE_THREAD, 0, actionAllow},
		{"new user namespace", unix.SYS_CLONE, unix.CLONE_VM | unix.CLONE_NEWUSER, 0, actionEPERM},
		{"unshare mounts", unix.SYS_UNSHARE, unix.CLONE_NEWNS, 0, actionEPERM},
		{"TCGETS", unix.SYS_IOCTL, 0, unix.TCGETS, actionAllow},
		{"TIOCSTI with high bits", unix.SYS_IOCTL, 0, 1<<32 | unix.TIOCSTI, actionEPERM},
		{"TIOCSETD", unix.SYS_IOCTL, 0, unix.TIOCSETD, actionEPERM},
		{"netlink socket", unix.SYS_SOCKET, unix.AF_NETLINK, 0, actionAllow},
		{"vsock socket", unix.SYS_SOCKET, unix.AF_VSOCK, 0, actionEAFNOSUPPORT},
	} {
		actual := seccomptest.Evaluate(t, filter, seccomp.NativeArch, test.number, test.arg0, test.arg1)
		if actual != test.expected {
			t.Errorf("%s: got %#x, expected %#x", test.name, actual, test.expected)
		}
	}
	if actual := seccomptest.Evaluate(t, filter, unix.AUDIT_ARCH_I386, 0); actual != unix.SECCOMP_RET_KILL_PROCESS {
		t.Errorf("32-bit ABI: got %#x, expected SECCOMP_RET_KILL_PROCESS", actual)
	}
}
