//go:build linux

package state

import (
	"path/filepath"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
)

// newEnvWithNewestGit also has the program ../record, which appends its first argument to ../started.
func newEnvWithNewestGit(t *testing.T) *testkit.Env {
	env := newParallelEnv(t)
	git := testkit.RequireProgram(t, filepath.Join(testkit.GetDependencyDir(), "git/bin/git"))
	env.Write("../record", "#!/bin/sh\necho \"$1\" >> "+env.Root+"/started\n")
	env.Sh("chmod +x ../record; touch ../started; mkdir ../bin; ln -s " + git + " ../bin/git")
	env.Variables = append(env.Variables, "PATH="+env.Root+"/bin:"+env.Sh("echo $PATH"), "RECORD="+env.Root+"/record")
	return env
}

func TestHostGitStartsNoConfiguredProgram(t *testing.T) {
	env := newEnvWithNewestGit(t)
	env.Sh(`seq 20 > lines; echo '* merge=custom diff=custom' > .gitattributes; git add .; git commit -qm lines`)
	env.RunInSandbox(`sed -i s/^2$/run/ lines; git commit -qam inside; git branch side`).AssertExitCode(0)
	env.RunInSandbox(`git checkout -qb feature; echo new > new; git add new; git commit -qm new; echo more > more`).
		AssertExitCode(0)
	env.Sh(`sed -i s/^19$/host/ lines; git commit -qam host; git update-index --split-index
		for event in reference-transaction post-index-change post-merge post-checkout post-commit pre-auto-gc; do
			printf '#!/bin/sh\n$RECORD file-hook\n' > .git/hooks/$event; chmod +x .git/hooks/$event
			git config --global --add hook.user.event $event
			git config --add 'hook.Odd name=with.dots.event' $event
			git config -f .git/included --add hook.included.event $event
		done
		git config --global hook.user.command "$RECORD user-hook"
		git config 'hook.Odd name=with.dots.command' "$RECORD repository-hook"
		git config 'hook.Odd name=with.dots.enabled' true
		git config -f .git/included hook.included.command "$RECORD included-hook"
		git config includeIf.onbranch:main.path included
		for key in merge.custom.driver diff.custom.textconv diff.custom.command diff.external core.fsmonitor \
			core.pager pager.log core.editor core.alternateRefsCommand core.sshCommand core.askPass \
			credential.helper gc.recentObjectsHook uploadpack.packObjectsHook trailer.note.cmd; do
			git config $key "$RECORD $key"
		done
		git config gpg.program $RECORD; git config log.showSignature true; git config merge.verifySignatures true`)

	env.Write("../policy.yml", "files: {hide: [README.md]}\n")
	for _, args := range [][]string{
		{"run", "--", "touch", "third"}, {"run", "--policy=../policy.yml", "--", "true"}, {"list"}, {"diff", "1"},
		{"export", "2", "../run.cordon"}, {"import", "../run.cordon"}, {"merge", "5", "--branch=imported"},
		{"merge", "1"}, {"merge", "3"}, {"merge", "2", "--squash"}, {"gc", "--retention=0"},
	} {
		env.Cordon(args...).AssertExitCode(0)
		if started := env.Read("../started"); started != "" {
			t.Fatalf("cordon %q started:\n%s", args, started)
		}
	}
	assertOutput(env, "git cat-file blob HEAD:lines | grep '[a-z]'", "run\nhost")

	env.Sh("git branch control; git merge-tree --write-tree HEAD^1 HEAD^2")
	assertOutput(env, "grep -v '^core' ../started | sort -u",
		"file-hook\nincluded-hook\nmerge.custom.driver\nrepository-hook\nuser-hook")
}

func TestScriptOfAConfiguredHookIsFlagged(t *testing.T) {
	env := newEnvWithNewestGit(t)
	env.Sh(`echo true > lint.sh; git add .; git commit -qm lint
		git config hook.lint.event pre-commit; git config hook.lint.command 'sh lint.sh'`)
	env.RunInSandbox("echo false > lint.sh").AssertExitCode(0)
	env.Cordon("merge").AssertExitCode(1).AssertContains("lint.sh", "hook.lint.command")
}
