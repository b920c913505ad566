//go:build linux

package state

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/sandbox"
)

const commitAndEdit = "echo one > one; git add one; git commit -qm inside; echo two > two"

// inDirectory returns the same user in the directory name under w.Root.
func inDirectory(env *testkit.Env, name string) *testkit.Env {
	moved := *env
	moved.Dir = env.Root + "/" + name
	return &moved
}

func assertRunIDs(env *testkit.Env, expected string) {
	env.T.Helper()
	assertOutput(env, "cordon list --json > ~/list; jq -c 'map(.id)' ~/list", expected)
}

func TestRunsFollowAMovedRepository(t *testing.T) {
	t.Parallel()
	testkit.RunAsEachUser(t, func(t *testing.T, env *testkit.Env) {
		t.Parallel()
		env.RunInSandbox(commitAndEdit).AssertExitCode(0)
		patch := env.Read(".cordon/results/task-1.patch")
		env.Sh("cd ..; mkdir parent; mv repo parent/moved")
		moved := inDirectory(env, "parent/moved")
		assertRunIDs(moved, "[1]")
		moved.RunInSandbox("cp two three", "--from=1").AssertExitCode(0)
		if moved.Read(".cordon/results/task-1.patch") != patch {
			t.Error("run 2 replaced the patch of run 1")
		}

		// Neither the result files nor the directory's name are needed.
		moved.Sh("git clean -qxfd; mv ../moved ../../repo")
		env.Cordon("gc", "--retention=0").AssertExitCode(0)
		env.Cordon("merge", "2").AssertExitCode(0)
		assertOutput(env, "cat one three; git log -1 --format=%s; cordon list --all > ~/list; grep -c ^/ ~/list",
			"one\ntwo\ninside\n1")
	})
}

func TestRunsFollowARepositoryToAnotherFileSystem(t *testing.T) {
	env := newParallelEnv(t)
	otherFileSystem, err := os.MkdirTemp("/dev/shm", "cordon-test-")
	testkit.Must(t, err)
	defer os.RemoveAll(otherFileSystem)
	env.RunInSandbox(commitAndEdit).AssertExitCode(0)
	env.Sh("cd ..; ln -s " + otherFileSystem + " other; cp -a repo other/copy")
	assertRunIDs(inDirectory(env, "other/copy"), "[]")
	env.Sh("cd ..; mv repo other/moved")
	moved := inDirectory(env, "other/moved")
	moved.Cordon("merge", "1").AssertExitCode(0)
	assertOutput(moved, "cat one two", "one\ntwo")
	assertRunIDs(inDirectory(env, "other/copy"), "[]")
}

func TestCopyOfARepositoryTakesNoRunsAndReplacesNoResults(t *testing.T) {
	env := newParallelEnv(t)
	env.RunInSandbox(commitAndEdit).AssertExitCode(0)
	patch := env.Read(".cordon/results/task-1.patch")
	env.Sh("cd ..; cp -a repo copy")
	copied := inDirectory(env, "copy")
	assertRunIDs(copied, "[]")
	env.Sh("cd ..; mkdir parent; mv repo parent/moved")
	assertRunIDs(copied, "[]")

	copied.RunInSandbox("touch other").AssertExitCode(0)
	assertRunIDs(copied, "[2]")
	if copied.Read(".cordon/results/task-1.patch") != patch {
		t.Error("the copy's run replaced task-1.patch")
	}
	assertRunIDs(inDirectory(env, "parent/moved"), "[1]")
}

func TestAnotherRepositoryAtTheOldPathStartsWithoutRuns(t *testing.T) {
	t.Parallel()
	for _, replace := range []string{"git clone -q renamed repo", "cp -a renamed repo"} {
		t.Run(replace, func(t *testing.T) {
			env := newParallelEnv(t)
			env.RunInSandbox(commitAndEdit, "--name=original").AssertExitCode(0)
			env.Sh("cd ..; mv repo renamed; " + replace)
			assertRunIDs(env, "[]")
			env.RunInSandbox("touch other", "--name=other").AssertExitCode(0)

			renamed := inDirectory(env, "renamed")
			renamed.Sh("git branch only-here")
			renamed.RunInSandbox("git rev-parse --verify only-here").AssertExitCode(0)
			assertRunIDs(renamed, "[1,2]")
			renamed.Cordon("merge", "original").AssertExitCode(0)
			env.Cordon("merge", "other").AssertExitCode(0)
			assertOutput(env, "ls . ../renamed | xargs", ".: README.md other ../renamed: README.md one two")
		})
	}
}

func TestRepositoryThatIsClonedAgainKeepsTheRunsOfItsPath(t *testing.T) {
	env := newParallelEnv(t)
	env.RunInSandbox(commitAndEdit).AssertExitCode(0)
	env.Sh("cd ..; git clone -q --bare repo origin; rm -rf repo; git clone -q origin repo")
	env.Cordon("merge", "1").AssertExitCode(0)
	assertOutput(env, "cat one two", "one\ntwo")
}

func TestStoredPathsFollowAMovedRepository(t *testing.T) {
	env := newParallelEnv(t)
	env.RunInSandbox("touch new", "--result-dir=reports").AssertExitCode(0)
	env.Sh("mv ../repo ../renamed")
	renamed := inDirectory(env, "renamed")
	renamed.Cordon("merge", "1").AssertExitCode(0)
	assertOutput(renamed, "jq -r .review reports/task-1-result.json; ls ..", "merged\nhome\nrenamed")
}

func TestRunsOfARemovedWorkTreeCanBeListedExportedAndDiscarded(t *testing.T) {
	env := newParallelEnv(t)
	env.RunInSandbox("true").AssertExitCode(0)
	env.Sh("git worktree add -q ../linked")
	inDirectory(env, "linked").RunInSandbox(commitAndEdit+"; echo printed", "--name=job").AssertExitCode(0)
	env.Sh("git worktree remove --force ../linked")
	env.Cordon("gc", "--retention=1h").AssertExitCode(0)

	outside := inDirectory(env, "home")
	var listed []struct {
		ID        int              `json:"id"`
		Reference string           `json:"reference"`
		WorkTree  sandbox.WorkTree `json:"work_tree"`
	}
	testkit.Must(t, json.Unmarshal([]byte(outside.Cordon("list", "--all", "--json").AssertExitCode(0).Stdout), &listed))
	if len(listed) != 2 || !listed[0].WorkTree.Removed || listed[0].WorkTree.Path != env.Root+"/linked" ||
		listed[1].WorkTree.Removed {
		t.Fatalf("list --all returned %+v, expected a run of the removed work tree and one of the main one", listed)
	}
	run, tree := listed[0].Reference, listed[0].WorkTree.ID
	outside.Cordon("list", "--all").AssertExitCode(0).AssertContains(run, env.Root+"/linked (removed", listed[1].Reference)
	outside.Cordon("show", tree+":job").AssertExitCode(0).AssertContains("inside")
	outside.Cordon("diff", run).AssertExitCode(0).AssertContains("+two")
	outside.Cordon("logs", run).AssertExitCode(0).AssertContains("printed")
	outside.Cordon("show", "00000000:1").AssertExitCode(3).AssertContains("cordon list --all")

	outside.Cordon("export", run, "../run.cordon").AssertExitCode(0)
	env.Cordon("import", "../run.cordon").AssertExitCode(0)
	env.Cordon("merge", "2").AssertExitCode(0)
	assertOutput(env, "git show linked:one; cat two", "one\ntwo")

	env.Cordon("discard", run).AssertExitCode(3).AssertContains(fmt.Sprintf("`cordon discard %s --yes`", run))
	env.Cordon("discard", run, "--yes").AssertExitCode(0)
	env.Cordon("gc", "--retention=0").AssertExitCode(0)
	env.Cordon("list", "--all").AssertExitCode(0).AssertNotContains("linked")
	env.Sh("test ! -e ../linked")
}

func TestRepositoryMovedOverAnotherLeavesThoseRunsAddressable(t *testing.T) {
	env := newParallelEnv(t)
	env.Sh("git clone -q . ../other")
	inDirectory(env, "other").RunInSandbox("touch displaced", "--name=displaced").AssertExitCode(0)
	env.RunInSandbox("touch moved", "--name=moved").AssertExitCode(0)
	patch := env.Read(".cordon/results/task-1.patch")
	env.Sh("cd ..; rm -rf other; mv repo other")

	other := inDirectory(env, "other")
	other.Cordon("list").AssertExitCode(0).AssertContains("moved").AssertNotContains("displaced")
	run := other.Sh("cordon list --all --json > ~/list; jq -er '.[] | select(.work_tree.removed) | .reference' ~/list")
	other.Cordon("discard", run, "--yes", "--json").AssertExitCode(0).AssertContains("displaced")
	if other.Read(".cordon/results/task-1.patch") != patch {
		t.Error("discarding the displaced run replaced the other work tree's patch")
	}
}

func TestMovedRepositoryKeepsFinishedTasksAndRepeatsItsSetup(t *testing.T) {
	env := newParallelEnv(t)
	env.Write("tasks.yml", "tasks: [{name: first, command: touch first}]\n")
	env.Write(env.Home+"/.config/cordon/config.yml", "setup: {command: pwd > ~/location}\n")
	env.Cordon("batch", "tasks.yml").AssertExitCode(0)
	env.Sh("mv ../repo ../renamed")
	renamed := inDirectory(env, "renamed")
	renamed.Cordon("batch", "tasks.yml").AssertExitCode(0).AssertContains("done before")
	// Installed dependencies hold absolute paths, as a virtual environment does.
	renamed.RunInSandbox(`test "$(cat ~/location)" = "$PWD"`).AssertExitCode(0)
}
