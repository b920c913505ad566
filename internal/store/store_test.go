package store

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

type noResultFiles struct{}

func (noResultFiles) ListRecent(string) []RunKey { return nil }

func (noResultFiles) Exist(string, string, int) bool { return false }

func openTestStore(t *testing.T) *Store { return Open(t.TempDir(), t.TempDir(), noResultFiles{}) }

func createRun(t *testing.T, s *Store, name string) *Run {
	t.Helper()
	result := api.Result{Name: name, State: api.StateRunning, Review: api.ReviewNone}
	run, err := s.Create(&Record{Result: result}, "native")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(run.Release)
	return run
}

func listIDs(t *testing.T, s *Store) []int {
	t.Helper()
	var ids []int
	if err := s.Each(func(summary api.RunSummary) { ids = append(ids, summary.ID) }); err != nil {
		t.Fatal(err)
	}
	return ids
}

func newChanges() *changeset.Changes {
	return &changeset.Changes{Files: []changeset.File{{Path: "file"}}}
}

func TestOnlyTheListedTransitionsAreAllowed(t *testing.T) {
	t.Parallel()
	states := []SandboxState{SandboxCreated, SandboxStarted, SandboxExited, SandboxCollected, SandboxRemoved}
	allowed := []string{"created>started", "created>collected", "started>exited", "exited>collected", "collected>removed"}
	for _, from := range states {
		for _, to := range states {
			sandbox := &Sandbox{State: from}
			err := (&Run{}).Transition(sandbox, to, false)
			_, isRefused := errors.AsType[*TransitionError](err)
			isAllowed := slices.Contains(allowed, string(from+">"+to))
			if isRefused == isAllowed || isAllowed && sandbox.State != to || isRefused && sandbox.State != from {
				t.Errorf("%s to %s: state = %s, error = %v", from, to, sandbox.State, err)
			}
		}
	}
}

func TestIsDirty(t *testing.T) {
	t.Parallel()
	cases := []struct {
		name     string
		record   Record
		sandbox  Sandbox
		expected bool
	}{
		{"a first task whose start was not saved", Record{}, Sandbox{Role: RoleTask, State: SandboxCreated}, true},
		{
			"earlier changes half applied",
			Record{Changes: newChanges()},
			Sandbox{Role: RoleTask, State: SandboxCreated},
			false,
		},
		{"a started task", Record{Changes: newChanges()}, Sandbox{Role: RoleTask, State: SandboxStarted}, true},
		{"an exited task", Record{}, Sandbox{Role: RoleTask, State: SandboxExited}, true},
		{"a collected task", Record{}, Sandbox{Role: RoleTask, State: SandboxCollected}, false},
		{"a check", Record{}, Sandbox{Role: RoleCheck, State: SandboxStarted}, false},
		{"a setup", Record{}, Sandbox{Role: RoleSetup, State: SandboxExited}, false},
		{
			"a discarded run", Record{Result: api.Result{Review: api.ReviewDiscarded}},
			Sandbox{Role: RoleTask, State: SandboxExited}, false,
		},
	}
	for _, tc := range cases {
		if actual := tc.record.IsDirty(&tc.sandbox); actual != tc.expected {
			t.Errorf("%s: IsDirty = %t, expected %t", tc.name, actual, tc.expected)
		}
	}
}

func TestAFailedSaveLeavesTheSandboxUncollected(t *testing.T) {
	t.Parallel()
	run := createRun(t, openTestStore(t), "")
	sandbox, err := run.RegisterSandbox("native", RoleTask)
	if err != nil || len(run.Sandboxes) != 1 {
		t.Fatalf("the reserved entry was not used: %d entries, error = %v", len(run.Sandboxes), err)
	}
	if err := os.Rename(run.Path(""), run.Path("")+".moved"); err != nil {
		t.Fatal(err)
	}
	if err := run.CommitChanges(sandbox, newChanges()); err == nil || !run.HasUncollectedWork() || run.HasChanges() {
		t.Fatalf("error = %v, state = %s, changes = %v; expected a failure without effect", err, sandbox.State, run.Changes)
	}
	if err := os.Rename(run.Path("")+".moved", run.Path("")); err != nil {
		t.Fatal(err)
	}
	if err := run.CommitChanges(sandbox, newChanges()); err != nil {
		t.Fatal(err)
	}
	stored, err := run.store.Load(1)
	if err != nil || !stored.HasChanges() || stored.HasUncollectedWork() {
		t.Errorf("stored record = %+v, error = %v; expected collected changes", stored, err)
	}
}

func TestLoadReadsEachFormat(t *testing.T) {
	t.Parallel()
	const sandbox = `"sandbox": {"box": {"id": "a"}, "engine": "docker", "holds_work": `
	cases := []struct {
		name, content  string
		expectedDirty  bool
		expectedReview api.Review
		expectedReason api.Reason
	}{
		{
			"format 1 without a sandbox",
			`{"format": 1, "result": {"review": "merged"}}`,
			false,
			api.ReviewMerged,
			api.ReasonOK,
		},
		{
			"format 1 with work",
			`{"format": 1, "result": {"review": "none"}, ` + sandbox + `true}}`,
			true,
			api.ReviewNone,
			api.ReasonOK,
		},
		{
			"format 1, collected",
			`{"format": 1, "result": {"review": "none"}, ` + sandbox + `false}}`,
			false,
			api.ReviewNone,
			api.ReasonOK,
		},
		{
			"format 1, merged too early",
			`{"format": 1, "result": {"review": "merged"}, ` + sandbox + `true}}`,
			true,
			api.ReviewPending,
			api.ReasonOK,
		},
		{name: "a newer format", content: `{"format": 3}`, expectedReason: api.ReasonMissingDependency},
		{name: "truncated", content: `{"format": 2, "res`, expectedReason: api.ReasonSandboxFailed},
	}
	run := createRun(t, openTestStore(t), "")
	for _, tc := range cases {
		if err := os.WriteFile(run.Path(recordFile), []byte(tc.content), 0o600); err != nil {
			t.Fatal(err)
		}
		record, err := run.store.Load(1)
		if api.Explain(err).Reason != tc.expectedReason {
			t.Errorf("%s: error = %v, expected the reason %s", tc.name, err, tc.expectedReason)
		} else if err == nil &&
			(record.HasUncollectedWork() != tc.expectedDirty || record.Result.Review != tc.expectedReview) {
			t.Errorf("%s: record = %+v", tc.name, record)
		}
	}
}

func TestIDsAndNames(t *testing.T) {
	t.Parallel()
	s := openTestStore(t)
	first := createRun(t, s, "build")
	if _, err := s.Create(&Record{Result: api.Result{Name: "BUILD"}}, ""); api.ExitCode(err) != api.ExitInput {
		t.Errorf("reusing the name of a live run: error = %v, expected exit code 3", err)
	}
	if _, err := s.Acquire(1, fsutil.NoWait); !errors.Is(err, fsutil.ErrLocked) {
		t.Errorf("locking a live run: error = %v, expected ErrLocked", err)
	}
	if err := first.Update(func(record *Record) { SetOutcome(&record.Result, nil) }); err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(createRun(t, s, "build").Abandon(), createRun(t, s, "").Delete()); err != nil {
		t.Fatal(err)
	}
	createRun(t, s, "")
	expected := []int{1, 3} // an abandoned ID is reused, and a deleted one is not
	if actual := listIDs(t, s); !slices.Equal(actual, expected) {
		t.Errorf("IDs = %v, expected %v", actual, expected)
	}
	if err := os.Remove(filepath.Join(s.dir, "index")); err != nil {
		t.Fatal(err)
	}
	if actual := listIDs(t, s); !slices.Equal(actual, expected) {
		t.Errorf("IDs after the loss of the index = %v, expected %v", actual, expected)
	}
}

func TestAbandonKeepsARunWhoseSandboxStillExists(t *testing.T) {
	t.Parallel()
	run := createRun(t, openTestStore(t), "")
	if _, err := run.RegisterSandbox("native", RoleCheck); err != nil {
		t.Fatal(err)
	}
	if err := run.Abandon(); err != nil {
		t.Fatal(err)
	}
	stored, err := run.store.Load(1)
	if err != nil || stored.Result.Review != api.ReviewDiscarded || len(stored.Sandboxes) != 1 || stored.Finalized {
		t.Errorf("record = %+v, error = %v; expected a discarded run with one sandbox to recover", stored, err)
	}
}

func TestARowRoundTripsWithAnyTitle(t *testing.T) {
	t.Parallel()
	for _, title := range []string{"", "make test", "tab\there", "line\nbreak", strings.Repeat("é", 400)} {
		expected := api.RunSummary{
			ID: 7, Name: strings.Repeat("n", 63), State: api.StateFailed, Review: api.ReviewPending, Reason: api.ReasonTimeout,
			Finalized: true, Started: time.UnixMilli(1e12), Ended: time.UnixMilli(1e12 + 5),
			ChangeCount: 1, CommitCount: 2, DenialCount: 3, TokenCount: 4, Title: title,
		}
		encoded := encodeRow(expected)
		actual, exists := decodeRow(7, string(encoded))
		isTitleKept := strings.HasPrefix(textutil.EscapeLine(title), actual.Title) && (actual.Title != "") == (title != "")
		actual.Title = title
		if len(encoded) != rowSize || !exists || !isTitleKept || actual != expected {
			t.Errorf("title %q: decoded %+v from %q", title, actual, encoded)
		}
	}
}

func TestALogKeepsItsStartAndItsEnd(t *testing.T) {
	t.Parallel()
	log := &Log{path: filepath.Join(t.TempDir(), "log"), maxSize: 4, overflow: textutil.NewTailBuffer(3)}
	for _, chunk := range []string{"012", "3456", "789"} {
		_, _ = io.WriteString(log, chunk)
	}
	log.Close()
	var content strings.Builder
	_, err := CopyFile(&content, log.path, 1)
	if expected := "123\n[cordon: 3 bytes of output were not kept]\n789"; err != nil || content.String() != expected {
		t.Errorf("log from offset 1 = %q, error = %v; expected %q", &content, err, expected)
	}
}
