//go:build linux

package workspace

import (
	"testing"

	"github.com/cordon/cordon/sandbox/api"
)

func TestMergingAgainChangesNothing(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.RunInSandbox(buildReplaceLineScript(2, "inside")).AssertExitCode(0)
	env.merge()
	env.Sh(buildReplaceLineScript(2, "mine"))
	env.merge("1").AssertContains("merged already")
	env.assertEditedLines("mine")
	env.Cordon("discard", "1", "--yes").AssertExitCode(3)
}

func TestSquashMergesChangesWithoutCommits(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.RunInSandbox(buildReplaceLineScript(2, "inside") + "git commit -qam inside; echo new > new").AssertExitCode(0)
	env.merge("--squash")
	env.assertOutput("git log -1 --format=%s; git status --short", "lines\n M lines\n?? new")
}

func TestOnlyLeavesTheRestPending(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.Sh("mkdir docs; echo old > docs/old")
	env.RunInSandbox("echo new > docs/new; echo new > docs-not; " + buildReplaceLineScript(2, "inside")).AssertExitCode(0)
	env.Cordon("merge", "--only=absent").AssertExitCode(3).AssertContains("changed nothing at absent")
	env.Cordon("merge", "--only=../outside").AssertExitCode(3)
	env.Dir = env.Repo + "/docs"
	env.merge("--only=.").AssertContains("the rest is still pending")
	env.Dir = env.Repo
	env.assertOutput("echo mine > docs/new; git status --short", "?? docs/")
	env.merge()
	env.assertOutput("cat docs/new docs-not", "mine\nnew")
	env.assertEditedLines("inside")
	env.assertReview(api.ReviewMerged, "1")
}

func TestBranchCommitsOnlyTheRunsOwnWork(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.Sh(buildReplaceLineScript(18, "mine") + "echo mine > untracked; git branch taken")
	env.RunInSandbox("echo a > a; git add a; git commit -qm inside; " + buildReplaceLineScript(2, "loose")).
		AssertExitCode(0)
	for _, name := range []string{"main", "taken", "a..b", "-x", ""} {
		env.Cordon("merge", "--branch="+name).AssertExitCode(3)
	}
	const checkout = listTree + "; git status --short --branch"
	before := env.Sh(checkout)
	env.merge("--branch=fix/it", "--message=Finish it")
	env.assertOutput(checkout, before)
	env.assertOutput("git log --format=%s main..fix/it; git diff --numstat main fix/it",
		"Finish it\ninside\n1\t0\ta\n1\t1\tlines")
}

func TestCommitsMergeIntoABranchThatAdvanced(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.RunInSandbox(buildReplaceLineScript(2, "inside") + "git commit -qam inside").AssertExitCode(0)
	env.RunInSandbox(buildReplaceLineScript(10, "rival") + "git commit -qam rival").AssertExitCode(0)
	env.Sh(buildReplaceLineScript(10, "host") + "git commit -qam host; " + buildReplaceLineScript(14, "staged") +
		"git add lines; " + buildReplaceLineScript(18, "unstaged"))
	env.merge("1")
	env.assertEditedLines("inside host staged unstaged")
	env.assertOutput("git log --no-walk=unsorted --format=%s HEAD^1 HEAD^2; git diff --cached | grep '^+[a-z]'; "+
		"git diff | grep '^+[a-z]'", "host\ninside\n+staged\n+unstaged")
	env.assertMergeRejected("2").AssertContains("lines")
}

func TestRunCommitsTheUsersUnfinishedEdits(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.Sh(buildReplaceLineScript(18, "mine") + "echo mine > untracked")
	env.RunInSandbox(buildReplaceLineScript(2, "inside") + "git add -A; git commit -qm all").AssertExitCode(0)
	env.Cordon("diff").AssertExitCode(0).AssertContains("Committed on main", "+mine")
	env.merge()
	env.assertOutput("git status --short; git log -1 --format=%s", "all")
}

func TestBranchThatTheRunMadeArrives(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.RunInSandbox("git checkout -qb feature; " + buildReplaceLineScript(2, "inside") + "git commit -qam inside").
		AssertExitCode(0)
	env.merge()
	env.assertOutput("git branch --show-current; git log -1 --format=%s main; git status --short", "feature\nlines")
	env.assertEditedLines("inside")
}

func TestCommitsStayOnTheirBranchAfterTheUserSwitches(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.RunInSandbox(buildReplaceLineScript(2, "inside") + "git commit -qam inside").AssertExitCode(0)
	env.Sh("git checkout -qb other")
	env.merge().AssertContains("The run ended on main")
	env.assertOutput("git log -1 --format=%s main; git log -1 --format=%s; git status --short", "inside\nlines")
}

func TestEditsFollowARename(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.RunInSandbox("mv lines moved").AssertExitCode(0)
	env.Sh(buildReplaceLineScript(5, "host"))
	env.merge()
	env.assertOutput("test ! -e lines; sed -n 5p moved", "host")
}

func TestPromise4MergeOverwritesNothingOfTheUsers(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ inside, host, why string }{
		"a new file":       {"echo run > new", "echo mine > new", "a different file is there"},
		"an ignored file":  {"echo run > new", "echo new > .git/info/exclude; echo mine > new", "a different file is there"},
		"a deleted file":   {"rm lines", buildReplaceLineScript(1, "mine"), "changed since"},
		"a file in a path": {"mkdir new; echo run > new/a", "echo mine > new", "blocked by"},
		"a link in a path": {"mkdir new; echo run > new/a", "ln -s ../home new", "blocked by"},
		"a directory":      {"echo run > new", "mkdir new; echo mine > new/a", "blocked by"},
		"a binary file":    {`printf '\0run' > lines`, `printf '\0mine' > lines`, "binary"},
	} {
		t.Run(name, func(t *testing.T) {
			env := newWorkspaceEnv(t)
			env.RunInSandbox("echo fine > fine; " + c.inside).AssertExitCode(0)
			env.Sh(c.host)
			env.assertMergeRejected().AssertContains(c.why)
		})
	}
}

func TestFlaggedFilesNeedConsent(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		".envrc":                   "echo x > .envrc",
		".github/workflows/ci.yml": "mkdir -p .github/workflows; echo x > .github/workflows/ci.yml",
		".vscode/tasks.json": "mkdir .vscode; echo x > .vscode/tasks.json; git add -A; git commit -qm in; " +
			"git rm -qr .vscode; git commit -qm out",
	} {
		t.Run(name, func(t *testing.T) {
			env := newWorkspaceEnv(t)
			env.RunInSandbox(script, "--apply").AssertExitCode(1)
			env.assertMergeRejected().AssertContains(name, "--allow-flagged")
			env.assertMergeRejected("--branch=b").AssertContains(name)
			env.merge("--allow-flagged")
			env.assertReview(api.ReviewMerged, "1")
		})
	}
}

func TestMergeRunsNoHookThatItDelivers(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.Sh("git config core.hooksPath tools")
	env.RunInSandbox(`mkdir tools; printf '#!/bin/sh\ntouch hook-ran\n' > tools/reference-transaction
		chmod +x tools/*; git add -A; git commit -qm hook`).AssertExitCode(0)
	env.assertMergeRejected().AssertContains("tools/reference-transaction")
	env.merge("--allow-flagged")
	env.Sh("test ! -e hook-ran; git branch proof; test -e hook-ran")
}

func TestDiscardAsksFirstAndGCFrees(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.RunInSandbox("head -c 3000000 /dev/urandom > big").AssertExitCode(0)
	env.Cordon("discard", "1").AssertExitCode(3).AssertContains("--yes")
	env.Cordon("discard", "1", "--yes").AssertExitCode(0)
	env.Cordon("merge", "1").AssertExitCode(3).AssertContains("discarded")
	env.Cordon("gc").AssertExitCode(0)
	env.assertOutput("find ~/.local/state -size +1M", "")
	env.Cordon("diff", "1").AssertExitCode(3).AssertContains("gc has freed")
}
