//go:build linux

package workspace

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/sandbox/api"
)

// In an operation, A and B are paths and N is a number. One may fail, as long
// as it does so inside and outside alike.
const (
	fileOperations = `echo @N >> @A
		mkdir -p "$(dirname @A)" && seq @N > @A
		mkdir -p "$(dirname @A)" && printf '\000@N\r\n' > @A
		rm -rf @A
		mv -T @A @B
		cp -aT @A @B
		test -f @A && chmod +x @A
		test -f @A && chmod -x @A
		rm -rf @A && ln -s target@N @A
		rm -rf @A && mkdir -p @A && echo @N > @A/x
		rm -rf @A && echo @N > @A`
	gitOperations = `git add @A
		git add -A && git commit -m all@N
		git add -A && git commit -m all@N
		git commit -am tracked@N
		git commit -m staged@N
		git commit --amend -am amended@N
		git mv @A @B
		git rm -rf @A
		git checkout -b branch@N
		git checkout main
		git checkout HEAD -- @A
		git reset --hard HEAD~
		git reset HEAD~
		git stash -u && git stash pop
		git gc`
	// stateOperations cover the rest of what a git directory holds.
	stateOperations = `git stash
		git stash -u -m stash@N
		git stash -u -m stash@N
		git stash pop
		git stash drop
		echo staged@N > @A && git add @A && echo unstaged@N >> @A
		git rm -r --cached @A
		git reset
		rm -rf @A && (umask 077 && echo private@N > @A)
		rm -rf @A && echo group@N > @A && chmod 640 @A
		git checkout -B side && echo side@N >> lines && git commit -am side@N && git checkout main
		git checkout -B side && echo side@N > new.bin && git add new.bin && git commit -m side@N && git checkout main
		echo main@N >> lines && git commit -am main@N
		git merge --no-edit side
		git merge --no-commit --no-ff side
		git rebase side
		git cherry-pick side
		git rev-parse HEAD~ && git revert --no-edit HEAD
		git branch -m side renamed@N
		git branch -D side
		git tag tag@N
		git notes add -m note@N
		git checkout --detach && git commit --allow-empty -m detached@N && git checkout -
		d=$(mktemp -d) && git worktree add -b linked@N $d && git -C $d commit --allow-empty -m linked@N; rm -rf $d`
)

func generateScript(random *rand.Rand, operations string, count int) string {
	choices := strings.Split(operations, "\n")
	paths := []string{"a", "b", "'c d'", "dir", "dir/x", "dir/y", "dir/sub", "dir/sub/x", "other", "other/x", "lines"}
	// Fixed dates give the same commit ids on both sides.
	script := "export GIT_AUTHOR_DATE='1700000000 +0000' GIT_COMMITTER_DATE='1700000000 +0000'\n"
	for range count {
		script += strings.NewReplacer(
			"@A", paths[random.IntN(len(paths))], "@B", paths[random.IntN(len(paths))], "@N", strconv.Itoa(random.IntN(1000)),
		).Replace("{ "+strings.TrimSpace(choices[random.IntN(len(choices))])) + "; } >/dev/null 2>&1 || true\n"
		// Git sees no empty directory, so neither does a diff.
		script += "find . -name .git -prune -o -type d -empty -exec rmdir -p {} + 2>/dev/null || true\n"
	}
	return script
}

// TEST_CORDON_SEEDS raises the number of seeds above the default that CI uses.
func TestSameOperationsGiveTheSameTreeInsideAndOutside(t *testing.T) {
	t.Parallel()
	seeds, _ := strconv.Atoi(os.Getenv("TEST_CORDON_SEEDS"))
	for seed := range max(seeds, 16) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			env, random := newWorkspaceEnv(t), rand.New(rand.NewPCG(uint64(seed), 0))
			env.Sh("mkdir -p dir/sub other; for f in a b dir/x dir/y dir/sub/x other/x; do echo $f > $f; done; git add -A; " +
				"git commit -qm start\n" +
				generateScript(random, fileOperations+"\ngit add @A", 3) + "cp -a . ../twin; cp -a . ../patched")
			script := generateScript(random, fileOperations+"\n"+gitOperations, 16)
			t.Log(script)
			env.RunInSandbox(script).AssertExitCode(0)
			env.Sh("cd ../twin\n" + script)
			env.assertOutput("cd ../patched; git apply --allow-empty ../repo/.cordon/results/task-1.patch; "+listTree,
				env.Sh("cd ../twin; "+listTree))
			env.merge("1")
			const state = listTree +
				"; git for-each-ref refs/heads; cat .git/HEAD; git diff HEAD --name-only --diff-filter=M; git fsck --no-dangling"
			env.assertOutput(state, env.Sh("cd ../twin; "+state))
		})
	}
}

const (
	// printUnfinished prints something if an operation is in progress or the index has conflicts.
	printUnfinished = "git ls-files -u; " +
		"ls .git | grep -E '^(MERGE_HEAD|CHERRY_PICK_HEAD|REVERT_HEAD|rebase-merge)$' || true"
	abortOperation = "git rebase --abort || git cherry-pick --abort || git revert --abort || true; git reset -q --hard"
	// defineHashTree defines a shell function that identifies a commit's tree, without the hidden file.
	defineHashTree = "hash_tree() { git ls-tree -r $1 | grep -v private.txt | cksum; }\n"
	listStashTrees = defineHashTree + `for id in $(git stash list --format=%H); do
		for commit in $id $(git rev-parse $id^@); do hash_tree $commit; done; done`
	listPermissions = "find . \\( -name .git -o -name .cordon \\) -prune " +
		"-o -type f ! -perm -004 -printf '%p %m\\n' | sort"
)

// runOnBothSides runs a random script in a sandbox and in a twin of the checkout, and merges the run.
func runOnBothSides(env workspaceEnv, seed int, flags []string) {
	random := rand.New(rand.NewPCG(uint64(seed), 1))
	// With one commit, the history has the same shape whether or not the sandbox sees it.
	env.Sh(`mkdir -p dir/sub other; for f in a b dir/x dir/y dir/sub/x other/x; do echo $f > $f; done
		git add -A; git update-ref HEAD $(echo start | git commit-tree $(git write-tree))
		` + generateScript(random, fileOperations+"\ngit add @A", 3) + "cp -a . ../twin")
	operations := strings.Join([]string{fileOperations, gitOperations, stateOperations, stateOperations}, "\n")
	script := generateScript(random, operations, 20)
	env.T.Log(script)
	env.RunInSandbox(script, flags...).AssertExitCode(0)
	env.Sh("cd ../twin\n" + script)
	run := "1"
	if env.Sh("cd ../twin; "+printUnfinished) != "" {
		env.assertMergeRejected(run).AssertContains("the run ended with")
		env.RunInSandbox(abortOperation, append(flags, "--from=1")...).AssertExitCode(0)
		env.Sh("cd ../twin; " + abortOperation)
		run = "2"
	}
	env.merge(run)
	if review := env.Result(run).Review; review == api.ReviewPending {
		env.T.Errorf("run %s is still pending after a plain merge", run)
	}
}

// assertSameAsTwin compares the output of script in the checkout and in its twin.
func (env workspaceEnv) assertSameAsTwin(script string) {
	env.T.Helper()
	env.assertOutput(script, env.Sh("cd ../twin; "+script))
}

// assertContainsLines checks that the checkout prints every line that its twin prints.
func (env workspaceEnv) assertContainsLines(checkoutScript, twinScript string) {
	env.T.Helper()
	actual := strings.Split(env.Sh(checkoutScript), "\n")
	for line := range strings.Lines(env.Sh("cd ../twin; " + twinScript)) {
		if line = strings.TrimSpace(line); !slices.Contains(actual, line) {
			env.T.Errorf("%s\nprinted %q, which lacks %q", checkoutScript, actual, line)
		}
	}
}

func TestSameOperationsGiveTheSameGitStateInsideAndOutside(t *testing.T) {
	t.Parallel()
	seedCount, _ := strconv.Atoi(os.Getenv("TEST_CORDON_SEEDS"))
	for engine, defaultSeedCount := range map[string]int{"native": 3, "docker": 1} {
		newEngineEnv := func(t *testing.T) workspaceEnv {
			env := newWorkspaceEnv(t)
			env.Variables = append(env.Variables, "CORDON_ENGINE="+engine)
			if engine == "docker" {
				testkit.GetSharedDaemon(t, testkit.LocalDocker).Configure(env.Env)
			}
			return env
		}
		for seed := range max(seedCount, defaultSeedCount) {
			t.Run(fmt.Sprint(engine, "/full history/seed ", seed), func(t *testing.T) {
				env := newEngineEnv(t)
				runOnBothSides(env, seed, nil)
				env.assertSameAsTwin(listTree + "; " + listPermissions)
				env.assertSameAsTwin("git stash list --format='%H %gs'; git fsck --no-dangling")
				if env.Sh("git -C ../twin branch --show-current") == "" {
					// A merge never detaches the checkout. It keeps the run's last commit on a branch.
					env.assertContainsLines("git rev-list --branches", "git rev-list --branches HEAD")
					return
				}
				env.assertSameAsTwin("cat .git/HEAD; git ls-files --stage")
				// A deleted or renamed branch stays, and commits on no branch get one.
				env.assertContainsLines("git for-each-ref refs/heads", "git for-each-ref refs/heads")
			})
			for name, configure := range restrictedRepositories {
				t.Run(fmt.Sprint(engine, "/", name, "/seed ", seed), func(t *testing.T) {
					env := newEngineEnv(t)
					runOnBothSides(env, seed, configure(env))
					env.assertSameAsTwin(listTree + "; " + listPermissions)
					env.assertOutput("git fsck --no-dangling", "")
					env.assertSameAsTwin(listStashTrees)
					const listBranchTrees = defineHashTree +
						"for id in $(git branch --format='%%(objectname)' %s); do hash_tree $id; done"
					env.assertContainsLines(fmt.Sprintf(listBranchTrees, ""), fmt.Sprintf(listBranchTrees, "--no-merged"))
				})
			}
		}
	}
}
