package testkit

import (
	"cmp"
	"os"
	"os/exec"
	"testing"
	"time"
)

// defaultDependencyDir is the only definition of this path: scripts/test-dependency-dir reads it from this file.
const defaultDependencyDir = "/var/tmp/cordon-test-parts"

// waitTimeout only detects hangs, so it is far longer than any wait on a loaded machine.
const waitTimeout = 2 * time.Minute

func isCI() bool { return os.Getenv("CI") != "" }

// ReportMissingDependency ends a test that cannot run without dependency. In CI it fails; elsewhere it is skipped.
func ReportMissingDependency(t testing.TB, dependency string) {
	t.Helper()
	if isCI() {
		t.Fatalf("missing dependency in CI: %s", dependency)
	}
	t.Skipf("requires %s; see scripts/install-test-dependencies", dependency)
}

// RequireProgram returns the path of program, or ends the test with ReportMissingDependency.
func RequireProgram(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		ReportMissingDependency(t, program)
	}
	return path
}

// RequireRoot ends the test unless it runs as root. In CI it fails; elsewhere it is skipped.
func RequireRoot(t testing.TB) {
	t.Helper()
	RequireNamespace(t) // without one, root lacks the capabilities that these tests use
	if os.Getuid() == 0 {
		return
	}
	if isCI() {
		t.Fatal("CI must run the tests as root")
	}
	t.Skip("requires root")
}

// GetDependencyDir returns the directory in which scripts/install-test-dependencies installs
// the programs that are not on PATH.
func GetDependencyDir() string {
	return cmp.Or(os.Getenv("TEST_CORDON_DEPENDENCIES"), defaultDependencyDir)
}

// WaitUntil polls isDone until it returns true. description names the awaited event in the timeout message.
func WaitUntil(t testing.TB, description string, isDone func() bool) {
	t.Helper()
	deadline := time.Now().Add(waitTimeout)
	for !isDone() {
		if time.Now().After(deadline) {
			t.Fatalf("timed out after %s waiting for %s", waitTimeout, description)
		}
		time.Sleep(20 * time.Millisecond)
	}
}
