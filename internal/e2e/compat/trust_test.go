//go:build linux

package compat

import (
	"testing"

	"github.com/cordon/cordon/internal/testkit"
)

// writeHookAgent defines the agent "stub". It reports SessionStart and writes its name into conflict.txt.
func writeHookAgent(f *fixture) {
	f.Write(f.Root+"/bin/stub", `#!/bin/sh
echo '{"hook_event_name": "SessionStart"}' | /.cordon/cordon-guest call
echo agent > conflict.txt
`)
	f.Write(f.Home+"/.config/cordon/agents/stub.yml",
		"program: stub\nunattended: ['{{prompt}}']\nhooks: {events: {SessionStart: SessionStart}}\n")
	f.Variables = append(f.Variables, "PATH="+f.Sh(`chmod +x ../bin/stub; echo "`+f.Root+`/bin:$PATH"`))
}

// forEachRecordWriter runs test with a function that starts a run with the released binary, and with the current one.
func forEachRecordWriter(t *testing.T, test func(f *fixture, run func(args ...string))) {
	t.Parallel()
	t.Run("released", func(t *testing.T) {
		f := newFixture(t)
		test(f, func(args ...string) { f.runReleased(args...) })
	})
	t.Run("current", func(t *testing.T) {
		f := newFixture(t)
		test(f, func(args ...string) { f.Cordon(args...).AssertExitCode(0) })
	})
}

func TestStoredHookRequiresTrustAgain(t *testing.T) {
	forEachRecordWriter(t, func(f *fixture, run func(...string)) {
		writeHookAgent(f)
		f.Write(".cordon/config.yml", "hooks: [{event: SessionStart, command: 'echo ran >> ~/hook.log'}]")
		run("run", "--trust", "--agent=stub", "first")
		f.Write("conflict.txt", "user\n")
		f.Cordon("update", "1").AssertExitCode(3).AssertContains("not trusted")
		f.Cordon("say", "1", "more").AssertExitCode(3).AssertContains("not trusted")
		f.Cordon("shell", "1").AssertExitCode(3).AssertContains("not trusted")
		f.assertOutput("cat ~/hook.log", "ran")

		f.Cordon("update", "1", "--trust").AssertExitCode(0)
		f.assertOutput("cat ~/hook.log", "ran\nran")

		f.Sh("rm .cordon/config.yml")
		f.Cordon("update", "1").AssertExitCode(0).AssertContains("`hooks` follows the current settings")
		f.Cordon("say", "2", "more").AssertExitCode(0)
		f.assertOutput("cat ~/hook.log", "ran\nran")
	})
}

func TestHookRemovedFromUserSettingsDoesNotRunAgain(t *testing.T) {
	forEachRecordWriter(t, func(f *fixture, run func(...string)) {
		writeHookAgent(f)
		f.Write(f.Home+"/.config/cordon/config.yml",
			"hooks: [{event: SessionStart, command: 'echo ran >> ~/hook.log'}]")
		run("run", "--agent=stub", "first")
		f.Sh("rm ~/.config/cordon/config.yml; echo user > conflict.txt")
		f.Cordon("update", "1").AssertExitCode(0)
		f.assertOutput("cat ~/hook.log", "ran")
	})
}

func TestStoredToolchainsAndSetupRightsRequireTrustAgain(t *testing.T) {
	forEachRecordWriter(t, func(f *fixture, run func(...string)) {
		f.Write(f.Root+"/private/file", "private content\n")
		f.Variables = append(f.Variables, "TOKEN=made-up-token-value")
		f.Write(".cordon/config.yml", "toolchains: ["+f.Root+"/private]\n"+
			"setup:\n  command: echo with-secret\n  secrets: [TOKEN@api.example.test]\n  key_files: [./README.md]\n")
		check := "cat " + f.Root + "/private/file"
		run("policy", "trust")
		run("run", "--verify", check, "--", "touch", "new")
		f.Cordon("update", "1").AssertExitCode(0).AssertContains("private content")

		run("policy", "trust", "--revoke")
		f.Write("README.md", "invalidates the setup cache\n")
		f.Cordon("update", "1").AssertExitCode(3).AssertContains("not trusted")
		f.Cordon("merge", "1", "--verify", check).AssertExitCode(3).AssertContains("not trusted")

		f.Sh("rm .cordon/config.yml")
		f.Cordon("update", "1").AssertExitCode(1).AssertNotContains("private content", "with-secret")
		f.Cordon("merge", "1", "--verify", check).AssertExitCode(1).AssertNotContains("private content", "with-secret")
	})
}

func TestStoredPolicyFileInWorkspaceRequiresTrustAfterItChanges(t *testing.T) {
	forEachRecordWriter(t, func(f *fixture, run func(...string)) {
		f.Write("ci.yml", "files: {hide: [private]}")
		run("run", "--policy=ci.yml", "--", "touch", "new")
		f.Cordon("update", "1").AssertExitCode(0)
		f.Write("ci.yml",
			`secrets: {TOKEN: {from: "cmd:touch ~/looked-up; echo made-up-value", hosts: [api.example.test]}}`)
		f.Cordon("update", "1").AssertExitCode(3).AssertContains("ci.yml", "--trust")
		f.Sh("test ! -e ~/looked-up")
		f.Cordon("update", "1", "--trust").AssertExitCode(0)
		f.Sh("test -e ~/looked-up")
		f.Cordon("update", "3").AssertExitCode(0)
	})
}

func TestRevokeAppliesToEveryWorkTreeOfTheRepository(t *testing.T) {
	t.Parallel()
	env := testkit.New(t)
	env.Write(".cordon/policy.yml", "env: {pass: [LANG]}")
	env.Sh("git add .; git commit -qm policy; git worktree add -q ../linked")
	linked := env.Root + "/linked"
	for _, directories := range [][2]string{{env.Repo, linked}, {linked, env.Repo}} {
		env.Dir = directories[0]
		env.Cordon("policy", "trust").AssertExitCode(0)
		env.Dir = linked
		env.RunInSandbox("true").AssertExitCode(0)
		env.Dir = directories[1]
		env.Cordon("policy", "trust", "--revoke").AssertExitCode(0)
		env.Dir = linked
		env.RunInSandbox("true").AssertExitCode(3).AssertContains("not trusted")
	}
}
