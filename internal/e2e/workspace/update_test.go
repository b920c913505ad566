//go:build linux

package workspace

import (
	"testing"

	"github.com/cordon/cordon/internal/testkit/agentcli"
	"github.com/cordon/cordon/internal/testkit/model"
	"github.com/cordon/cordon/sandbox/api"
)

func TestUpdateRebasesARunOntoTheCurrentTree(t *testing.T) {
	runCommittedAndUncommitted(t, func(env workspaceEnv, run func(string, ...string)) {
		run(buildReplaceLineScript(2, "run"))
		env.Sh(buildReplaceLineScript(18, "host") + "git commit -qam host")
		before := env.Sh(listAll)
		env.Cordon("update", "1").AssertExitCode(0)
		env.assertOutput(listAll, before)
		env.assertOutput("git rev-parse HEAD", env.Result("2").BaseCommit)
		env.Cordon("diff", "2").AssertExitCode(0).AssertContains("+run").AssertNotContains("+host")
		env.merge("2")
		env.assertEditedLines("run host")
		env.assertReview(api.ReviewMerged, "1", "2")
		env.Cordon("update", "1").AssertExitCode(3).AssertContains("no pending changes")
	})
}

func TestUpdateRepeatsTheRunsChecks(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.RunInSandbox(buildReplaceLineScript(2, "run"), "--verify=test -e README.md").AssertExitCode(0)
	env.Sh("rm README.md")
	env.Cordon("update", "1").AssertExitCode(1).AssertContains("test -e README.md")
}

func TestUpdateWithNoAgentLeavesMarkers(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.RunInSandbox(buildReplaceLineScript(2, "run") + "git commit -qam run").AssertExitCode(0)
	env.Sh(buildReplaceLineScript(2, "host") + "git commit -qam host")
	env.Cordon("update", "1", "--apply").AssertExitCode(1).AssertContains("conflicts are left in lines")
	env.assertEditedLines("host")
	env.RunInSandbox("sed -i '/^[<=>]/d' lines", "--from=2").AssertExitCode(0)
	env.merge("3")
	env.assertEditedLines("host run")
	env.assertReview(api.ReviewMerged, "1", "2", "3")
}

func TestUpdateGivesConflictsToTheRunsAgent(t *testing.T) {
	env := newWorkspaceEnv(t)
	server := model.Start(t, model.Shell(buildReplaceLineScript(2, "agent")), model.Reply("done"))
	agentcli.Claude.Configure(env.Env, server.URL)
	env.Cordon("run", "--agent=claude", "rename the second line").AssertExitCode(0)
	env.Sh(buildReplaceLineScript(2, "host"))

	server.SetScript(model.Reply("I looked at nothing"))
	env.Cordon("update", "1").AssertExitCode(1).AssertContains("conflicts are left in lines")
	server.SetScript(model.Shell("sed -i '/^[<=>]/d' lines"), model.Reply("resolved"))
	env.Cordon("update", "1", "--apply").AssertExitCode(0)
	if !server.HasReceived("lines: both sides changed the same lines") {
		t.Error("the agent was not told of the conflict")
	}
	env.assertEditedLines("host agent")
}

func TestVerifyChecksTheCombinedResult(t *testing.T) {
	runCommittedAndUncommitted(t, func(env workspaceEnv, run func(string, ...string)) {
		const atMostOneEdit = `--verify=touch litter; echo checked-$(grep -c '[a-z]' lines)
			test $(grep -c '[a-z]' lines) -le 1`
		run(buildReplaceLineScript(2, "one"))
		run(buildReplaceLineScript(18, "two"))
		env.merge("1", atMostOneEdit).AssertContains("checked-1")
		env.assertMergeRejected("2", atMostOneEdit).AssertContains("checked-2", "combined result", "cordon update 2")
		env.assertOutput("test ! -e litter; cordon list --json > ../list; grep -c '\"schema\"' ../list", "2")
		env.merge("2")
	})
}

func TestVerifyHonoursOnly(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.RunInSandbox("touch selected excluded").AssertExitCode(0)
	env.merge("--only=selected", "--verify=test -e selected && test ! -e excluded")
	env.assertOutput("git status --short", "?? selected")
}

func TestConcurrentVerifiedMergesAreSerialized(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.RunInSandbox("touch one").AssertExitCode(0)
	env.RunInSandbox("touch two").AssertExitCode(0)
	const notBoth = "--verify=test ! -e one || test ! -e two"
	outcomes := env.runConcurrently([]string{"merge", "1", notBoth}, []string{"merge", "2", notBoth})
	if outcomes[0].Code+outcomes[1].Code != 1 {
		t.Errorf("expected exactly one merge to succeed, but %s\nand %s", outcomes[0], outcomes[1])
	}
}
