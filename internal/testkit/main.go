// Package testkit runs tests against the real cordon binary, in a private network namespace,
// with a temporary home directory and a minimal environment.
package testkit

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// binaryVariable names an existing cordon binary, so that each package does not build one.
const binaryVariable = "TEST_CORDON_BIN"

// Main implements TestMain for a package whose tests run the cordon binary.
func Main(m *testing.M) { os.Exit(RunTests(m)) }

// RunTests is like Main, but returns the exit code so that the caller can clean up.
func RunTests(m *testing.M) int { return runWithBinary(m, runIsolated) }

// MainWithCleanEnv is like Main, for a package that also starts sandboxes in the test process.
func MainWithCleanEnv(m *testing.M) { os.Exit(runWithBinary(m, runWithCleanEnv)) }

// Binary returns the path of the cordon binary under test.
func Binary() string { return os.Getenv(binaryVariable) }

// runWithCleanEnv runs the tests with a temporary HOME and only the environment variables that tests depend on.
func runWithCleanEnv(m *testing.M) int {
	home, err := os.MkdirTemp("", "cordon-home-")
	if err != nil {
		return reportSetupError(err)
	}
	defer os.RemoveAll(home)
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		switch name {
		case "PATH", "CI", "GOCOVERDIR", "GORACE":
		default:
			if !strings.HasPrefix(name, "TEST_CORDON_") {
				_ = os.Unsetenv(name)
			}
		}
	}
	_ = os.Setenv("HOME", home)
	return runIsolated(m)
}

// runWithBinary calls run after building cordon, unless binaryVariable names a binary already.
func runWithBinary(m *testing.M, run func(*testing.M) int) int {
	if Binary() != "" {
		return run(m)
	}
	dir, err := os.MkdirTemp("", "cordon-bin-")
	if err != nil {
		return reportSetupError(err)
	}
	defer os.RemoveAll(dir)
	if err := buildBinary(dir); err != nil {
		return reportSetupError(err)
	}
	return run(m)
}

// buildBinary builds cordon in dir, where any user can execute it, and sets binaryVariable.
func buildBinary(dir string) error {
	path := filepath.Join(dir, "cordon")
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", path, "github.com/cordon/cordon/cmd/cordon")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build cordon: %w\n%s", err, output)
	}
	if err := os.Chmod(dir, 0o755); err != nil {
		return err
	}
	return os.Setenv(binaryVariable, path)
}

// reportSetupError prints err and returns the exit code of a failed test binary.
func reportSetupError(err error) int {
	fmt.Fprintln(os.Stderr, "testkit:", err)
	return 1
}
