package review

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/internal/worktree"
	"github.com/cordon/cordon/sandbox/api"
)

// newRecord returns a pending run that gives the file name the content blobID.
func newRecord(id int, name changeset.Path, blobID changeset.ID, from ...int) *store.Record {
	return &store.Record{
		Result:  api.Result{ID: id, From: from, Review: api.ReviewPending},
		Changes: &changeset.Changes{Files: []changeset.File{{Path: name, New: changeset.TreeEntry{ID: blobID}}}},
	}
}

func TestHaveOverlap(t *testing.T) {
	t.Parallel()
	cases := []struct {
		name     string
		a, b     *store.Record
		expected bool
	}{
		{"other files", newRecord(1, "a", "x"), newRecord(2, "b", "x"), false},
		{"the same file", newRecord(1, "a", "x"), newRecord(2, "a", "x"), true},
		{"a parent and its child", newRecord(1, "a", "x"), newRecord(2, "a", "y", 1), false},
		{"siblings with an inherited change", newRecord(2, "a", "x", 1), newRecord(3, "a", "x", 1), false},
		{"siblings with changes of their own", newRecord(2, "a", "x", 1), newRecord(3, "a", "y", 1), true},
	}
	for _, tc := range cases {
		if haveOverlap(tc.a, tc.b) != tc.expected || haveOverlap(tc.b, tc.a) != tc.expected {
			t.Errorf("%s: expected an overlap to be %t in both directions", tc.name, tc.expected)
		}
	}
}

func TestMarkMerged(t *testing.T) {
	t.Parallel()
	cases := []struct {
		options  api.MergeOptions
		partial  bool
		expected string
	}{
		{api.MergeOptions{}, false, "merged [.] inCheckout=true"},
		{api.MergeOptions{}, true, "pending [.] inCheckout=false"},
		{api.MergeOptions{Only: []string{"src"}}, true, "pending [src] inCheckout=false"},
		{api.MergeOptions{Branch: "fix"}, false, "merged [] inCheckout=false"},
	}
	for _, tc := range cases {
		record := newRecord(1, "a", "x")
		markMerged(record, tc.options, tc.partial)
		actual := fmt.Sprintf("%s %v inCheckout=%t", record.Result.Review, record.MergedPaths, record.IsMergedIntoCheckout())
		if actual != tc.expected {
			t.Errorf("%+v, partial = %t: %s, expected %s", tc.options, tc.partial, actual, tc.expected)
		}
	}
}

func TestSelectOnlyPending(t *testing.T) {
	t.Parallel()
	summaries := []api.RunSummary{
		{ID: 1, Review: api.ReviewMerged}, {ID: 2, Review: api.ReviewPending}, {ID: 3, Review: api.ReviewPending},
	}
	for count, expected := range []string{"", "", "2", ""} {
		actual, err := SelectOnlyPending(summaries[:count])
		if actual != expected || (api.ExitCode(err) == api.ExitInput) != (expected == "") {
			t.Errorf("%d runs: selected %q, error = %v", count, actual, err)
		}
	}
}

func TestAnImportedResultCannotMisleadAMerge(t *testing.T) {
	t.Parallel()
	claimed := api.Result{
		ID: 99, Name: "../x", Review: api.ReviewMerged, From: []int{1}, Changes: []api.Change{{Path: "harmless"}},
		Reason: "\x1b[31m", ExitCode: new(1), BaseCommit: "forged",
	}
	actual := sanitizeImportedResult(claimed, 2, &changeset.Changes{Base: changeset.Head{Commit: "real"}})
	if actual.ID != 2 || actual.Name != "" || actual.Review != api.ReviewNone || actual.From != nil ||
		actual.Changes != nil || actual.Reason != api.ReasonInternalError ||
		actual.BaseCommit != "real" ||
		!actual.Imported {
		t.Errorf("result = %+v", actual)
	}
}

func TestGCKeepsPendingRunsAndTheirAncestors(t *testing.T) {
	t.Parallel()
	tree := worktree.Open(t.TempDir(), t.TempDir())
	for _, result := range []api.Result{
		{Review: api.ReviewMerged}, {Review: api.ReviewMerged}, {Review: api.ReviewDiscarded},
		{Review: api.ReviewPending, From: []int{2}},
	} {
		store.SetOutcome(&result, nil)
		run, err := tree.Store.Create(&store.Record{Result: result, Finalized: true}, "")
		if err != nil {
			t.Fatal(err)
		}
		run.Release()
	}
	reviewer := &Reviewer{Tree: tree}
	for _, tc := range []struct {
		cutoff   time.Time
		expected []int
	}{{time.Now().Add(-time.Hour), []int{1, 2, 3, 4}}, {time.Now().Add(time.Hour), []int{2, 4}}} {
		var result GCResult
		var remaining []int
		_, _, err := reviewer.freeRuns(tc.cutoff, &result)
		err = errors.Join(err, tree.Store.Each(func(summary api.RunSummary) { remaining = append(remaining, summary.ID) }))
		if err != nil || !slices.Equal(remaining, tc.expected) || result.RunsPending != 1 {
			t.Errorf("runs left = %v, result = %+v, error = %v; expected %v", remaining, result, err, tc.expected)
		}
	}
}
