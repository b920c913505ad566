package store

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/cordon/cordon/sandbox/api"
)

func newAuditedRun(t *testing.T) *Run {
	t.Helper()
	run := &Run{Record: &Record{Result: api.Result{ID: 1}}, store: &Store{dir: t.TempDir()}}
	requireNoError(t, os.MkdirAll(filepath.Dir(run.Path(AuditFile)), 0o700))
	return run
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func assertTargets(t *testing.T, run *Run, expected ...string) {
	t.Helper()
	var actual []string
	requireNoError(t, ReadAuditLog(run.Path(AuditFile), func(event api.Event) { actual = append(actual, event.Target) }))
	if !slices.Equal(actual, expected) {
		t.Errorf("audit targets are %q, expected %q", actual, expected)
	}
}

// withFileSizeLimit runs action while no file of this process can grow past 10 bytes.
func withFileSizeLimit(t *testing.T, action func()) {
	t.Helper()
	var original syscall.Rlimit
	requireNoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &original))
	requireNoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 10, Max: original.Max}))
	action()
	requireNoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &original))
}

func TestAuditLogIsReplayedAndExtendedAfterACrash(t *testing.T) {
	for name, content := range map[string]string{
		"long reason":    `{"target":"first","why":"` + strings.Repeat("x", 200<<10) + "\"}\n",
		"truncated line": `{"target":"first"}` + "\n" + `{"target":"tru`,
	} {
		t.Run(name, func(t *testing.T) {
			run := newAuditedRun(t)
			requireNoError(t, os.WriteFile(run.Path(AuditFile), []byte(content), 0o600))
			auditLog := run.OpenAuditLog()
			requireNoError(t, auditLog.Replay())
			auditLog.Add(api.Event{Target: "second"})
			requireNoError(t, auditLog.Close())
			assertTargets(t, run, "first", "second")
		})
	}
}

func TestAuditEventsSurviveATemporaryWriteError(t *testing.T) {
	run := newAuditedRun(t)
	auditLog := run.OpenAuditLog()
	withFileSizeLimit(t, func() {
		auditLog.Add(api.Event{Target: "first"})
		auditLog.Add(api.Event{Target: "second"})
	})
	requireNoError(t, auditLog.Close())
	assertTargets(t, run, "first", "second")

	recovered := run.OpenAuditLog()
	requireNoError(t, errors.Join(recovered.Replay(), recovered.Close()))
}

func TestUnwrittenAuditEventsAreReportedByCloseAndByRecovery(t *testing.T) {
	run := newAuditedRun(t)
	auditLog := run.OpenAuditLog()
	var err error
	withFileSizeLimit(t, func() {
		auditLog.Add(api.Event{Target: "lost"})
		err = auditLog.Close()
	})
	if !errors.Is(err, syscall.EFBIG) {
		t.Errorf("Close returned %v, expected EFBIG", err)
	}
	recovered := run.OpenAuditLog()
	requireNoError(t, recovered.Replay())
	if recovered.Close() == nil {
		t.Error("Close after Replay returned no error")
	}
}
