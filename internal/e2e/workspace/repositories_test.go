//go:build linux

package workspace

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/sandbox/api"
)

func TestUncommittedWorkSurvivesGC(t *testing.T) {
	t.Parallel()
	testkit.RunAsEachUser(t, func(_ *testing.T, base *testkit.Env) {
		env := workspaceEnv{base}
		env.RunInSandbox("echo more >> README.md; echo new > new").AssertExitCode(0)
		env.Cordon("gc", "--retention=0").AssertExitCode(0)
		env.assertReview(api.ReviewPending, "1")
		env.merge()
		env.assertOutput("cat README.md new; git status --short; git log --format=%s",
			"hello\nmore\nnew\n M README.md\n?? new\nfirst")
	})
}

func TestIndexLockRefusesTheMerge(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.RunInSandbox("for n in a b c; do echo $n > $n; git add $n; git commit -qm $n; done").AssertExitCode(0)
	env.Sh("touch .git/index.lock")
	env.assertMergeRejected().AssertContains("index.lock")
	env.assertReview(api.ReviewPending, "1")
	env.Sh("rm .git/index.lock")
	env.merge().AssertContains("3 commits")
	env.assertOutput("git log -3 --format=%s; git status --short; git fsck --no-dangling", "c\nb\na")
}

func TestConflictWritesNothing(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.RunInSandbox(buildReplaceLineScript(5, "one")).AssertExitCode(0)
	env.RunInSandbox(buildReplaceLineScript(5, "two") + "echo new > added").AssertExitCode(0)
	env.Cordon("merge").AssertExitCode(3).AssertContains("2 runs are pending")
	env.merge("1")
	env.assertMergeRejected("2").AssertContains("lines: both sides changed the same lines", "--branch", "cordon update 2")
	files := env.Sh(listTree)
	env.merge("2", "--branch=second")
	env.assertOutput(listTree, files)
	env.assertOutput("git show second:lines | sed -n 5p; git show second:added; git branch --show-current",
		"two\nnew\nmain")
}

func TestLinkedWorkTreeMergesIntoItsOwnBranch(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.Sh("git worktree add -q ../linked -b side")
	const mainCheckout = "cd ../repo; git rev-parse main; git status --short; " + listTree
	env.Dir = env.Root + "/linked"
	before := env.Sh(mainCheckout)
	env.RunInSandbox("echo new > new; git add new; git commit -qm inside").AssertExitCode(0)
	env.merge()
	env.assertOutput("git log -1 --format=%s side; git status --short", "inside")
	env.assertOutput(mainCheckout, before)

	env.RunInSandbox("git checkout -q main; git commit -q --allow-empty -m elsewhere").AssertExitCode(0)
	env.Cordon("merge").AssertExitCode(1).AssertContains("main is checked out in " + env.Repo)
	env.assertOutput(mainCheckout, before)
}

func TestSubmoduleChangesAreMerged(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.Sh("git clone -q . ../library; git -c protocol.file.allow=always submodule add -q ../library sub; " +
		"git commit -qm sub")
	env.RunInSandbox(`test -z "$(git status --short)"; echo parent >> README.md; echo child >> sub/README.md
		git commit -qam parent`).AssertExitCode(0)
	env.merge()
	env.assertOutput("tail -qn1 README.md sub/README.md; git -C sub status --short; git show --format=%s --name-only",
		"parent\nchild\n M README.md\nparent\n\nREADME.md")
}

func TestShallowCloneStaysShallowAfterMerge(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.Sh("git clone -q --depth 1 file://$PWD ../shallow")
	env.Dir = env.Root + "/shallow"
	env.RunInSandbox("ls; git log --format=%s; echo new > new; git add new; git commit -qm inside").AssertExitCode(0).
		AssertContains("README.md\nlines\nlines\n")
	env.merge()
	env.assertOutput("git log --format=%s; git rev-parse --is-shallow-repository; git status --short; git fsck",
		"inside\nlines\ntrue")
}

func TestPartialCloneWithoutItsOrigin(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.Sh(buildReplaceLineScript(1, "newer") + "git commit -qam newer; git config uploadpack.allowFilter true; " +
		"git clone -q --filter=blob:none file://$PWD ../partial; mv ../repo ../gone")
	env.Dir = env.Root + "/partial"
	env.Run(env.Command("git", "show", "HEAD~:lines")).AssertExitCode(128)
	env.RunInSandbox(buildReplaceLineScript(9, "inside") + "git commit -qam inside").AssertExitCode(0)
	env.Cordon("diff").AssertExitCode(0).AssertContains("+inside")
	env.Sh("echo host > host; git add host; git commit -qm host")
	env.merge()
	env.assertEditedLines("newer inside")
	env.assertOutput("git log -1 --format=%s HEAD^2; git status --short", "inside")
}

func TestLFSFilesKeepTheirContentAndPointers(t *testing.T) {
	testkit.RequireProgram(t, "git-lfs")
	env := newWorkspaceEnv(t)
	env.Sh(`git lfs install --local; git lfs track '*.bin'; echo real-a > a.bin; echo real-b > b.bin; git add -A
		git commit -qm lfs`)
	env.RunInSandbox(`cat a.bin; touch a.bin; test -z "$(git status --short)"; echo rewritten > b.bin`).AssertExitCode(0).
		AssertContains("real-a")
	env.assertChangedPaths("b.bin")
	env.merge()
	env.assertOutput("cat b.bin; git status --short", "rewritten\n M b.bin")

	env.RunInSandbox("echo real-c > c.bin; git add -A; git commit -qm raw").AssertExitCode(0)
	env.merge("--branch=pointers").AssertContains("squashed")
	env.assertOutput("git show pointers:c.bin | head -1; git checkout -q pointers; cat c.bin",
		"version https://git-lfs.github.com/spec/v1\nreal-c")
}

func TestUncommittedHostChangesAreNotInTheDiff(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.Sh("git clone -q . ../clone")
	env.Dir = env.Root + "/clone"
	env.Sh(`git checkout -q -b feature --track origin/main; for n in a b; do git commit -q --allow-empty -m $n; done
		echo staged >> README.md; git add README.md; ` + buildReplaceLineScript(1, "unstaged"))
	const state = "git rev-parse HEAD; git status --short --branch\n"
	env.RunInSandbox(state+buildReplaceLineScript(10, "inside")).AssertExitCode(0).AssertContains(env.Sh(state), "ahead 2")
	env.assertOutput("git rev-parse HEAD", env.Result().BaseCommit)
	env.Cordon("diff").AssertExitCode(0).AssertContains("+inside").AssertNotContains("+staged", "+unstaged")
	env.merge()
	env.assertEditedLines("unstaged inside")
	env.assertOutput("git status --short", "M  README.md\n M lines")
}

func TestIgnoredOutputIsReportedOrExported(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.Sh("echo notes/ > .gitignore")
	const script = "mkdir notes; echo plan > notes/plan.md"
	env.RunInSandbox(script).AssertExitCode(0).AssertContains("left out: notes/plan.md")
	env.Cordon("show").AssertExitCode(0).AssertContains("notes/plan.md: git ignores it", "files.export")
	env.assertChangedPaths()
	env.RunInSandbox(script, env.writePolicy("files: {export: [notes/plan.md]}")).AssertExitCode(0)
	env.merge()
	env.assertOutput("cat notes/plan.md", "plan")
}

func TestIgnoredFilesAndPatternsAddNoWork(t *testing.T) {
	strace := testkit.RequireProgram(t, "strace")
	env := newWorkspaceEnv(t)
	env.Sh("echo build/ > .gitignore; mkdir build; cd build; for d in $(seq 20); do mkdir $d; (cd $d; " +
		"seq 500 | xargs touch); done")
	// touches counts the system calls of a run that name a path.
	countPathSyscalls := func(path string, flags ...string) int {
		trace := env.Root + "/trace"
		args := append([]string{"-f", "-y", "--seccomp-bpf", "-e", "trace=%file,getdents64", "-o", trace, testkit.Binary(),
			"run"}, flags...)
		env.Run(env.Command(strace, append(args, "true")...)).AssertExitCode(0)
		return strings.Count(env.Read(trace), path)
	}
	var patterns []string
	for i := range 15 {
		patterns = append(patterns, fmt.Sprintf(`"**/*.secret%d"`, i))
	}
	hideFlag := env.writePolicy("files: {hide: [" + strings.Join(patterns, ", ") + "]}")
	for _, flags := range [][]string{nil, {hideFlag}} {
		if cold, warm := countPathSyscalls("build/", flags...), countPathSyscalls("build/", flags...); cold+warm > 10 {
			t.Errorf("with %q, %d and %d system calls access the ignored directory", flags, cold, warm)
		}
		if calls := countPathSyscalls("README.md", flags...); calls == 0 || calls > 3 {
			t.Errorf("with %q, a warm run makes %d calls for one file", flags, calls)
		}
	}
	if calls := countPathSyscalls("build/", env.writePolicy("files: {include: [build/7]}")); calls < 500 {
		t.Errorf("including 500 files made only %d system calls", calls)
	}
}
