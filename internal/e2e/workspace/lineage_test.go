//go:build linux

package workspace

import (
	"strings"
	"testing"

	"github.com/cordon/cordon/sandbox/api"
)

// runCommittedAndUncommitted runs a test with runs that leave their work uncommitted, and with runs that commit it.
func runCommittedAndUncommitted(t *testing.T, test func(env workspaceEnv, run func(script string, from ...string))) {
	t.Parallel()
	for name, ending := range map[string]string{"uncommitted": "",
		"committed": "\ngit add -A; git commit -q --allow-empty -m work"} {
		t.Run(name, func(t *testing.T) {
			env := newWorkspaceEnv(t)
			test(env, func(script string, from ...string) {
				t.Helper()
				var flags []string
				for _, parent := range from {
					flags = append(flags, "--from="+parent)
				}
				env.RunInSandbox(script+ending, flags...).AssertExitCode(0)
			})
			if ending != "" {
				env.assertOutput("git status --short; git fsck --no-dangling", "")
			}
		})
	}
}

func TestParentAndChildMergeInEitherOrder(t *testing.T) {
	t.Parallel()
	for _, order := range []string{"1 2", "2 1"} {
		t.Run(order, func(t *testing.T) {
			runCommittedAndUncommitted(t, func(env workspaceEnv, run func(string, ...string)) {
				run(buildReplaceLineScript(2, "parent") + buildReplaceLineScript(10, "draft") + "echo scratch > scratch")
				run(buildReplaceLineScript(10, "final")+"rm scratch; echo child > child", "1")
				for id := range strings.FieldsSeq(order) {
					env.merge(id)
				}
				env.assertEditedLines("parent final")
				env.assertOutput("echo *", "README.md child lines")
				env.assertReview(api.ReviewMerged, "1", "2")
			})
		})
	}
}

func TestSeveralParentsMergeInAnyOrder(t *testing.T) {
	t.Parallel()
	for _, order := range []string{"3 1 2", "1 3", "1 2 3", "2 1 3"} {
		t.Run(order, func(t *testing.T) {
			runCommittedAndUncommitted(t, func(env workspaceEnv, run func(string, ...string)) {
				run(buildReplaceLineScript(2, "left") + buildReplaceLineScript(6, "doomed"))
				run(buildReplaceLineScript(18, "right"))
				run("grep -q left lines; grep -q right lines; "+buildReplaceLineScript(2, "joined")+buildReplaceLineScript(6, "6"),
					"1", "2")
				for id := range strings.FieldsSeq(order) {
					env.merge(id)
				}
				env.assertEditedLines("joined right")
				env.assertReview(api.ReviewMerged, "1", "2", "3")
			})
		})
	}
}

func TestParentsThatShareParents(t *testing.T) {
	runCommittedAndUncommitted(t, func(env workspaceEnv, run func(string, ...string)) {
		run(buildReplaceLineScript(2, "a") + buildReplaceLineScript(6, "doomed"))
		run(buildReplaceLineScript(10, "b"))
		run(buildReplaceLineScript(2, "c")+buildReplaceLineScript(6, "6"), "1", "2")
		run(buildReplaceLineScript(18, "d"), "1", "2")
		run(buildReplaceLineScript(14, "e"), "3", "4")
		env.merge("5")
		env.assertEditedLines("c b e d")
	})
}

func TestParentsFromDifferentTrees(t *testing.T) {
	runCommittedAndUncommitted(t, func(env workspaceEnv, run func(string, ...string)) {
		run(buildReplaceLineScript(2, "old"))
		env.Sh(buildReplaceLineScript(10, "host") + "git commit -qam host")
		run(buildReplaceLineScript(18, "new"))
		run("true")
		run(buildReplaceLineScript(2, "joined"), "1", "2", "3")
		env.merge("1")
		env.merge("4")
		env.assertEditedLines("joined host new")
	})
}

func TestParentsThatConflictStartNothing(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.RunInSandbox(buildReplaceLineScript(2, "one")).AssertExitCode(0)
	env.RunInSandbox(buildReplaceLineScript(2, "two")).AssertExitCode(0)
	env.RunInSandbox("echo $((6*7))-started", "--from=1", "--from=2").AssertExitCode(1).
		AssertContains("conflict with each other", "lines").AssertNotContains("42-started")
	env.assertReview(api.ReviewPending, "1", "2")
}

func TestPromise4GCKeepsWhatPendingRunsNeed(t *testing.T) {
	runCommittedAndUncommitted(t, func(env workspaceEnv, run func(string, ...string)) {
		run(buildReplaceLineScript(2, "draft"))
		run(buildReplaceLineScript(2, "final"), "1")
		run("echo other > other")
		env.merge("1")
		env.merge("3")
		env.Cordon("gc", "--retention=0").AssertExitCode(0).AssertContains("removed 1 old run", "kept 1 pending run")
		run("test ! -e other; "+buildReplaceLineScript(10, "more"), "2")
		env.Cordon("gc", "--retention=0").AssertExitCode(0)
		env.merge("4")
		env.assertEditedLines("final more")
	})
}
