//go:build linux

package state

import (
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/testkit"
)

func TestReceiptIsRefusedForAnIncompleteAuditLog(t *testing.T) {
	env := newParallelEnv(t)
	testkit.RequireProgram(t, "curl")
	testkit.RequireProgram(t, "openssl")
	env.Sh("openssl genpkey -algorithm ed25519 > ../key.pem")
	const denials = `curl -s "http://denied.test/[1-150]" || true`
	env.RunInSandbox(denials, "--allow=other.test").AssertExitCode(0)
	env.Cordon("receipt", "sign", "1", "--key=../key.pem").AssertExitCode(0)

	// A limit of 8 KiB a file stops the audit log, and not the record or the result files.
	pid, finish := startPausedRun(env, denials, "--allow=other.test")
	testkit.Must(t, unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 8 << 10, Max: 8 << 10}, nil))
	finish()
	env.Cordon("receipt", "sign", "2", "--key=../key.pem").AssertExitCode(3).
		AssertContains("audit log of run 2 is incomplete")
}
