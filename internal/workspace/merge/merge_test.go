package merge

import (
	"cmp"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/sandbox/api"
)

func TestInto(t *testing.T) {
	t.Parallel()
	const showLog = "git log --format=%s --topo-order; git status --porcelain"
	const sideBranch = "git switch -qc side; echo s > s; commit side; git switch -q main;"
	for name, test := range map[string]struct {
		// setup runs in the checkout before the run, run in the sandbox, and user in the checkout after the run.
		setup, run, user string
		options          api.MergeOptions
		isSquashOnly     bool
		check, expected  string
		isPartial        bool
		warning          string
	}{
		"edits to different lines": {
			run: "edit a 1 run", user: "edit a 7 user", check: "cat a", expected: "run 2 3 4 5 6 user",
		},
		"identical edits": {run: "edit a 1 x", user: "edit a 1 x", check: "cat a", expected: "x 2 3 4 5 6 7"},
		"mode and content": {
			run: "chmod +x a", user: "chmod 600 a; edit a 1 user",
			check: "ls -l a | cut -c1-10; head -1 a", expected: "-rwx------ user",
		},
		"rename keeps the user's edit": {
			run: "mv a c", user: "edit a 1 user", check: "ls; head -1 c", expected: "c dir user",
		},
		"deletion removes an emptied directory": {run: "rm dir/b", check: "ls", expected: "a"},
		"file and directory swap": {
			run:   "rm -r a dir; mkdir a; echo x > a/x; ln -s a/x dir",
			check: "cat a/x; readlink dir", expected: "x a/x",
		},
		"removal of an uncommitted file warns": {
			setup: "echo notes > notes", run: "rm notes", check: "ls", expected: "a dir", warning: "notes",
		},
		"revert of an uncommitted edit warns": {
			setup: "edit a 1 user", run: "edit a user 1; edit a 7 run", check: "cat a", expected: "1 2 3 4 5 6 run",
			warning: "1 file: a",
		},
		"fast-forward": {run: "edit a 1 run; commit run", check: showLog, expected: "run base"},
		"diverged branch": {
			run: "edit a 1 run; commit run", user: "edit a 7 user; commit user",
			check: "git rev-list --count HEAD; git status --porcelain; cat a", expected: "4 run 2 3 4 5 6 user",
		},
		"commit keeps the user's staged edit": {
			run: "edit a 1 run; commit run", user: "edit a 7 user; git add a",
			check: "git show :a; git status --porcelain", expected: "run 2 3 4 5 6 user M a",
		},
		"checkout follows the run's branch": {
			run:   "git switch -qc topic; edit a 1 run; commit run",
			check: "git branch --show-current; " + showLog, expected: "topic run base",
		},
		"checkout stays on the user's new branch": {
			run: "edit a 1 run; commit run; echo c > c", user: "git switch -qc other",
			check: "git log -1 --format=%s main; " + showLog, expected: "run base ?? c",
		},
		"detached descendant advances the branch": {
			run: "git switch -q --detach; edit a 1 run; commit run", check: showLog, expected: "run base",
		},
		"squash": {
			run: "edit a 1 run; commit run", options: api.MergeOptions{Squash: true}, check: showLog, expected: "base M a",
		},
		"squash leaves a side branch pending": {
			run: sideBranch + "edit a 1 run", options: api.MergeOptions{Squash: true},
			check: "git branch", expected: "* main", isPartial: true,
		},
		"forced squash keeps a side branch": {
			run: sideBranch + "edit a 1 run; commit run", isSquashOnly: true,
			check: "git show side:s; " + showLog, expected: "s base M a",
		},
		"forced squash renames a diverged side branch": {
			run: sideBranch, user: "git switch -qc side; echo u > u; commit user; git switch -q main", isSquashOnly: true,
			check: "git for-each-ref --format='%(subject)' refs/heads/cordon refs/heads/side", expected: "side user",
		},
		"forced squash keeps a committed-only file": {
			run: "echo c > c; commit run; rm c", isSquashOnly: true,
			check: "git show $(git for-each-ref --format='%(refname)' refs/heads/cordon):c", expected: "c",
		},
		"only": {
			run: "edit a 1 run; echo run > dir/b", options: api.MergeOptions{Only: []string{"dir"}},
			check: "git status --porcelain", expected: "M dir/b", isPartial: true,
		},
		"branch excludes the user's edits": {
			setup: "edit a 7 user", run: "edit a 1 run", options: api.MergeOptions{Branch: "new"},
			check: "git show new:a; head -1 a", expected: "run 2 3 4 5 6 7 1",
		},
		"branch applies clean filters": {
			setup: "git config filter.upper.clean 'tr a-z A-Z'; echo 'c filter=upper' > .gitattributes; commit attributes",
			run:   "echo text > c", options: api.MergeOptions{Branch: "new"}, check: "git show new:c", expected: "TEXT",
		},
		"branch leaves a stash pending": {
			run: "edit a 1 run; git stash -q; echo c > c", options: api.MergeOptions{Branch: "new"},
			check: "git stash list", isPartial: true,
		},
		"stashes keep their order": {
			run: "edit a 1 x; git stash -qm one; edit a 1 y; git stash -qm two", user: "edit a 7 u; git stash -qm user",
			check: "git stash list --format=%gs", expected: "On main: two On main: one On main: user",
		},
		"staged-only content": {
			run: "echo staged > c; git add c; echo final > c", check: "git show :c; cat c", expected: "staged final",
		},
		"staged-only content does not replace the user's": {
			run: "echo run > c; git add c; rm c", user: "echo user > c; git add c",
			check: "git show :c", expected: "user", isPartial: true,
		},
		"staged-only content does not replace an unresolved conflict": {
			run: "echo run > c; git add c; rm c",
			user: `printf '100644 %s 2\tc\n100644 %s 3\tc\n' $(git rev-parse HEAD:a HEAD:dir/b) |
				git update-index --index-info`,
			check: "git ls-files --unmerged | wc -l", expected: "2", isPartial: true,
		},
		"allowed sensitive path": {
			run: "echo x > .envrc", options: api.MergeOptions{AllowFlagged: true}, check: "cat .envrc", expected: "x",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.runScript(test.setup)
			changes := f.recordRun(test.run)
			if test.isSquashOnly {
				changes.SquashOnly = "the policy requires it"
			}
			f.runScript(test.user)
			outcome := f.requireMerge(f.newRequest(changes, test.options))
			f.assertOutput(test.check, test.expected)
			if outcome.Partial != test.isPartial {
				t.Errorf("Partial = %v, expected %v; notes: %q", outcome.Partial, test.isPartial, outcome.Notes)
			}
			if (outcome.Warning == "") != (test.warning == "") || !strings.Contains(outcome.Warning, test.warning) {
				t.Errorf("Warning = %q, expected %q", outcome.Warning, test.warning)
			}
		})
	}
}

func TestIntoRefusesWithoutModifyingTheCheckout(t *testing.T) {
	t.Parallel()
	const runCommit = "edit a 1 run; commit run"
	const startRebase = "echo u > u; commit user; GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi HEAD~"
	for name, test := range map[string]struct {
		run, user string
		options   api.MergeOptions
		reason    api.Reason // ReasonMergeConflict if empty
		expected  string
	}{
		"same lines":              {run: "edit a 1 run; echo c > c", user: "edit a 1 user", expected: "same lines"},
		"delete and modify":       {run: "rm a", user: "edit a 1 user", expected: "the run deleted it"},
		"modify and delete":       {run: "edit a 1 run", user: "rm a", expected: "deleted since"},
		"add and add":             {run: "echo run > c", user: "echo user > c", expected: "a different file"},
		"binary":                  {run: `printf '\0run' > a`, user: `printf '\0user' > a`, expected: "binary"},
		"symlink":                 {run: "ln -sf dir a", user: "edit a 1 user", expected: "symlink"},
		"parent is a file":        {run: "mkdir c; echo x > c/x", user: "echo user > c", expected: "c/x: "},
		"parent is a link":        {run: "mkdir c; echo x > c/x", user: "ln -s dir c", expected: "c/x: "},
		"path is directory":       {run: "echo run > c", user: "mkdir c; echo x > c/x", expected: "c/x"},
		"staging directory":       {run: "mkdir .Cordon-Merge; echo x > .Cordon-Merge/x", expected: stagingDir},
		"commits conflict":        {run: runCommit, user: "edit a 1 user; commit user", expected: "commits on both sides"},
		"base was amended":        {run: runCommit, user: "git commit -q --amend -m new", expected: "no longer on main"},
		"merge in progress":       {run: runCommit, user: "git rev-parse HEAD > .git/MERGE_HEAD", expected: "git merge is"},
		"branch is being rebased": {run: runCommit, user: startRebase, expected: "rebase in progress"},
		"branch is being rebased in another work tree": {
			run: runCommit, expected: "rebase in progress",
			user: "git switch -qc other; git worktree add -q .git/linked main; cd .git/linked; " + startRebase,
		},
		"branch is in another work tree": {
			run: runCommit, user: "git switch -qc other; git worktree add -q .git/linked main", expected: "checked out in",
		},
		"branch name collides": {run: "git branch x/y", user: "git branch x", expected: "beside your branch x"},
		"ref is locked": {
			run: "edit a 2 x; git stash -q; " + runCommit, user: ": > .git/refs/heads/main.lock", expected: "could not move",
		},
		"sensitive file": {run: "echo x > .envrc", reason: api.ReasonNeedsReview, expected: ".envrc: "},
		"sensitive file in a commit": {
			run: "echo x > .envrc; commit add; rm .envrc; commit remove", reason: api.ReasonNeedsReview, expected: "in commit",
		},
		"sensitive file in a stash": {
			run: "echo x > .envrc; git stash -qu", reason: api.ReasonNeedsReview, expected: "in stash",
		},
		"sensitive file in the index": {
			run: "echo x > .envrc; git add .envrc; rm .envrc", reason: api.ReasonNeedsReview, expected: "(staged)",
		},
		"only an unchanged path": {
			run: runCommit, options: api.MergeOptions{Only: []string{"dir"}}, reason: api.ReasonBadInput,
			expected: "nothing at dir",
		},
		"invalid branch name": {
			run: runCommit, options: api.MergeOptions{Branch: "a..b"}, reason: api.ReasonBadInput, expected: "a..b",
		},
		"existing branch lacks the commits": {
			run: runCommit, user: "git switch -qc new; edit a 1 run; commit user; git switch -q main",
			options: api.MergeOptions{Branch: "new"}, reason: api.ReasonBadInput, expected: "exists already",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			changes := f.recordRun(test.run)
			f.runScript(test.user)
			f.assertRefused(f.newRequest(changes, test.options), cmp.Or(test.reason, api.ReasonMergeConflict), test.expected)
		})
	}
}

func TestIntoRefusesUnfinishedOperationUnlessSquashed(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	changes := f.recordRun("edit a 1 run")
	changes.Unfinished = &changeset.Operation{Command: "rebase"}
	f.assertRefused(f.newRequest(changes, api.MergeOptions{}), api.ReasonMergeConflict, "unfinished git rebase")
	f.requireMerge(f.newRequest(changes, api.MergeOptions{Squash: true}))
	f.assertOutput("head -1 a", "run")
}

func TestIntoIsIdempotent(t *testing.T) {
	t.Parallel()
	for _, options := range []api.MergeOptions{{}, {Branch: "new"}} {
		f := newFixture(t)
		request := f.newRequest(f.recordRun("edit a 1 x; git stash -q; edit a 2 y; commit run; echo c > c"), options)
		f.requireMerge(request)
		expected := f.dumpState()
		f.requireMerge(request)
		f.assertState(expected)
	}
}

func TestPreviewModifiesNothingAndPinsThePlan(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	request := f.newRequest(f.recordRun("edit a 1 run; commit run"), api.MergeOptions{})
	before := f.dumpState()
	outcome, err := Preview(t.Context(), f.store, request)
	requireNoError(t, err)
	if outcome.FileCount != 1 || outcome.CommitCount != 1 || outcome.Branch != "main" {
		t.Errorf("outcome = %+v, expected 1 file and 1 commit on main", outcome)
	}
	f.assertState(before)

	request.ExpectedPlan = outcome.Plan
	f.runScript("edit a 7 user")
	f.assertRefused(request, api.ReasonMergeConflict, "changed while the checks ran")
	f.runScript("edit a user 7")
	f.requireMerge(request)
}

func TestRebaseSquashesConflictingCommitsAndWritesMarkers(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	request := f.newRequest(f.recordRun("edit a 1 run; commit run"), api.MergeOptions{})
	request.AllowConflicts = true
	f.runScript("edit a 1 user; commit user")
	host := findCheckout(f.root)
	requireNoError(t, host.loadRefs(t.Context()))
	outcome, err := Rebase(t.Context(), f.store, request, Snapshot{ID: "new", Dir: f.root, Base: host.head})
	requireNoError(t, err)
	plan := outcome.Plan
	if plan.Snapshot != "new" || plan.HasHistory() || len(plan.Files) != 1 || len(outcome.Conflicts) != 1 {
		t.Fatalf("plan = %+v, conflicts = %v, expected one conflicted file and no history", plan, outcome.Conflicts)
	}
	blobs, err := f.store.NewReader(t.Context())
	requireNoError(t, err)
	defer blobs.Close()
	for id, expected := range map[changeset.ID]bool{plan.Files[0].Old.ID: false, plan.Files[0].New.ID: true} {
		content, _, err := blobs.Open(id)
		requireNoError(t, err)
		if HasConflictMarkers(content) != expected {
			t.Errorf("HasMarkers(%s) is not %v", id, expected)
		}
	}
}

func TestIntoAfterAncestorWasMerged(t *testing.T) {
	t.Parallel()
	const parentScript = "edit a 1 parent; echo c > c"
	for name, test := range map[string]struct{ child, user, expected string }{
		"child edits the same line": {child: "edit a parent child", expected: "child a c dir"},
		"child reverts a file":      {child: "rm c", expected: "parent a dir"},
		"user reverted one file":    {child: "edit a 7 child", user: "rm c", expected: "parent a dir"},
		"user reverted everything":  {child: "edit a 7 child", user: "git stash -qu", expected: "parent a c dir"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			parent, child := f.recordRun(parentScript), f.recordRun(parentScript+"; "+test.child)
			f.requireMerge(f.newRequest(parent, api.MergeOptions{}))
			f.runScript(test.user)
			request := f.newRequest(child, api.MergeOptions{})
			request.MergedAncestors = []AncestorChanges{{Changes: parent, Run: 1, Paths: []string{"."}}}
			f.requireMerge(request)
			f.assertOutput("head -1 a; ls", test.expected)
		})
	}
}

func TestPrepareExportRewritesSideBranchOntoRealHistory(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	changes := f.recordRun(`git commit -q --amend -m synthetic
		git switch -qc side; echo s > s; commit side; git switch -q main`)
	changes.SyntheticBase = changes.Head.Commit
	changes.SquashOnly = "the history was hidden"
	changes.Head = changes.Base
	changes.Refs = changes.Refs[1:]
	exported, err := PrepareExport(t.Context(), f.store, *changes)
	requireNoError(t, err)
	f.requireMerge(f.newRequest(&exported, api.MergeOptions{}))
	f.assertOutput("git log --format=%s side; git show side:s", "side base s")
}
