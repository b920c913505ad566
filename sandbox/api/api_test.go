package api

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"
)

func TestExitCode(t *testing.T) {
	t.Parallel()
	cases := []struct {
		err      error
		expected int
	}{
		{nil, 0},
		{NewError(ReasonVerifyFailed, "", ""), 1},
		{NewError(ReasonRetriesExhausted, "", ""), 2},
		{fmt.Errorf("wrapped: %w", NewInvalidArgumentError("", "")), 3},
		{NewMissingDependencyError("", ""), 4},
		{fmt.Errorf("write: %w", syscall.ENOSPC), 4},
		{errors.New("unknown"), 4},
		{context.DeadlineExceeded, 5},
		{NewInterruptedError(syscall.SIGINT), 130},
		{context.Canceled, 143},
	}
	for _, tc := range cases {
		if actual := ExitCode(tc.err); actual != tc.expected {
			t.Errorf("ExitCode(%v) = %d, expected %d", tc.err, actual, tc.expected)
		}
	}
}

func TestMostSevereErrorDoesNotDependOnOrder(t *testing.T) {
	t.Parallel()
	ascending := []error{
		nil, NewError(ReasonCommandFailed, "", ""), NewError(ReasonRetriesExhausted, "", ""), NewError(ReasonTimeout, "", ""),
		NewInvalidArgumentError("", ""), NewMissingDependencyError("", ""), NewInterruptedError(syscall.SIGHUP),
	}
	for i, first := range ascending {
		for j, second := range ascending {
			if actual, expected := ExitCode(
				MostSevereError([]error{first, second}),
			), ExitCode(
				ascending[max(i, j)],
			); actual != expected {
				t.Errorf("outcomes %d and %d give exit code %d, expected %d", i, j, actual, expected)
			}
		}
	}
}

func TestAResultsErrorMatchesTheContextErrors(t *testing.T) {
	t.Parallel()
	interrupted := (&Result{Reason: ReasonInterrupted, ExitCode: new(130)}).Err()
	timedOut := (&Result{Reason: ReasonTimeout, ExitCode: new(5)}).Err()
	if !errors.Is(interrupted, context.Canceled) || ExitCode(interrupted) != 130 ||
		!errors.Is(timedOut, context.DeadlineExceeded) || errors.Is(timedOut, context.Canceled) {
		t.Errorf("errors = %#v and %#v", interrupted, timedOut)
	}
}

func TestValidate(t *testing.T) {
	t.Parallel()
	command := []string{"true"}
	cases := []struct {
		request       Request
		expectedCause string
	}{
		{Request{Command: command, Name: "fix-1.2_b", MaxRetries: MaxRetries, Env: []string{"A", "B=c d"}}, ""},
		{Request{Agent: &AgentRequest{}}, ""},
		{Request{}, "no command"},
		{Request{Command: command, Timeout: -1}, "--timeout"},
		{Request{Command: command, MaxRetries: -1}, "--max-retries -1"},
		{Request{Command: command, Verify: []string{" "}}, "verify"},
		{Request{Command: command, PromptPatterns: []string{"("}}, "prompt pattern"},
		{Request{Command: command, Env: []string{"=value"}}, "--env"},
		{Request{Command: command, Name: "12"}, "name"},
		{Request{Command: command, Name: "-a"}, "name"},
		{Request{Command: command, Name: "a/b"}, "name"},
		{Request{Command: command, Name: strings.Repeat("a", maxNameLength+1)}, "name"},
	}
	for _, tc := range cases {
		err := tc.request.Validate()
		if (err == nil) != (tc.expectedCause == "") || !strings.Contains(Explain(err).Cause, tc.expectedCause) {
			t.Errorf("%+v: error = %v, expected %q", tc.request, err, tc.expectedCause)
		}
	}
}
