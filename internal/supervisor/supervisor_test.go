package supervisor

import (
	"context"
	"io"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/internal/supervisor/control"
	"github.com/cordon/cordon/sandbox/api"
)

type noResultFiles struct{}

func (noResultFiles) ListRecent(string) []store.RunKey { return nil }

func (noResultFiles) Exist(string, string, int) bool { return false }

// storeFinder is a RunFinder for run 1.
type storeFinder struct{ runs *store.Store }

func (f storeFinder) Find(context.Context, string) (api.RunSummary, error) {
	record, err := f.runs.Load(1)
	if err != nil {
		return api.RunSummary{}, err
	}
	return record.Summarize(), nil
}

// startTestSupervisor returns a supervisor of a run without a sandbox, its context, and a client for it.
func startTestSupervisor(t *testing.T, request *api.Request) (*Supervisor, context.Context, *Client) {
	t.Helper()
	runs := store.Open(t.TempDir(), t.TempDir(), noResultFiles{})
	run, err := runs.Create(&store.Record{Result: api.Result{State: api.StateRunning, Review: api.ReviewNone}}, "")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(run.Release)
	console := NewConsole(Streams{}, false, run.OpenLog())
	s, ctx, err := Start(
		t.Context(),
		Config{Record: run, Request: request, AuditLog: run.OpenAuditLog(), Console: console},
	)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s, ctx, &Client{Runs: storeFinder{runs}, Store: runs}
}

func TestApprovalsAreResolvedByHostOrOldestFirst(t *testing.T) {
	t.Parallel()
	asked := make(chan string)
	s, ctx, client := startTestSupervisor(
		t,
		&api.Request{OnInputRequired: func(_ int, question string) { asked <- question }},
	)
	decisions := map[string]chan bool{}
	for _, host := range []string{"first.test", "second.test"} {
		decision := make(chan bool, 1)
		decisions[host] = decision
		go func() { decision <- s.RequestHostApproval(ctx, host, 443) }()
		<-asked
	}
	if summary, _ := client.Runs.Find(ctx, ""); summary.State != api.StateNeedsInput {
		t.Errorf("state = %s, expected needs_input", summary.State)
	}
	if _, err := client.Call(ctx, "", control.Approve, "second"); api.ExitCode(err) != api.ExitInput {
		t.Errorf("approving a prefix of a host: error = %v, expected exit code 3", err)
	}
	if _, err := client.Call(ctx, "", control.Approve, "second.test"); err != nil || !<-decisions["second.test"] {
		t.Errorf("the named host was not approved: %v", err)
	}
	question, err := client.Call(ctx, "", control.Deny, "")
	if err != nil || <-decisions["first.test"] || !strings.Contains(question, "first.test:443") {
		t.Errorf("the oldest question, %q, was not denied: %v", question, err)
	}
	if summary, _ := client.Runs.Find(ctx, ""); summary.State != api.StateRunning {
		t.Errorf("state = %s, expected running", summary.State)
	}
}

func TestAnUnansweredApprovalIsDenied(t *testing.T) {
	t.Parallel()
	s, ctx, _ := startTestSupervisor(t, &api.Request{AskTimeout: time.Millisecond})
	if s.RequestHostApproval(ctx, "a.test", 443) {
		t.Error("the host was approved")
	}
}

func TestStopCancelsTheRunAsSIGTERMDoes(t *testing.T) {
	t.Parallel()
	_, ctx, client := startTestSupervisor(t, &api.Request{})
	if _, err := client.Call(t.Context(), "", control.Say, "hello"); api.ExitCode(err) != api.ExitInput {
		t.Errorf("a prompt for a plain command: error = %v, expected exit code 3", err)
	}
	if _, err := client.Call(t.Context(), "", control.Stop, ""); err != nil {
		t.Fatal(err)
	}
	if code := api.ExitCode(ExplainCancellation(ctx, io.ErrClosedPipe)); code != 143 {
		t.Errorf("exit code = %d, expected 143", code)
	}
}

func TestFindPromptAndItsAnswer(t *testing.T) {
	t.Parallel()
	pattern := compilePromptPattern([]string{`^Continue\?`})
	cases := []struct{ output, expectedLine, expectedYes, expectedNo string }{
		{"building\r\n\x1b[1mOverwrite a? [y/N]\x1b[0m ", "Overwrite a? [y/N] ", "y\r", "n\r"},
		{"Delete? (yes/no)\r\nDo you want to proceed?\r\n> 1. Yes", "Do you want to proceed?", "\r", "\x1b"},
		{"done\nContinue?", "Continue?", "\r", "\x1b"},
		{output: "all tests passed"},
	}
	for _, tc := range cases {
		line, found := findPrompt(pattern, tc.output)
		if line != tc.expectedLine || found != (tc.expectedLine != "") {
			t.Errorf("findPrompt(%q) = %q, %t", tc.output, line, found)
		}
		yes, no := string(getAnswerKeys(line, true)), string(getAnswerKeys(line, false))
		if found && (yes != tc.expectedYes || no != tc.expectedNo) {
			t.Errorf("the answers to %q are %q and %q", line, yes, no)
		}
	}
}

func TestEachEncodingOfTheDetachKeyEndsTheInput(t *testing.T) {
	t.Parallel()
	for _, sequence := range detachSequences {
		detached := false
		input, err := io.ReadAll(detachReader{strings.NewReader("ab" + sequence + "cd"), func() { detached = true }})
		if err != nil || string(input) != "ab" || !detached {
			t.Errorf("%q: input = %q, detached = %t, error = %v", sequence, input, detached, err)
		}
	}
}

type failingWriter struct{ err error }

func (w failingWriter) Write([]byte) (int, error) { return 0, w.err }

func TestAFailedWriteReplacesOnlyTheOutcomesThatItCanCause(t *testing.T) {
	t.Parallel()
	cases := []struct {
		writeErr, outcome error
		expectedCode      int
	}{
		{syscall.ENOSPC, nil, api.ExitEnvironment},
		{syscall.ENOSPC, api.NewError(api.ReasonCommandFailed, "", ""), api.ExitEnvironment},
		{syscall.ENOSPC, api.NewError(api.ReasonTimeout, "", ""), api.ExitTimeout},
		{syscall.EPIPE, nil, api.ExitOK},
	}
	for _, tc := range cases {
		console := NewConsole(Streams{Stdout: failingWriter{tc.writeErr}}, false, nil)
		_, _ = io.WriteString(console.Stdout, "output")
		if actual := api.ExitCode(console.CheckOutput(tc.outcome)); actual != tc.expectedCode {
			t.Errorf("%v with the outcome %#v: exit code = %d, expected %d", tc.writeErr, tc.outcome, actual, tc.expectedCode)
		}
	}
}
