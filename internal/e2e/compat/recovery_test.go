//go:build linux

package compat

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/sandbox/api"
)

// waitUntilEnded waits for recovery, which starts only after every process that holds the run's lock has exited.
func (f *fixture) waitUntilEnded(run string) api.Result {
	f.T.Helper()
	testkit.WaitUntil(f.T, "the end of run "+run, func() bool { return f.Result(run).State.Ended() })
	return f.Result(run)
}

// The export rule exists only in the snapshot hold, so the ignored file arrives only if the hold is decoded.
func TestReleasedKilledRunIsCollectedUnderItsOwnFileRules(t *testing.T) {
	f := newFixture(t)
	f.Sh("echo '*.out' > .gitignore; git add .; git commit -qm ignore")
	f.Write("../policy.yml", "files: {export: [exported.out]}\n")
	killProcess(f.startReleasedScript(`[ -e committed ] && cp committed resumed && exit
		echo a > committed; git add committed; git commit -qm inside
		echo b > uncommitted; echo c > exported.out; echo d > ignored.out`, "--policy=../policy.yml"))
	f.assertOutput("cd ~/.local/state/cordon/trees/*/; ls workspace/snapshots/holds; jq .sandbox.holds_work runs/1/*.json",
		"of-1\ntrue")

	if state := f.waitUntilEnded("1").State; state != api.StateInterrupted {
		t.Errorf("state is %q, expected %q", state, api.StateInterrupted)
	}
	f.Cordon("diff", "1").AssertExitCode(0).AssertContains("uncommitted", "exported.out").AssertNotContains("ignored.out")
	f.Cordon("resume", "1").AssertExitCode(0)
	f.Cordon("merge", "2").AssertExitCode(0)
	f.assertOutput("cat committed uncommitted *.out resumed; git log -1 --format=%s", "a\nb\nc\na\ninside")
}

func TestReleasedKilledDockerRunIsCollectedAndItsVolumesAreFreed(t *testing.T) {
	f := newFixture(t)
	// A daemon that cannot see the client's files keeps snapshots in volumes, which cache entries describe.
	testkit.StartDedicatedDaemon(t, testkit.RemoteDocker).Configure(f.Env)
	flags := []string{"--engine=docker", "--image=" + testkit.BusyboxImage}
	f.Sh("mkdir -p removed/nested; touch removed/nested/file")
	killProcess(f.startReleasedScript("echo work > work", flags...))

	f.waitUntilEnded("1")
	f.Cordon("merge", "1").AssertExitCode(0)
	f.assertOutput("cat work; docker ps -aq", "work")

	// Updating the volume in place uses the file list that the release stored.
	f.Sh("rm -r removed; echo file > removed; echo changed > README.md")
	f.RunInSandbox(`test "$(cat removed README.md work | xargs)" = "file changed work"`, flags...).AssertExitCode(0)
	f.Cordon("gc", "--retention=0").AssertExitCode(0)
	f.assertOutput("docker volume ls -q", "")
}

func TestReleasedInterruptedMergeIsRolledBack(t *testing.T) {
	f := newFixture(t)
	const printCheckout = `find . \( -name .git -o -name .cordon \) -prune -o -type f -exec cksum {} + -o -print | sort
		git for-each-ref; cat .git/HEAD; git ls-files --stage; find .git -name '*.lock'`
	f.Sh("echo old > edited; git add .; git commit -qm second")
	f.runReleasedScript(`git checkout -qb feature; rm README.md; mkdir -p new/nested
		echo new > new/nested/file; echo new > edited; git add -A; git commit -qm inside`)
	before := f.Sh(printCheckout)

	// This git kills the merge after its last step, before the journal is removed.
	f.Write("../bin/git", fmt.Sprintf(`#!/bin/sh
case "$*" in *'symbolic-ref -m'*) %[1]s "$@"; kill -9 $PPID;; *) exec %[1]s "$@";; esac
`, testkit.RequireProgram(t, "git")))
	f.Run(f.Command("sh", "-c", `chmod +x ../bin/git; PATH=$PWD/../bin:$PATH exec "$0" merge`, f.releasedBinary)).
		AssertExitCode(-1)
	f.assertOutput("cat edited .git/HEAD; ls ~/.local/state/cordon/trees/*/workspace/merging | grep journal",
		"new\nref: refs/heads/feature\njournal.json")

	f.assertReview("1", api.ReviewPending)
	f.assertOutput(printCheckout, before)
	f.Cordon("merge", "1").AssertExitCode(0)
	f.assertOutput("cat edited new/nested/file; git status --short --branch", "new\nnew\n## feature")
}

func TestReleasedSupervisorAcceptsControlRequests(t *testing.T) {
	f := newFixture(t)
	supervisor := f.startReleasedScript("echo work > work")
	refusal := f.Run(f.Command(f.releasedBinary, "approve", "1")).AssertExitCode(3).Stderr
	cause, _, _ := strings.Cut(refusal, "\n")
	f.Cordon("approve", "1").AssertExitCode(3).AssertContains(cause)
	f.Cordon("stop", "1").AssertExitCode(0)
	_ = supervisor.Wait()
	f.Cordon("merge", "1").AssertExitCode(0)
	f.assertOutput("cat work", "work")
}
