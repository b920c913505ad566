//go:build linux

package workspace

import (
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/sandbox/api"
)

// restrictedRepositories are the set-ups in which the commits of a run cannot be merged as they are.
var restrictedRepositories = map[string]func(w workspaceEnv) (flags []string){
	"no history": func(w workspaceEnv) []string { return []string{w.writePolicy("git: {history: none}")} },
	"hidden file": func(w workspaceEnv) []string {
		w.Sh("echo made-up > private.txt; git add private.txt; git commit -qm private")
		return []string{w.writePolicy("files: {hide: [private.txt]}")}
	},
	"LFS": func(w workspaceEnv) []string {
		testkit.RequireProgram(w.T, "git-lfs")
		w.Sh("git lfs install --local; git lfs track '*.bin'; echo real > old.bin; git add -A; git commit -qm lfs")
		return nil
	},
}

// assertLeftOut checks that the latest run names path, with a reason that contains phrase.
func (env workspaceEnv) assertLeftOut(path, substring string) {
	env.T.Helper()
	entries := env.Result().LeftOut
	for _, entry := range entries {
		if entry.Path == path && strings.Contains(entry.Why, substring) {
			return
		}
	}
	env.T.Errorf("expected %q to be left out because of %q, got %q", path, substring, entries)
}

// importIntoClone exports run, imports it in a new clone, and makes that clone the current directory.
func (env workspaceEnv) importIntoClone(run string) {
	env.T.Helper()
	env.Sh("cordon export " + run + " ../run.tgz; git clone -q . ../clone")
	env.Dir = env.Root + "/clone"
	env.Sh("if test -e old.bin; then git lfs install --local; fi")
	env.Cordon("import", "../run.tgz").AssertExitCode(0)
}

const commitOnFeature = `git checkout -qb feature
	echo real > new.bin; git add new.bin; git commit -qm one
	echo more >> README.md; git commit -qam two
	git checkout -q main
	echo draft > draft; git stash -qu -m saved
`

func TestSideBranchAndStashArriveWhenCommitsCanOnlyBeSquashed(t *testing.T) {
	t.Parallel()
	for name, configure := range restrictedRepositories {
		for _, route := range []string{"merge", "child", "import"} {
			t.Run(name+" through "+route, func(t *testing.T) {
				env := newWorkspaceEnv(t)
				flags := configure(env)
				env.RunInSandbox(commitOnFeature, flags...).AssertExitCode(0)
				env.Cordon("gc", "--retention=0").AssertExitCode(0)
				env.Cordon("diff").AssertExitCode(0).AssertContains("Committed on feature", "+more", "+draft").
					AssertNotContains("private.txt")
				run := "1"
				switch route {
				case "child":
					env.RunInSandbox("git stash list | grep -q saved", append(flags, "--from=1")...).AssertExitCode(0)
					run = "2"
				case "import":
					env.importIntoClone(run)
				}
				env.merge(run).AssertContains("2 commits", "feature", "stash@{0}")
				env.assertReview(api.ReviewMerged, "1", run)
				env.assertOutput("git log --format=%s main..feature; git rev-list --count feature..main", "two\none\n0")
				env.assertOutput("git diff --name-only main feature; git status --short; git fsck --no-dangling",
					"README.md\nnew.bin")
				env.assertOutput("git stash pop >/dev/null; git checkout -q feature; cat draft new.bin", "draft\nreal")
				if name == "LFS" {
					env.assertOutput("git show feature:new.bin | head -1", "version https://git-lfs.github.com/spec/v1")
				}
			})
		}
	}
}

func TestSideBranchNeverReplacesABranchThatTheSandboxCouldNotSee(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.Sh("git checkout -qb feature; git commit -q --allow-empty -m mine; git checkout -q main")
	env.RunInSandbox(commitOnFeature, env.writePolicy("git: {history: none}")).AssertExitCode(0)
	env.merge("--branch=other").AssertContains("still pending")
	env.merge().AssertContains("cordon/feature-")
	env.assertOutput("git for-each-ref --format='%(subject)' refs/heads/feature 'refs/heads/cordon/*'", "two\nmine")
}

func TestSquashKeepsCommitsWhoseContentTheFinalFilesLack(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.RunInSandbox("echo kept > kept; git add kept; git commit -qm kept; rm kept",
		env.writePolicy("git: {history: none}")).AssertExitCode(0)
	env.Cordon("diff").AssertExitCode(0).AssertContains("+kept")
	env.merge().AssertContains("cordon/main-")
	env.assertOutput("git show $(git for-each-ref --format='%(refname)' refs/heads/cordon):kept; git status --short",
		"kept")
}

func TestCombinedParentsKeepTheirStashesAndSideBranches(t *testing.T) {
	env := newWorkspaceEnv(t)
	// The commits on main conflict, but the final files do not.
	env.RunInSandbox(commitOnFeature + buildReplaceLineScript(2, "one") + "git commit -qam one; " +
		buildReplaceLineScript(2, "same")).AssertExitCode(0)
	env.RunInSandbox("echo x > x; git stash -qu; " + buildReplaceLineScript(2, "two") + "git commit -qam two; " +
		buildReplaceLineScript(2, "same")).AssertExitCode(0)
	env.RunInSandbox("true", "--from=1", "--from=2").AssertExitCode(0)
	env.merge("3")
	env.assertOutput("git log -2 --format=%s feature; git stash list | wc -l", "two\none\n2")
	env.assertEditedLines("same")
}

func TestUpdatedRunKeepsSideBranchesAndStashes(t *testing.T) {
	t.Parallel()
	for name, configure := range restrictedRepositories {
		t.Run(name, func(t *testing.T) {
			env := newWorkspaceEnv(t)
			env.RunInSandbox(commitOnFeature+"echo new > new", configure(env)...).AssertExitCode(0)
			env.Sh(buildReplaceLineScript(9, "host") + "git commit -qam host")
			env.Cordon("update", "1").AssertExitCode(0)
			env.merge("2")
			env.merge("1")
			env.assertReview(api.ReviewMerged, "1", "2")
			env.assertOutput("cat new; git log --format=%s main..feature; git stash list | wc -l", "new\ntwo\none\n1")
		})
	}
}

func TestRejectedCommitDropsOnlyItsRef(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.RunInSandbox(`git checkout -qb valid; git commit -q --allow-empty -m valid
		git checkout -qb protected main; echo x > locked; git add locked; git commit -qm protected
		git checkout -q main; git commit -q --allow-empty -m tip
		printf '%040d\n' 1 > .git/refs/heads/broken
		echo draft > draft; git stash -qu`, env.writePolicy("files: {readonly: [locked]}")).AssertExitCode(0)
	env.assertLeftOut(".git/refs/heads/protected", "locked")
	env.assertLeftOut(".git/refs/heads/broken", "bad object")
	env.merge().AssertContains("refs/heads/protected")
	env.assertOutput("git for-each-ref --format='%(refname:short) %(subject)' refs/heads; git stash list | wc -l",
		"main tip\nvalid valid\n1")
}

func TestCorruptGitFilesCostNoOtherWork(t *testing.T) {
	t.Parallel()
	const createObject = `id=$(echo x | git commit-tree HEAD^{tree}); git branch corrupt $id
		object=.git/objects/$(echo $id | sed 's|..|&/|'); chmod u+w $object; `
	for name, script := range map[string]string{
		"index":            "echo garbage > .git/index",
		"index signature":  "seq 100 > .git/index",
		"truncated index":  "truncate -s 60 .git/index",
		"pack":             "seq 100 > .git/objects/pack/pack-x.pack",
		"empty pack":       ": > .git/objects/pack/pack-x.pack",
		"object":           createObject + "seq 100 > $object",
		"empty object":     createObject + ": > $object",
		"truncated object": createObject + "truncate -s -20 $object",
		"stash":            "git rev-parse HEAD^{tree} > .git/refs/stash",
		"merge state":      "printf '%040d\\n' 1 > .git/MERGE_HEAD",
		"staged object": `echo staged > staged; git add staged
			object=.git/objects/$(git rev-parse :staged | sed 's|..|&/|')
			chmod u+w $object; truncate -s -8 $object`,
	} {
		t.Run(name, func(t *testing.T) {
			env := newWorkspaceEnv(t)
			env.RunInSandbox("git branch valid $(echo valid | git commit-tree HEAD^{tree}); echo new > new; " + script).
				AssertExitCode(0)
			env.merge("--squash").AssertContains("commits on valid")
			env.assertOutput("cat new", "new")
		})
	}
}

func TestGitFailureDuringCollectionIsRetried(t *testing.T) {
	t.Parallel()
	for name, failure := range map[string]struct{ subcommand, action string }{
		"index-pack killed":   {"index-pack", "kill -9 $$"},
		"pack-objects killed": {"--stdout", "kill -9 $$"},
		"I/O error":           {"--batch-check", "echo 'fatal: unable to read abc: Input/output error' >&2; exit 128"},
		"out of memory":       {"--name-only", "echo 'fatal: Out of memory, malloc failed' >&2; exit 128"},
		"unknown failure":     {"index-pack", "exit 1"},
	} {
		t.Run(name, func(t *testing.T) {
			env := newWorkspaceEnv(t)
			env.Write(env.Root+"/bin/git", "#!/bin/sh\ncase \"$GIT_DIR $*\" in "+env.Root+"/*"+failure.subcommand+"*) "+
				failure.action+";; esac\nexec "+testkit.RequireProgram(t, "git")+" \"$@\"\n")
			env.Sh("chmod +x ../bin/git")
			const script = "PATH=/usr/bin:/bin; git checkout -qb side; echo x > x; git add x; git commit -qm side; " +
				"git checkout -q main; git repack -q"
			env.Run(env.Command("sh", "-c", `PATH=$0/bin:$PATH cordon run -- sh -ec "$1"`, env.Root, script)).AssertExitCode(4)
			env.merge("1")
			env.assertOutput("git show side:x", "x")
		})
	}
}

func TestStashOfTheUsersDraftArrivesAndTheRemovalIsReported(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.Sh(buildReplaceLineScript(1, "older") + "git stash -q -m mine; echo draft > draft; " + buildReplaceLineScript(2,
		"edit"))
	env.RunInSandbox("git stash -qu -m saved; echo new > new; git add new; git commit -qm new", "--apply").
		AssertExitCode(0).
		AssertContains("removed uncommitted content from 2 files: draft, lines")
	env.assertOutput("git stash list --format=%gs; git status --short", "On main: saved\nOn main: mine")
	env.assertOutput("git stash pop -q; cat draft", "draft")
	env.assertEditedLines("edit")
}

func TestRemovalOfUncommittedContentIsReportedOnlyWhenItHappens(t *testing.T) {
	t.Parallel()
	for script, isRemoved := range map[string]bool{
		"git stash -qu; git stash drop -q": true,
		"git clean -qf":                    true,
		"git checkout -q lines; " + buildReplaceLineScript(15, "run"): true,
		"git add -A; git commit -qm all":                              false,
		"mv draft moved; rm README.md":                                false,
		"echo more >> draft; " + buildReplaceLineScript(15, "run"):    false,
	} {
		t.Run(script, func(t *testing.T) {
			env := newWorkspaceEnv(t)
			env.Sh("echo draft > draft; " + buildReplaceLineScript(2, "edit"))
			env.RunInSandbox(script).AssertExitCode(0)
			if output := env.merge(); strings.Contains(output.Stderr, "removed uncommitted content") != isRemoved {
				t.Errorf("expected a warning: %t, but %s", isRemoved, output)
			}
			env.assertOutput("git stash list", "")
		})
	}
}

func TestStashesKeepTheirOrderAndArriveOnce(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.RunInSandbox("for n in one dropped two; do echo $n > $n; git stash -qu -m $n; done; git stash drop -q stash@{1}").
		AssertExitCode(0)
	env.Cordon("show").AssertExitCode(0).AssertContains("On main: one", "On main: two").
		AssertNotContains("On main: dropped")
	env.RunInSandbox("echo three > three; git stash -qu -m three", "--from=1").AssertExitCode(0)
	env.merge("1", "--branch=other").AssertContains("still pending")
	env.merge("1", "--squash")
	env.Sh("git stash pop -q")
	env.merge("2")
	env.assertOutput("git stash list --format=%gs", "On main: three\nOn main: one")
}

func TestFlaggedFileInAStashNeedsConsent(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.RunInSandbox("echo x > .envrc; git stash -qu").AssertExitCode(0)
	env.assertMergeRejected().AssertContains(".envrc (in stash")
	env.merge("--allow-flagged")
}

func TestFailedMergeRemovesItsStashes(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.Sh(buildReplaceLineScript(1, "older") + "git stash -q -m mine")
	env.RunInSandbox("echo x > x; git stash -qu; git commit -q --allow-empty -m inside").AssertExitCode(0)
	env.Sh("touch .git/refs/heads/main.lock")
	env.assertMergeRejected()
	env.assertOutput("git stash list --format=%gs; rm .git/refs/heads/main.lock", "On main: mine")
	env.merge()
	env.assertOutput("git stash list | wc -l", "2")
}

func TestLinkedWorktreeIsNamedAndItsCommitsArrive(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.RunInSandbox(`git worktree add -q /tmp/linked; git -C /tmp/linked commit -q --allow-empty -m attached
		echo x > /tmp/linked/uncommitted
		git worktree add -q --detach /tmp/detached; git -C /tmp/detached commit -q --allow-empty -m detached
		git worktree add -q /tmp/removed; git worktree remove /tmp/removed`).AssertExitCode(0).
		AssertContains("/tmp/linked", "/tmp/detached").AssertNotContains("/tmp/removed")
	env.assertLeftOut("/tmp/linked", "uncommitted files")
	env.merge()
	env.assertOutput("git for-each-ref --format='%(subject)' refs/heads/linked refs/heads/cordon", "detached\nattached")
}

func TestCommitsOnNoBranchArriveAndOtherRefsAreNamed(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.Sh("git branch deleted; git branch old; git tag v0")
	env.RunInSandbox(`git checkout -q --detach; git commit -q --allow-empty -m abandoned; git checkout -q main
		git tag -am release v1 $(echo tagged | git commit-tree -p HEAD HEAD^{tree}); git tag -d v0
		git notes add -m note; git branch -qD deleted; git branch -m old renamed`).AssertExitCode(0)
	env.assertLeftOut(".git/refs/tags/v1", "tags")
	env.assertLeftOut(".git/refs/tags/v0", "deleted")
	env.assertLeftOut(".git/refs/notes/commits", "notes")
	env.assertLeftOut(".git/refs/heads/deleted", "deleted or renamed")
	env.merge().AssertContains("git branch -D old")
	env.assertOutput("git for-each-ref --format='%(subject)' refs/heads/cordon | sort; git rev-parse --abbrev-ref renamed",
		"abandoned\ntagged\nrenamed")
}

func TestUnfinishedOperationStaysPendingAndCanBeFinished(t *testing.T) {
	t.Parallel()
	const resolve = "git checkout -q --theirs lines; git add lines; export GIT_EDITOR=true; "
	for name, operation := range map[string]struct{ start, finish, expected string }{
		"merge":       {"git merge side", resolve + "git merge --continue", "side"},
		"rebase":      {"git rebase side", resolve + "git rebase --continue", "main"},
		"cherry-pick": {"git cherry-pick side", resolve + "git cherry-pick --continue", "side"},
		"revert":      {"git revert side", "git revert --abort", "main"},
		"am":          {"git format-patch -1 --stdout side | git am -3", resolve + "git am --continue", "side"},
		"bisect":      {"git bisect start HEAD HEAD~2", "git bisect reset", "main"},
		"conflicts":   {"git cherry-pick -n side", resolve + "git commit -qm resolved", "side"},
	} {
		t.Run(name, func(t *testing.T) {
			env := newWorkspaceEnv(t)
			before := env.Sh(listAll)
			env.RunInSandbox("git checkout -qb side; "+buildReplaceLineScript(5, "side")+
				"git commit -qam side; git checkout -q main; "+
				buildReplaceLineScript(5, "main")+"git commit -qam main; "+operation.start+" >/dev/null 2>&1 || true", "--apply").
				AssertExitCode(1).AssertContains("the run ended with", name)
			env.assertOutput(listAll, before)
			env.assertReview(api.ReviewPending, "1")
			env.assertMergeRejected().AssertContains("--from 1", "--squash")
			env.Cordon("gc", "--retention=0").AssertExitCode(0)
			if name == "merge" {
				env.importIntoClone("1")
				env.assertMergeRejected().AssertContains("unfinished git merge")
				env.Dir = env.Repo
			}
			env.RunInSandbox(operation.finish, "--from=1", "--apply").AssertExitCode(0)
			env.assertEditedLines(operation.expected)
			env.assertOutput("git status --short --branch; git fsck --no-dangling", "## main")
		})
	}
}

func TestUsersOwnConflictIsNotTheRunsUnfinishedOperation(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.Sh("git checkout -qb side; " + buildReplaceLineScript(5, "side") + "git commit -qam side; git checkout -q main; " +
		buildReplaceLineScript(5, "main") + "git commit -qam main; git merge side || true")
	env.RunInSandbox("git status; echo new > new; git add new", "--apply").AssertExitCode(0)
	env.RunInSandbox("git checkout -q --theirs lines; git add lines", "--apply").AssertExitCode(0)
	env.assertOutput("git commit -q --no-edit; git status --short; git log -1 --format=%s HEAD^2", "side")
	env.assertEditedLines("side")
}

const stageChanges = `echo staged >> README.md; git add README.md; echo unstaged >> README.md
	echo only > only; git add only; rm only
	git rm -q --cached lines
	echo forced > forced.log; git add -f forced.log
`

func TestIndexArrivesAsInAPlainCheckout(t *testing.T) {
	t.Parallel()
	for _, route := range []string{"merge", "child", "parent first", "import", "update"} {
		t.Run(route, func(t *testing.T) {
			env := newWorkspaceEnv(t)
			env.Sh("echo '*.log' > .gitignore; git add .gitignore; git commit -qm ignore; cp -a . ../twin")
			script, run := stageChanges, "2"
			env.RunInSandbox(script).AssertExitCode(0)
			env.Cordon("gc", "--retention=0").AssertExitCode(0)
			env.Cordon("diff").AssertExitCode(0).AssertContains("Staged", "+only")
			switch route {
			case "merge":
				run = "1"
			case "import":
				run = "1"
				env.importIntoClone(run)
			case "update":
				env.Cordon("update", "1").AssertExitCode(0)
			default:
				const next = "git reset -q -- only; git commit -qm next README.md"
				env.RunInSandbox(next, "--from=1").AssertExitCode(0)
				script += next
			}
			if route == "parent first" {
				env.merge("1")
			}
			env.merge(run)
			const state = listTree + "; git status --short; git diff --cached; git fsck --no-dangling"
			env.assertOutput(state, env.Sh("cd ../twin; "+script+"\n"+state))
		})
	}
}

func TestStagedOnlyContentStaysPendingIfTheUserStagedAnotherVersion(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.RunInSandbox("echo run > new; git add new; rm new").AssertExitCode(0)
	env.Sh("echo mine > new; git add new")
	env.merge().AssertContains("still pending", "new")
	env.assertOutput("git show :new; git reset -q", "mine")
	env.merge()
	env.assertOutput("git show :new; cat new", "run\nmine")
}

func TestSparseCheckoutMadeInsideDeletesNothing(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"cone":          "git sparse-checkout set --cone in",
		"sparse index":  "git sparse-checkout set --cone --sparse-index in",
		"non-cone":      "git sparse-checkout set --no-cone /in",
		"skip-worktree": "git update-index --skip-worktree out/b out/c out/new; rm -r out",
	} {
		t.Run(name, func(t *testing.T) {
			env := newWorkspaceEnv(t)
			env.Sh("mkdir in out; for f in in/a in/gone out/b out/c; do echo $f > $f; done")
			env.Sh("git add -A; git commit -qm files")
			env.RunInSandbox("echo edited > out/c; echo new > out/new; git add -A; git commit -qm inside; " + script +
				"; test ! -e out; rm in/gone").AssertExitCode(0)
			env.assertChangedPaths("in/gone", "out/c", "out/new")
			env.merge()
			env.assertOutput("cat out/*; git status --short", "out/b\nedited\nnew\n D in/gone")
		})
	}
}

func TestPermissionsOfWrittenFilesAreKept(t *testing.T) {
	t.Parallel()
	testkit.RunAsEachUser(t, func(_ *testing.T, base *testkit.Env) {
		env := workspaceEnv{base}
		env.Sh("echo old > edited; echo old > private; chmod 600 private")
		env.RunInSandbox(`for mode in 600 640 700 444 4755; do echo $mode > m$mode; chmod $mode m$mode; done
			echo new > edited; chmod 600 edited README.md; echo more >> private
			mkdir -p outer/secrets; chmod 700 outer/secrets; echo key > outer/secrets/key`).AssertExitCode(0)
		env.assertLeftOut("README.md", "0600")
		env.RunInSandbox(`test "$(stat -c %a m600)" = 600`, "--from=1").AssertExitCode(0)
		env.merge("2")
		env.assertOutput("stat -c %a m600 m640 m700 m444 m4755 edited private outer/secrets | xargs",
			"600 640 700 444 755 600 600 700")
	})
}
