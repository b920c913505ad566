package guest

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/seccomp"
)

// installNotifyFilter installs a seccomp filter on the calling thread, whose children inherit it.
// Each rename, and each exec if interceptExec is set, then blocks until the returned listener responds.
func installNotifyFilter(interceptExec bool) (*notifyListener, error) {
	filter := buildNotifyFilter(interceptExec)
	// WAIT_KILLABLE_RECV (Linux 5.19) keeps signals from interrupting a call once its notification is received.
	fd, err := filter.Install(unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	if errors.Is(err, unix.EINVAL) {
		fd, err = filter.Install(unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)
	}
	if err != nil {
		return nil, err
	}
	return &notifyListener{fd}, nil
}

func buildNotifyFilter(interceptExec bool) seccomp.Program {
	intercepted := append(legacyRenameSyscalls(), unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2)
	foreignAction := uint32(unix.SECCOMP_RET_ALLOW)
	if interceptExec {
		intercepted = append(intercepted, unix.SYS_EXECVE, unix.SYS_EXECVEAT)
		foreignAction = unix.SECCOMP_RET_KILL_PROCESS // execve has a different number in other ABIs
	}
	filter := seccomp.Prologue(foreignAction)
	for _, number := range intercepted {
		filter = append(filter, seccomp.Jump(unix.BPF_JEQ, number, 0, 1), seccomp.Return(unix.SECCOMP_RET_USER_NOTIF))
	}
	if interceptExec {
		// The guest cannot read the argv of a non-dumpable process, so PR_SET_DUMPABLE becomes a no-op.
		filter = append(filter,
			seccomp.Jump(unix.BPF_JEQ, unix.SYS_PRCTL, 0, 3),
			seccomp.Load(seccomp.OffsetArg0),
			seccomp.Jump(unix.BPF_JEQ, unix.PR_SET_DUMPABLE, 0, 1),
			seccomp.ReturnErrno(0),
		)
	}
	return append(filter, seccomp.Return(unix.SECCOMP_RET_ALLOW))
}
