//go:build linux

// Package compat tests that the current binary opens state written by the released binary.
// The released binary is built from the repository's git history.
package compat

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
)

const (
	releasedCommit = "b78468aaa6a72298b42cfd81bc24e3aa3d77db37"
	// releasedBinaryVariable names an existing build of releasedCommit, which saves building one.
	releasedBinaryVariable = "TEST_CORDON_RELEASED_BIN"
)

var errNoHistory = errors.New("the repository does not contain the released commit")

// TestMain builds the release before testkit.Main leaves the network, because the build may download modules.
func TestMain(m *testing.M) {
	if testkit.IsIsolated() || os.Getenv(releasedBinaryVariable) != "" {
		testkit.Main(m)
	}
	os.Exit(runWithReleasedBinary(m))
}

func runWithReleasedBinary(m *testing.M) int {
	directory, err := os.MkdirTemp("", "cordon-release-")
	if err == nil {
		defer os.RemoveAll(directory)
		err = buildRelease(directory)
	}
	if err != nil && !errors.Is(err, errNoHistory) {
		fmt.Fprintln(os.Stderr, "compat:", err)
		return 1
	}
	return testkit.RunTests(m)
}

// buildRelease builds releasedCommit in directory and sets releasedBinaryVariable.
func buildRelease(directory string) error {
	const repositoryRoot = "../../.."
	if exec.Command("git", "-C", repositoryRoot, "cat-file", "-e", releasedCommit).Run() != nil {
		return errNoHistory
	}
	build := exec.Command("sh", "-ec", `git -C "$1" archive -o "$3/source.tar" "$2"
		cd "$3"; mkdir source; tar -C source -xf source.tar; cd source
		CGO_ENABLED=0 go build -trimpath -buildvcs=false -ldflags='-s -w' -o ../cordon ./cmd/cordon
		chmod 755 .. ../cordon`, "sh", repositoryRoot, releasedCommit, directory)
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build commit %s: %w\n%s", releasedCommit, err, output)
	}
	return os.Setenv(releasedBinaryVariable, filepath.Join(directory, "cordon"))
}
