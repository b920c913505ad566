package merge

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/sandbox/api"
)

func TestCombine(t *testing.T) {
	t.Parallel()
	const stageOnly = "git add c; rm c"
	const showOtherBranches = "git for-each-ref --format='%(subject)' refs/heads/cordon"
	for name, test := range map[string]struct{ ours, theirs, check, expected, conflict string }{
		"different lines": {ours: "edit a 1 x", theirs: "edit a 7 y", check: "cat a", expected: "x 2 3 4 5 6 y"},
		"commits": {
			ours: "edit a 1 x; commit ours", theirs: "edit a 7 y; commit theirs",
			check: "git rev-list --count HEAD; git status --porcelain", expected: "4",
		},
		"stashes": {
			ours: "edit a 1 x; git stash -q", theirs: "edit a 1 y; git stash -q",
			check: "git stash list | wc -l", expected: "2",
		},
		"detached commit is kept": {
			ours: "edit a 1 x; commit ours", theirs: "git switch -q --detach; echo c > c; commit theirs; rm c",
			check: showOtherBranches, expected: "theirs",
		},
		"squash keeps a committed-only file": {
			ours: "edit a 1 x; commit ours", theirs: "edit a 1 y; echo c > c; commit theirs; edit a y x; rm c",
			check: "head -1 a; " + showOtherBranches, expected: "x theirs",
		},
		"staged-only content takes precedence": {
			ours: "echo x > c; git add c", theirs: "echo y > c; " + stageOnly, check: "cat c; git show :c", expected: "x y",
		},
		"same lines":         {ours: "edit a 1 x", theirs: "edit a 1 y", conflict: "same lines"},
		"file and directory": {ours: "echo x > c", theirs: "mkdir c; echo y > c/y", conflict: "c/y: "},
		"staged-only content differs": {
			ours: "echo x > c; " + stageOnly, theirs: "echo y > c; " + stageOnly, conflict: "staged different content",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			combined, err := Combine(t.Context(), f.store, f.recordRun(test.ours), f.recordRun(test.theirs), nil)
			if test.conflict != "" {
				if err == nil || !strings.Contains(err.Error(), test.conflict) {
					t.Errorf("Combine returned %v, expected a conflict with %q", err, test.conflict)
				}
				return
			}
			requireNoError(t, err)
			f.requireMerge(f.newRequest(combined, api.MergeOptions{}))
			f.assertOutput(test.check, test.expected)
		})
	}
}

// In a random ancestry graph in which each run edits a different line, the result has the edits of all runs.
func TestCombineAncestorsKeepsEveryEdit(t *testing.T) {
	t.Parallel()
	const runCount = 5
	f := newFixture(t)
	m, err := newMerger(t.Context(), f.store)
	requireNoError(t, err)
	defer m.blobs.Close()
	writeVersion := func(runIDs ...int) changeset.TreeEntry {
		var content strings.Builder
		for id := range runCount {
			fmt.Fprintf(&content, "line %d: edited=%v\nseparator %[1]d\n", id, slices.Contains(runIDs, id))
		}
		return f.writeBlob(content.String())
	}
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 0))
		var runs []AncestorChanges
		for id := range runCount {
			var ancestorIDs []int
			for _, parent := range runs {
				if random.IntN(3) == 0 {
					ancestorIDs = slices.Concat(ancestorIDs, parent.From, []int{parent.Run})
				}
			}
			file := changeset.File{Path: "a", Old: writeVersion(), New: writeVersion(append(ancestorIDs, id)...)}
			changes := &changeset.Changes{Files: []changeset.File{file}}
			runs = append(runs, AncestorChanges{Changes: changes, Run: id, From: ancestorIDs})
		}
		files, err := m.combineAncestors(t.Context(), runs)
		requireNoError(t, err)
		if files[0].New != writeVersion(0, 1, 2, 3, 4) {
			t.Errorf("seed %d: an edit was lost", seed)
		}
	}
}

func TestHasUncarriedWork(t *testing.T) {
	t.Parallel()
	withStash := func(commit changeset.ID, message string) changeset.Changes {
		return changeset.Changes{Stashes: []changeset.Stash{{Commit: commit, Message: message}}}
	}
	withStaged := func(path changeset.Path) changeset.Changes {
		entry := changeset.TreeEntry{Mode: changeset.Regular, ID: "1"}
		return changeset.Changes{Staged: []changeset.StagedFile{{Path: path, Final: entry, IndexOnly: true}}}
	}
	withRef := func(ref changeset.Ref) changeset.Changes { return changeset.Changes{Refs: []changeset.Ref{ref}} }
	side := changeset.Ref{Name: "refs/heads/side", New: "1"}
	for name, test := range map[string]struct {
		ancestor, descendant changeset.Changes
		expected             bool
	}{
		"stash rewritten":       {withStash("1", "a"), withStash("2", "a"), false},
		"stash missing":         {withStash("1", "a"), changeset.Changes{}, true},
		"unrelated stash":       {withStash("1", "a"), withStash("2", "b"), true},
		"staged file kept":      {withStaged("a"), withStaged("a"), false},
		"unrelated staged file": {withStaged("a"), withStaged("b"), true},
		"branch renamed":        {withRef(side), withRef(renameBranch(side)), false},
		"branch missing":        {withRef(side), changeset.Changes{}, true},
	} {
		if HasOmittedGitState(&test.ancestor, &test.descendant) {
			t.Errorf("%s: reported for runs on the same snapshot", name)
		}
		test.descendant.Snapshot = "new"
		if actual := HasOmittedGitState(&test.ancestor, &test.descendant); actual != test.expected {
			t.Errorf("%s: got %v, expected %v", name, actual, test.expected)
		}
	}
}
