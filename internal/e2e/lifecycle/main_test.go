//go:build linux

// Package lifecycle tests that no failure, cancellation or signal, at any stage, loses a workload's work.
package lifecycle

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
)

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "git" {
		fmt.Fprintln(os.Stderr, "fatal:", runGitWrapper())
		os.Exit(128)
	}
	realGit, _ := exec.LookPath("git")
	_ = os.Setenv(realGitVariable, realGit)
	testkit.MainWithCleanEnv(m)
}
