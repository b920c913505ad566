package testkit

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// isolatedVariable is set in the test process that runIsolated starts.
const isolatedVariable = "TEST_CORDON_ISOLATED"

// errNamespace is the reason why Main could not provide a network namespace. It is set before any test starts.
var errNamespace error

// IsIsolated reports whether this process runs in a network namespace that Main created.
func IsIsolated() bool { return os.Getenv(isolatedVariable) != "" }

// RequireNamespace skips the test if Main could not create a network namespace.
// New, NewFor and the functions that start servers and daemons call it.
func RequireNamespace(t testing.TB) {
	t.Helper()
	if errNamespace != nil {
		t.Skip(errNamespace)
	}
}

// runIsolated runs the tests in a child process whose only network interface is a loopback.
func runIsolated(m *testing.M) int {
	flag.Parse()
	if flag.Lookup("test.list").Value.String() != "" {
		return m.Run()
	}
	self, err := os.Executable()
	if err != nil {
		return reportSetupError(err)
	}
	if IsIsolated() {
		// AppArmor can allow a user namespace and deny the capabilities in it.
		if err := enableLoopback(); err != nil {
			return runWithoutNamespace(m, self, err)
		}
		return m.Run()
	}
	child := exec.Command(self, os.Args[1:]...)
	child.Env = append(os.Environ(), isolatedVariable+"=1")
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := startInNetworkNamespace(child); err != nil {
		return runWithoutNamespace(m, self, err)
	}
	_ = child.Wait() // the exit code reports a failure
	return child.ProcessState.ExitCode()
}

// runWithoutNamespace runs the tests in this process, where each one that calls RequireNamespace is skipped.
// In CI it fails instead. self is the path of the test binary.
func runWithoutNamespace(m *testing.M, self string, cause error) int {
	if pathError, ok := errors.AsType[*os.PathError](cause); ok {
		cause = pathError.Err // the path differs between packages, and would keep equal reasons apart
	}
	errNamespace = fmt.Errorf("requires a network namespace, which this user cannot create: %w", cause)
	if isCI() {
		return reportSetupError(errNamespace)
	}
	if err := skipExamples(self); err != nil {
		return reportSetupError(err)
	}
	return m.Run()
}

// skipExamples excludes the examples, which cannot skip themselves, and reports each in the format of `go test -v`.
func skipExamples(self string) error {
	names, err := exec.Command(self, "-test.list=^Example").Output()
	if err != nil {
		return fmt.Errorf("list examples: %w", err)
	}
	marker := ""
	if flag.Lookup("test.v").Value.String() == "test2json" {
		marker = "\x16" // starts a status line for `go test -json`
	}
	for name := range strings.FieldsSeq(string(names)) {
		if strings.HasPrefix(name, "Example") {
			fmt.Printf("%s=== RUN   %s\n    %v\n%[1]s--- SKIP: %[2]s (0.00s)\n", marker, name, errNamespace)
		}
	}
	pattern := "^Example"
	if existing := flag.Lookup("test.skip").Value.String(); existing != "" {
		pattern += "|" + existing
	}
	return flag.Set("test.skip", pattern)
}
