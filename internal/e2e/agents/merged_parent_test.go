//go:build linux

package agents

import (
	"testing"

	"github.com/cordon/cordon/internal/testkit"
)

// mergeAndRenameFunction merges run 1, which defines old_name in library, and renames that function.
func mergeAndRenameFunction(env *agentEnv) {
	env.Cordon("merge", "1").AssertExitCode(0)
	env.Sh("sed -i s/old_name/new_name/ library; git add -A; git commit -qm rename")
}

func TestFollowUpOfMergedRunStartsOnCurrentTree(t *testing.T) {
	t.Parallel()
	const script = `if [ -e library ]; then cp library caller; else echo old_name > library; say BLOCKED: review; fi`
	for name, args := range map[string][]string{
		"say":    {"say", "1", "continue"},
		"resume": {"resume", "1"},
		"from":   {"run", "--from", "1", "--", "cp", "library", "caller"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := newStubAgentEnv(testkit.New(t))
			env.installProgram("stub", "#!/bin/sh\nsay() { echo \"{\\\"said\\\": \\\"$*\\\"}\"; }\n"+script)
			env.runAgent("write a library").AssertExitCode(1)
			mergeAndRenameFunction(env)
			env.Cordon(args...).AssertExitCode(0)
			env.assertChangedPaths("caller")
			env.Cordon("show").AssertExitCode(0).AssertContains("Run 1 is merged, so this run started on the current tree")
			env.Cordon("merge", "2").AssertExitCode(0)
			env.assertFileContent("caller", "new_name\n")
			env.assertFileContent("library", "new_name\n")
		})
	}
}

func TestFromMergedAndPendingRunsCombinesThemOnCurrentTree(t *testing.T) {
	t.Parallel()
	env := &agentEnv{Env: testkit.New(t)}
	env.RunInSandbox("echo old_name > library; touch obsolete").AssertExitCode(0)
	env.RunInSandbox("echo pending > other").AssertExitCode(0)
	mergeAndRenameFunction(env)
	env.Sh("git rm -q obsolete")
	env.RunInSandbox("cat library other > caller; [ ! -e obsolete ]", "--from", "1", "--from", "2", "--apply").
		AssertExitCode(0)
	env.assertFileContent("caller", "new_name\npending\n")
	env.assertFileContent("other", "pending\n")
}

func TestFromRunMergedToBranchKeepsItsChanges(t *testing.T) {
	t.Parallel()
	env := &agentEnv{Env: testkit.New(t)}
	env.RunInSandbox("echo old_name > library").AssertExitCode(0)
	env.Cordon("merge", "1", "--branch", "feature").AssertExitCode(0)
	env.RunInSandbox("cp library caller", "--from", "1").AssertExitCode(0)
	env.assertChangedPaths("caller", "library")
}

func TestDiffOmitsFilesThatMergeOnlyBrought(t *testing.T) {
	t.Parallel()
	env := testkit.New(t)
	env.RunInSandbox("echo 1 > first; echo 2 > second").AssertExitCode(0)
	env.Cordon("merge", "1", "--only", "first").AssertExitCode(0)
	for _, args := range [][]string{{"diff"}, {"diff", "--stat"}, {"diff", "--json"}} {
		env.Cordon(args...).AssertExitCode(0).AssertContains("second").AssertNotContains("first")
	}

	// Merge brings a file again if the user has undone the whole earlier merge.
	env.Sh("rm first")
	env.Cordon("diff").AssertExitCode(0).AssertContains("first", "second")
	env.Cordon("merge", "1").AssertExitCode(0)
	env.Sh("[ -e first ] && [ -e second ]")
	env.Cordon("diff").AssertExitCode(0).AssertContains("first", "second") // a merged run shows what it changed
}

func TestDiffOmitsChangesOfMergedParent(t *testing.T) {
	t.Parallel()
	env := testkit.New(t)
	env.RunInSandbox(`git switch -qc side; touch parent-commit; git add .; git commit -qm side; git switch -q main
		touch parent-stash; git stash -qu; seq 20 > shared; echo reverted > temporary; touch parent-only`).AssertExitCode(0)
	env.RunInSandbox(`git switch -q side; touch child-commit; git add child-commit; git commit -qm more; git switch -q main
		echo child-line >> shared; rm temporary`, "--from", "1").AssertExitCode(0)
	env.Cordon("diff", "2").AssertExitCode(0).AssertContains("parent-only", "parent-commit", "parent-stash", "+10\n")
	env.Cordon("merge", "1").AssertExitCode(0)
	env.Sh("sed -i 1s/.*/user-line/ shared")
	env.Cordon("diff", "2").AssertExitCode(0).AssertContains("+child-line\n", "-reverted\n", "child-commit").
		AssertNotContains("parent-only", "parent-commit", "parent-stash", "+10\n", "-user-line")

	env.Sh("echo conflicting-line >> shared")
	env.Cordon("diff", "2").AssertExitCode(0).AssertContains("+child-line\n", "would conflict in shared").
		AssertNotContains("<<<<<<<")
}

func TestDiffOfPartlyMergedRunShowsFilesCommittedOnOtherBranch(t *testing.T) {
	t.Parallel()
	env := testkit.New(t)
	env.RunInSandbox("git switch -qc side; touch committed; git add .; git commit -qm side; touch first").AssertExitCode(0)
	env.Sh("git commit -q --allow-empty -m moved")
	env.Cordon("merge", "1", "--only", "first").AssertExitCode(0)
	env.Cordon("diff").AssertExitCode(0).AssertContains("committed").AssertNotContains("first")
}
