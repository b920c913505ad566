//go:build linux

package workspace

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/sandbox/api"
)

// createPendingRun creates a run whose merge has every kind of step. It also returns the state of the checkout.
func createPendingRun(t *testing.T) (env workspaceEnv, before string) {
	env = newWorkspaceEnv(t)
	env.Sh("mkdir a m z; for d in a m z; do echo old > $d/file; done; git add -A; git commit -qm directories; " +
		"echo mine > untracked")
	env.RunInSandbox(`git checkout -qb feature; rm README.md; mkdir -p b/deep
		for f in a/file b/deep/new m/file z/file; do echo new > $f; done
		git add README.md a b m; git commit -qm inside`).AssertExitCode(0)
	return env, env.Sh(listAll)
}

// assertRolledBack checks that the next command undoes a killed merge, and that the run still merges.
func (env workspaceEnv) assertRolledBack(before string) {
	env.T.Helper()
	if env.Sh(listTree) == before[:strings.Index(before, env.Sh("git rev-parse main"))-1] {
		env.T.Fatal("the merge was killed before it had changed a file")
	}
	env.assertReview(api.ReviewPending, "1")
	env.assertOutput(listAll, before)
	env.merge()
	env.assertOutput("cat a/file b/deep/new m/file z/file; git status --short --branch",
		"new\nnew\nnew\nnew\n## feature\n M z/file\n?? untracked")
}

func TestPromise4MergeKilledAmongItsFilesRollsBack(t *testing.T) {
	t.Parallel()
	strace := testkit.RequireProgram(t, "strace")
	for _, directory := range []string{"a", "b/deep", "z"} {
		t.Run(directory, func(t *testing.T) {
			env, before := createPendingRun(t)
			env.Run(env.Command(strace, "-f", "-o", "/dev/null", "-P", env.Repo+"/"+directory, "-e",
				"inject=/^renameat:signal=KILL", testkit.Binary(), "merge")).AssertExitCode(-1)
			env.assertRolledBack(before)
		})
	}
}

func TestPromise4MergeKilledAmongItsRefsRollsBack(t *testing.T) {
	t.Parallel()
	git := testkit.RequireProgram(t, "git")
	for _, step := range []string{"update-ref", "symbolic-ref -m"} {
		t.Run(step, func(t *testing.T) {
			env, before := createPendingRun(t)
			env.Write(env.Root+"/bin/git", fmt.Sprintf("#!/bin/sh\ncase \"$*\" in *'%s'*) %s \"$@\"; kill -9 $PPID;; "+
				"*) exec %[2]s \"$@\";; esac\n", step, git))
			env.Run(env.Command("sh", "-c", `chmod +x ../bin/git; PATH=$PWD/../bin:$PATH exec cordon merge`)).AssertExitCode(-1)
			env.assertRolledBack(before)
		})
	}
}

func TestMergeThatFailsHalfwayRollsBack(t *testing.T) {
	env, _ := createPendingRun(t)
	env.Sh("touch .git/refs/heads/feature.lock")
	env.assertMergeRejected().AssertContains("could not move the branch")
	env.Sh("rm .git/refs/heads/feature.lock")
	env.merge()
}

// runConcurrently runs cordon commands in parallel.
func (env workspaceEnv) runConcurrently(commands ...[]string) []testkit.CommandResult {
	outcomes := make([]testkit.CommandResult, len(commands))
	var group sync.WaitGroup
	for i, args := range commands {
		group.Go(func() { outcomes[i] = env.Cordon(args...) })
	}
	group.Wait()
	return outcomes
}

func TestRacingMergesAllArriveOnce(t *testing.T) {
	env := newWorkspaceEnv(t)
	commands := [][]string{{"gc"}, {"list"}}
	for i, word := range []string{"a", "b", "c", "d"} {
		env.RunInSandbox(buildReplaceLineScript(1+4*i, word) + "git commit -qam " + word).AssertExitCode(0)
		commands = append(commands, []string{"merge", fmt.Sprint(i + 1)}, []string{"merge", fmt.Sprint(i + 1)})
	}
	for _, out := range env.runConcurrently(commands...) {
		out.AssertExitCode(0)
	}
	env.assertEditedLines("a b c d")
	env.assertOutput("git status --short; git rev-list --count --no-merges HEAD; git fsck --no-dangling", "6")
}

func TestExactlyOneOfTwoConflictingMergesSucceeds(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.RunInSandbox(buildReplaceLineScript(5, "one") + "touch one").AssertExitCode(0)
	env.RunInSandbox(buildReplaceLineScript(5, "two") + "touch two").AssertExitCode(0)
	outcomes := env.runConcurrently([]string{"merge", "1"}, []string{"merge", "2"})
	winner, ok := map[[2]int]string{{0, 1}: "one", {1, 0}: "two"}[[2]int{outcomes[0].Code, outcomes[1].Code}]
	if !ok {
		t.Fatalf("expected exactly one merge to succeed, but %s\nand %s", outcomes[0], outcomes[1])
	}
	env.assertEditedLines(winner)
	env.assertOutput("git status --short", "M lines\n?? "+winner)
}

func TestPromise4ConcurrentGCLosesNoChanges(t *testing.T) {
	env := newWorkspaceEnv(t)
	stop := make(chan struct{})
	var collecting sync.WaitGroup
	collecting.Go(func() {
		for {
			select {
			case <-stop:
				return
			default:
				if result := env.Cordon("gc", "--retention=0"); result.Code != 0 {
					t.Errorf("expected exit code 0, but %s", result)
					return
				}
			}
		}
	})
	defer collecting.Wait()
	defer close(stop)
	for i := range 3 {
		env.RunInSandbox(fmt.Sprintf("mkdir %d; cd %[1]d; seq %[1]d000 %[1]d299 | split -l1", i+1)).AssertExitCode(0)
		env.merge()
	}
	env.assertOutput("cat 1/* 2/* 3/* | wc -l", "900")
}
