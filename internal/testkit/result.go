package testkit

import (
	"fmt"
	"strings"
	"testing"
)

// CommandResult is the output and exit code of a command.
type CommandResult struct {
	Stdout, Stderr string
	// Code is -1 if a signal killed the command.
	Code int

	t    testing.TB
	args []string
	// isVerified is true once an assertion has checked the exit code or required some output. Copies share it.
	isVerified *bool
}

func (r CommandResult) String() string {
	return fmt.Sprintf("%q exited with code %d\nstdout: %s\nstderr: %s", r.args, r.Code, r.Stdout, r.Stderr)
}

// AssertExitCode ends the test unless the command exited with code expected.
func (r CommandResult) AssertExitCode(expected int) CommandResult {
	r.t.Helper()
	*r.isVerified = true
	if r.Code != expected {
		r.t.Fatalf("expected exit code %d, but %s", expected, r)
	}
	return r
}

// AssertContains fails the test unless stdout or stderr contains each of substrings.
func (r CommandResult) AssertContains(substrings ...string) CommandResult {
	r.t.Helper()
	for _, substring := range substrings {
		*r.isVerified = true
		if !strings.Contains(r.Stdout+r.Stderr, substring) {
			r.t.Errorf("expected %q in the output, but %s", substring, r)
		}
	}
	return r
}

// AssertNotContains fails the test if stdout or stderr contains any of substrings. A command that failed early
// would pass that check vacuously, so it also requires exit code 0, unless AssertExitCode or AssertContains came first.
func (r CommandResult) AssertNotContains(substrings ...string) CommandResult {
	r.t.Helper()
	if !*r.isVerified {
		r.AssertExitCode(0)
	}
	for _, substring := range substrings {
		if strings.Contains(r.Stdout+r.Stderr, substring) {
			r.t.Errorf("expected no %q in the output, but %s", substring, r)
		}
	}
	return r
}
