package guest

import (
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/seccomp"
	"github.com/cordon/cordon/internal/seccomp/seccomptest"
)

func TestNotifyFilterInterceptsOnlyRenameAndExec(t *testing.T) {
	renames := append(legacyRenameSyscalls(), unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2)
	for interceptExec, intercepted := range map[bool][]uint32{
		false: renames,
		true:  slices.Concat(renames, []uint32{unix.SYS_EXECVE, unix.SYS_EXECVEAT}),
	} {
		filter := buildNotifyFilter(interceptExec)
		for number := range uint32(600) {
			expected := uint32(unix.SECCOMP_RET_ALLOW)
			if slices.Contains(intercepted, number) {
				expected = unix.SECCOMP_RET_USER_NOTIF
			}
			if actual := seccomptest.Evaluate(t, filter, seccomp.NativeArch, number); actual != expected {
				t.Errorf("interceptExec %t, number %d: got %#x, expected %#x", interceptExec, number, actual, expected)
			}
		}
	}
}

func TestNotifyFilterPreventsHidingAnExec(t *testing.T) {
	for _, test := range []struct {
		name                    string
		arch, number, withRules uint32
	}{
		{"PR_SET_DUMPABLE", seccomp.NativeArch, unix.SYS_PRCTL, unix.SECCOMP_RET_ERRNO},
		{"another call with the same argument", seccomp.NativeArch, unix.SYS_READ, unix.SECCOMP_RET_ALLOW},
		{"32-bit ABI", unix.AUDIT_ARCH_I386, 11, unix.SECCOMP_RET_KILL_PROCESS},
	} {
		for interceptExec, expected := range map[bool]uint32{false: unix.SECCOMP_RET_ALLOW, true: test.withRules} {
			filter := buildNotifyFilter(interceptExec)
			actual := seccomptest.Evaluate(t, filter, test.arch, test.number, unix.PR_SET_DUMPABLE)
			if actual != expected {
				t.Errorf("%s, interceptExec %t: got %#x, expected %#x", test.name, interceptExec, actual, expected)
			}
		}
	}
}
