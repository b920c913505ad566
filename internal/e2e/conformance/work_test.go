//go:build linux

package conformance

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/sandbox/api"
)

// listTree prints the name, type, executable bit and content of every file outside .git and .cordon.
const listTree = `find . \( -name .git -o -name .cordon \) -prune -o -type l -printf '%p -> %l\n' \
	-o -type f -perm -100 -printf '%p runs\n' -exec cksum {} + -o -type f -exec cksum {} + | sort`

func TestPromise1CheckoutIsUntouched(t *testing.T) {
	runOnEngines(t, func(t *testing.T, env *engineEnv) {
		env.Sh("echo staged > staged; git add staged; echo dirty >> README.md")
		const listCheckoutScript = `find . -mindepth 1 -name .cordon -prune -o -printf '%p %m %T@\n' -type f -exec cksum ` +
			`{} + | sort`
		const script = `echo changed > README.md; rm staged; echo new > new; mkdir -p .git/hooks
			echo 'exit 1' > .git/hooks/pre-commit
			echo '[alias]' >> .git/config; rm .git/index`
		before := env.Sh(listCheckoutScript)
		env.RunInSandbox(script).AssertExitCode(0)
		if after := env.Sh(listCheckoutScript); after != before {
			t.Errorf("the checkout was\n%s\nand is now\n%s", before, after)
		}
		if env.Sh(script+"\n"+listCheckoutScript) == before {
			t.Error("the script changes nothing outside a sandbox either")
		}
	})
}

func TestWorkloadSeesTheTreeAsItWasAtTheStart(t *testing.T) {
	runOnEngines(t, func(_ *testing.T, env *engineEnv) {
		env.Sh("mkdir sub; echo untracked > sub/file; touch -d @1500000000 sub/file; echo dirty > README.md")
		env.Dir = env.Repo + "/sub"
		run := env.startRun("echo ready; read _; pwd; cat ../README.md file; stat -c %Y file; ls ..")
		env.Sh("echo later > ../README.md; echo later > ../later")
		run.sendNewline()
		run.waitForOutput(env.Dir + "\ndirty\nuntracked\n1500000000\nREADME.md\nsub\n")
		run.waitForExitCode(0)
	})
}

func TestEveryKindOfChangeIsCollected(t *testing.T) {
	runOnEngines(t, func(t *testing.T, env *engineEnv) {
		env.Sh(`mkdir -p gone/deep moved/deep emptied becomes-file
			for f in gone/deep/a moved/deep/b emptied/old becomes-file/c becomes-dir renamed mode; do echo $f > $f; done
			ln -s README.md link; git add -A; git commit -qm more; cp -a . ../twin`)
		const script = `echo more >> README.md; printf '\000\001\377' > binary; : > empty; chmod +x mode
			rm -r gone; mv moved elsewhere; mv renamed 'new name é'; rm -r emptied; mkdir emptied; echo new > emptied/new
			rm -r becomes-file; echo file > becomes-file; rm becomes-dir; mkdir becomes-dir; echo in > becomes-dir/in
			rm link; ln -s /etc/passwd link; ln binary hard; echo odd > '-q "$x'`
		env.RunInSandbox(script).AssertExitCode(0)
		env.assertOutcome(0, api.ReasonOK)
		patched := env.Sh("cp -a ../twin ../patched; cd ../patched; git apply ../repo/.cordon/results/task-1.patch; " +
			listTree)
		env.Cordon("merge").AssertExitCode(0)
		expected := env.Sh("cd ../twin; " + script + "\n" + listTree)
		if merged := env.Sh(listTree); merged != expected || patched != expected {
			t.Errorf("expected\n%s\nmerged\n%s\npatched\n%s", expected, merged, patched)
		}
	})
}

func TestGitMovesADirectoryAndCommits(t *testing.T) {
	runOnEngines(t, func(t *testing.T, env *engineEnv) {
		env.Sh("mkdir -p old/deep; echo a > old/deep/a; git add -A; git commit -qm directory")
		env.RunInSandbox("git mv old new; git commit -qm moved").AssertExitCode(0)
		env.Cordon("merge").AssertExitCode(0)
		actual := env.Sh("git log -1 --format=%s; git ls-files; git status --short")
		if actual != "moved\nREADME.md\nnew/deep/a" {
			t.Errorf("unexpected output %q", actual)
		}
	}, gitInImage)
}

func TestSpecialFilesAreCollectedSafely(t *testing.T) {
	runOnEngines(t, func(t *testing.T, env *engineEnv) {
		env.Write(env.Root+"/outside", "made-up-secret")
		env.RunInSandbox(`echo kept > kept; mkfifo pipe; ln -s ` + env.Root + `/outside link; truncate -s 1000G sparse
			mkdir locked; echo hidden > locked/file; chmod 0 locked/file locked; echo x > "$(printf 'a\033[2Jb')"`).
			AssertExitCode(0).AssertNotContains("\033")
		env.Cordon("diff").AssertExitCode(0).AssertNotContains("made-up-secret", "\033[2J")
		env.Cordon("merge").AssertExitCode(0)
		env.assertFileContent("kept", "kept\n")
		env.assertFileContent("locked/file", "hidden\n")
		if actual := env.Sh("ls"); strings.Contains(actual, "pipe") || strings.Contains(actual, "sparse") {
			t.Errorf("merged %q", actual)
		}
	})
}

func TestAnyUserOwnsWhatIsMerged(t *testing.T) {
	runOnEnginesAsEachUser(t, func(t *testing.T, env *engineEnv) {
		settings := env.Sh("cat ~/.gitconfig .git/config")
		env.RunInSandbox("mkdir dir; echo new > dir/new; git add -A; git commit -qm inside; echo loose > loose").
			AssertExitCode(0).AssertNotContains("dubious", "safe.directory")
		env.Cordon("merge").AssertExitCode(0)
		env.assertFileContent("dir/new", "new\n")
		if others := env.Sh(fmt.Sprintf("find %s ! -uid %d", env.Root, env.UID)); others != "" {
			t.Errorf("files that the caller does not own: %s", others)
		}
		if env.Sh("cat ~/.gitconfig .git/config") != settings {
			t.Error("git's settings changed")
		}
	}, gitInImage)
}

func TestPromise4TimeoutKeepsTheWork(t *testing.T) {
	runOnEngines(t, func(t *testing.T, env *engineEnv) {
		// On a busy machine the timeout can expire before the script starts.
		for seconds := 1; ; seconds *= 4 {
			out := env.RunInSandbox("trap '' TERM; echo kept > kept; echo $((6*7))-written; sleep 6000",
				fmt.Sprint("--timeout=", seconds)).AssertExitCode(5)
			if strings.Contains(out.Stdout, "42-written") {
				break
			} else if seconds > 60 {
				t.Fatal(out)
			}
		}
		result := env.assertOutcome(5, api.ReasonTimeout)
		env.Cordon("merge", fmt.Sprint(result.ID)).AssertExitCode(0)
		env.assertFileContent("kept", "kept\n")
	})
}

func TestPromise4KilledSupervisorKeepsTheWork(t *testing.T) {
	runOnEngines(t, func(t *testing.T, env *engineEnv) {
		child := newSleepCommand()
		run := env.startRun(fmt.Sprintf("echo kept > kept; setsid %s & echo ready; wait", child))
		if !env.isMissing(visibleProcesses) {
			testkit.WaitUntil(t, "the child to start", child.isRunning)
		}
		run.sendSignal(syscall.SIGKILL)
		run.waitForExitCode(-1)
		env.RunInSandbox("test ! -e kept").AssertExitCode(0)
		if child.isRunning() {
			t.Error("the first run's child still runs")
		}
		first := env.Result("1")
		if first.State != api.StateInterrupted || *first.ExitCode != 137 || env.Read(".cordon/results/task-1.patch") == "" {
			t.Errorf("the first run is %+v", first)
		}
		env.Cordon("merge", "1").AssertExitCode(0)
		env.assertFileContent("kept", "kept\n")
	})
}

func TestPromise5WhatWasReviewedIsMerged(t *testing.T) {
	runOnEngines(t, func(_ *testing.T, env *engineEnv) {
		// The child keeps writing until it is killed.
		env.RunInSandbox(`echo '* -diff' > .gitattributes; echo 0 > count; (while :; do echo more >> count
			sleep 0.01; done) & sleep 0.1`).AssertExitCode(0)
		reviewed := env.Cordon("diff").AssertExitCode(0).AssertContains("+0\n").Stdout
		env.RunInSandbox("echo other > count").AssertExitCode(0)
		env.Cordon("merge", "1", "--allow-flagged").AssertExitCode(0)
		env.assertFileContent("count", "0\n"+strings.Repeat("more\n", strings.Count(reviewed, "+more\n")))
	})
}

func TestFromStartsOnAnotherRunsChanges(t *testing.T) {
	runOnEngines(t, func(_ *testing.T, env *engineEnv) {
		env.RunInSandbox("echo one > one; rm README.md").AssertExitCode(0)
		env.RunInSandbox("test ! -e README.md; cat one one > two", "--from=1").AssertExitCode(0)
		env.Cordon("merge", "2").AssertExitCode(0)
		env.assertFileContent("two", "one\none\n")
		env.assertFileContent("README.md", "")
	})
}
