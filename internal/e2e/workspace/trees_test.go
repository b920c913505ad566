//go:build linux

package workspace

import (
	"testing"
)

func TestDirectoryWithoutGit(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.Sh("rm -rf .git; echo '*.log' > .gitignore; echo private > a.log")
	env.RunInSandbox("test ! -e a.log; rm README.md; " + buildReplaceLineScript(3, "inside")).AssertExitCode(0)
	env.Sh(buildReplaceLineScript(15, "host"))
	env.Cordon("merge", "--branch=b").AssertExitCode(3).AssertContains("needs a git repository")
	env.merge()
	env.assertEditedLines("inside host")
	env.assertOutput("LC_ALL=C ls -A", ".cordon\n.gitignore\na.log\nlines")
}

func TestRepositoryWithNoCommit(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.Sh("rm -rf .git; git init -q -b main")
	env.RunInSandbox("echo new > new; git add -A; git commit -qm root").AssertExitCode(0)
	env.merge()
	env.assertOutput("git log --format=%s; git status --short; git ls-files", "root\nREADME.md\nlines\nnew")
}

func TestRepositoryLayouts(t *testing.T) {
	t.Parallel()
	for name, layout := range map[string]string{
		"sha256":           "rm -rf .git; git init -q -b main --object-format=sha256; git add -A; git commit -qm first",
		"detached":         "git checkout -q --detach",
		"split index":      "git config core.splitIndex true; git update-index --split-index",
		"index version 4":  "git update-index --index-version 4",
		"separate git dir": "git init -q --separate-git-dir ../elsewhere",
		"alternates":       "cd ..; mv repo reference; git clone -q --shared reference repo",
		"packed":           "git tag -am tag v1; git gc -q",
	} {
		t.Run(name, func(t *testing.T) {
			env := newWorkspaceEnv(t)
			env.Sh(layout)
			env.RunInSandbox(`test -z "$(git status --short)"; ` + buildReplaceLineScript(2, "committed") +
				"git commit -qam inside; echo loose > loose").AssertExitCode(0)
			env.merge()
			env.assertOutput("git log -1 --format=%s; git status --short; git fsck --no-dangling", "inside\n?? loose")
			env.assertEditedLines("committed")
		})
	}
}

func TestSparseCheckout(t *testing.T) {
	t.Parallel()
	for _, index := range []string{"--sparse-index", "--no-sparse-index"} {
		t.Run(index, func(t *testing.T) {
			env := newWorkspaceEnv(t)
			env.Sh("mkdir in out; echo a > in/a; echo b > out/b; git add -A; git commit -qm two; " +
				"git sparse-checkout set --cone " + index + " in")
			env.RunInSandbox(`test ! -e out; test -z "$(git status --short)"; echo more >> in/a; git add -A
				git commit -qm inside`).AssertExitCode(0)
			env.assertChangedPaths("in/a")
			env.merge()
			env.assertOutput("test ! -e out; git status --short; git show HEAD:out/b HEAD:in/a", "b\na\nmore")
		})
	}
}

func TestCRLFWorkTree(t *testing.T) {
	t.Parallel()
	for name, setting := range map[string]string{
		"autocrlf":   "git config core.autocrlf true",
		"attributes": "echo '* text eol=crlf' > .git/info/attributes",
	} {
		t.Run(name, func(t *testing.T) {
			env := newWorkspaceEnv(t)
			env.Sh(setting + "; rm lines README.md; git checkout -q .")
			env.RunInSandbox(`test -z "$(git status --short)"; ` + buildReplaceLineScript(2, `committed\r`) +
				"git commit -qam inside").AssertExitCode(0)
			env.RunInSandbox(buildReplaceLineScript(10, `branched\r`)).AssertExitCode(0)
			env.Sh(buildReplaceLineScript(18, `host\r`))
			env.merge("1")
			env.merge("2", "--branch=other")
			env.assertOutput(`grep -c "$(printf '\r')" lines; git diff --numstat; git diff --cached --numstat
				git show --format= --numstat other`, "20\n1\t1\tlines\n1\t1\tlines")
			env.assertEditedLines(env.Sh(`seq 20 | sed 's/$/\r/; 2s/2/committed/; 18s/18/host/' | xargs`))
		})
	}
}

func TestUnusualFileNamesArePreserved(t *testing.T) {
	env := newWorkspaceEnv(t)
	const script = `for name in "$(printf 'a\nb')" "$(printf 'latin\351')" ':(glob)*' ' lead' 'back\slash' -- '"q"'; ` +
		`do echo $1 >> "./$name"; done`
	env.Sh("set -- host; " + script + "; git add -A; git commit -qm odd; cp -a . ../twin")
	const inside = "set -- committed; " + script + "; git commit -qam more; set -- loose; " + script
	env.RunInSandbox(inside).AssertExitCode(0)
	env.merge()
	const state = listTree + "; git status --short; git ls-files --stage"
	env.assertOutput(state, env.Sh("cd ../twin; "+inside+"\n"+state))
}

func TestPromise2StashedAndDroppedContentStaysOut(t *testing.T) {
	env := newWorkspaceEnv(t)
	stashed := env.Sh("echo made-up-secret > README.md; git stash -q; git rev-parse stash:README.md")
	env.assertOutput("git cat-file -p "+stashed, "made-up-secret")
	env.RunInSandbox("git log --format=%s; git cat-file -p " + stashed).AssertExitCode(1).AssertContains("lines\nfirst\n").
		AssertNotContains("made-up-secret")
}

func TestWithoutHistoryCommitsAreSquashed(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.RunInSandbox(`test "$(git rev-list --count HEAD)" = 1; `+buildReplaceLineScript(2, "inside")+
		"git commit -qam inside", env.writePolicy("git: {history: none}")).AssertExitCode(0)
	env.merge().AssertContains("squashed")
	env.assertOutput("git log -1 --format=%s; git status --short", "lines\n M lines")
}

func TestPromise4CheckoutMayChangeAndBeRepackedMidRun(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.Sh("git checkout -qb doomed; echo doomed > doomed; git add doomed; git commit -qm doomed; git checkout -q main")
	env.runWithPause(buildReplaceLineScript(2, "inside"), func() {
		env.Sh(buildReplaceLineScript(18, "host") +
			"git commit -qam host; git branch -qD doomed; git reflog expire --expire=now --all; git gc -q --prune=now")
		env.RunInSandbox("true").AssertExitCode(0)
		env.Cordon("gc", "--retention=0").AssertExitCode(0)
	}, `test "$(sed -n 18p lines)" = 18; git commit -qam inside; git cherry-pick doomed; git fsck`)
	env.Cordon("gc", "--retention=0").AssertExitCode(0)
	env.merge("1")
	env.assertEditedLines("inside host")
	env.assertOutput("cat doomed; git status --short; git fsck --no-dangling; git log --format=%s -2 HEAD^2",
		"doomed\ndoomed\ninside")
}

func TestPromise4HostRewritesTheBaseMidRun(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.runWithPause(buildReplaceLineScript(2, "inside")+"git commit -qam inside", func() {
		env.Sh("git commit -q --amend -m reworded; git reflog expire --expire=now --all; git gc -q --prune=now")
		env.RunInSandbox("true").AssertExitCode(0)
	}, "")
	env.Cordon("gc", "--retention=0").AssertExitCode(0)
	env.assertMergeRejected("1").AssertContains("no longer on main", "--squash")
	env.merge("1", "--squash")
	env.assertEditedLines("inside")
	env.assertOutput("git log --format=%s", "reworded\nfirst")
}
