//go:build linux

// Package supervise tests background runs, batches and the ways to watch them.
package supervise

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/internal/testkit/screen"
	"github.com/cordon/cordon/internal/testkit/testnet"
	"github.com/cordon/cordon/sandbox/api"
)

func TestMain(m *testing.M) { testkit.Main(m) }

const waitForReleaseScript = "until [ -e /tmp/go ]; do sleep 0.02; done"

func newParallelEnv(t *testing.T) *testkit.Env {
	t.Parallel()
	return testkit.New(t)
}

// startDetached starts a script in the background, and returns the run's number.
func startDetached(env *testkit.Env, script string, flags ...string) string {
	id := strings.TrimSpace(env.RunInSandbox(script, append(flags, "--detach")...).AssertExitCode(0).Stdout)
	env.T.Cleanup(func() { env.Cordon("stop", id) })
	return id
}

// releaseWorkload ends a workload's waitForReleaseScript. It ignores the exit code, because the run can end before the
// exec does.
func releaseWorkload(env *testkit.Env, run string) { env.Cordon("exec", run, "--", "touch", "/tmp/go") }

func waitUntilReady(env *testkit.Env, run string) {
	env.T.Helper()
	testkit.WaitUntil(env.T, "the workload", func() bool {
		return strings.Contains(env.Cordon("logs", run).Stdout, "ready")
	})
}

func TestADetachedRunIsReachedAndWaitedFor(t *testing.T) {
	t.Parallel()
	testkit.RunAsEachUser(t, func(_ *testing.T, env *testkit.Env) {
		run := startDetached(env, "echo early; "+waitForReleaseScript+"; echo late; exit 7")
		env.Cordon("status", "--oneline").AssertExitCode(0).AssertContains("1 running")
		env.Cordon("merge", run).AssertExitCode(3).AssertContains("cordon wait")
		env.Sh("echo typed | cordon exec 1 -- sh -c 'cat > from-exec'")
		env.Cordon("exec", run, "--", "sh", "-c", "exit 9").AssertExitCode(1)
		env.Cordon("exec", run, "--exit-code=raw", "--", "sh", "-c", "exit 9").AssertExitCode(9)
		env.Cordon("exec", run, "--", "no-such-program").AssertExitCode(4)
		actual := env.Sh(`cordon attach 1 > ../attached 2>&1 & cordon logs -f 1 > ../followed & until grep -q early ` +
			`../attached; do sleep 0.02; done
			cordon exec 1 -- touch /tmp/go || true; wait; head -qn 2 ../attached ../followed`)
		if actual != "early\nlate\nearly\nlate" {
			env.T.Errorf("attach and logs showed %q", actual)
		}
		env.Cordon("wait", run).AssertExitCode(1).AssertContains("code 7")
		env.Cordon("diff").AssertExitCode(0).AssertContains("+typed")
		env.Cordon("exec", run, "--", "true").AssertExitCode(3).AssertContains("has ended")
	})
}

func TestDetachReportsARefusalItself(t *testing.T) {
	env := newParallelEnv(t)
	env.RunInSandbox("true", "--detach", "--allow", "not a host").AssertExitCode(3).AssertContains("not a host")
	env.RunInSandbox("true", "--detach", "--engine", "docker").AssertExitCode(4).AssertContains("no Docker daemon")
}

func TestPromise4StopKeepsChangesAndResumeContinues(t *testing.T) {
	env := newParallelEnv(t)
	// too long for a socket's address
	env.Variables = append(env.Variables, "CORDON_HOME="+env.Home+"/"+strings.Repeat("long", 30))
	run := startDetached(env, "[ -e half ] && exec cp half whole; echo work > half; echo ready; sleep 6000", "--name",
		"job")
	waitUntilReady(env, run)
	env.Cordon("stop", "job").AssertExitCode(0)
	result := env.Result()
	if result.State != api.StateInterrupted || *result.ExitCode != 143 || len(result.Changes) != 1 {
		t.Fatalf("result after stop = %+v", result)
	}
	env.Cordon("wait", "job").AssertExitCode(143)
	env.Cordon("resume", "job").AssertExitCode(0)
	env.Cordon("merge", "job").AssertExitCode(0)
	env.Sh("test -e half && test -e whole")
}

func TestPauseFreezesTheWorkload(t *testing.T) {
	env := newParallelEnv(t)
	run := startDetached(env, "echo $$ > /tmp/pid; echo ready; "+waitForReleaseScript)
	waitUntilReady(env, run)
	state := func() string {
		return env.Cordon("exec", run, "--", "sh", "-c", "grep State /proc/$(cat /tmp/pid)/status").AssertExitCode(0).Stdout
	}
	env.Cordon("pause", run).AssertExitCode(0)
	if actual := state(); !strings.Contains(actual, "stopped") || env.Result().State != api.StatePaused {
		t.Errorf("process state after pause = %s", actual)
	}
	env.Cordon("resume", run).AssertExitCode(0)
	if actual := state(); strings.Contains(actual, "stopped") || env.Result().State != api.StateRunning {
		t.Errorf("process state after resume = %s", actual)
	}
	env.Cordon("pause", run).AssertExitCode(0)
	env.Cordon("stop", run).AssertExitCode(0)
}

func TestWaitForAnyOrAll(t *testing.T) {
	env := newParallelEnv(t)
	slow, quick := startDetached(env, waitForReleaseScript+"; exit 1"), startDetached(env, "true")
	if first := env.Cordon("wait", "--any", slow, quick).AssertExitCode(0).Stdout; first != quick+"\n" {
		t.Errorf("the first run to exit is %q", first)
	}
	releaseWorkload(env, slow)
	env.Cordon("wait", slow, quick).AssertExitCode(1)
	env.Cordon("wait", "99").AssertExitCode(3)
}

func TestAnUnlistedHostWaitsForAnAnswer(t *testing.T) {
	env := newParallelEnv(t)
	network := testnet.New(t)
	for _, name := range []string{"yes", "no", "late"} {
		network.Serve(name+".ask.test", testnet.NewTextHandler("reached-"+name))
	}
	env.Write(env.Home+"/.config/cordon/policy.yml", "network: {unlisted: ask}")
	run := startDetached(env, "curl -s http://yes.ask.test http://no.ask.test http://yes.ask.test")
	for _, step := range [][2]string{{"yes.ask.test", "approve"}, {"no.ask.test", "deny"}} {
		testkit.WaitUntil(t, "a question", func() bool { return strings.Contains(env.Result().Question, step[0]) })
		env.Cordon("status").AssertExitCode(0).AssertContains("1 needs input", step[0], "cordon approve 1")
		env.Cordon("approve", run, "other.test").AssertExitCode(3)
		env.Cordon(step[1], run).AssertExitCode(0).AssertContains(step[0])
	}
	env.Cordon("wait", run).AssertExitCode(0).AssertContains("denied: no.ask.test")
	if log := env.Cordon("logs").AssertNotContains("reached-no").Stdout; strings.Count(log, "reached-yes") != 2 {
		t.Errorf("the log is %q", log)
	}
	env.Variables = append(env.Variables, "CORDON_ASK_TIMEOUT=1")
	env.RunInSandbox("curl -s http://late.ask.test").AssertExitCode(0).AssertContains("needs input", "did not approve").
		AssertNotContains("reached-late")
}

func TestNotificationsComeOutsideCIOnly(t *testing.T) {
	env := newParallelEnv(t)
	env.Write(env.Root+"/bin/notify-send", "#!/bin/sh\necho \"$*\" >> ~/notified\n")
	env.Variables = append(env.Variables, "PATH="+env.Sh(`chmod +x ../bin/*; echo "$PWD/../bin:$PATH"`))

	for _, variables := range []string{"CI=1", "CORDON_NOTIFICATIONS=false", ""} {
		env.Sh(variables + " cordon run -qd -- '<b>'; cordon wait || true")
	}
	testkit.WaitUntil(t, "a notification", func() bool { return env.Read(env.Home+"/notified") != "" })
	actual := env.Read(env.Home + "/notified")
	if strings.Count(actual, "\n") != 1 || !strings.Contains(actual, "run 3 has ended") ||
		!strings.Contains(actual, "&lt;b&gt;") {
		t.Errorf("the notifications are %q", actual)
	}
}

func TestAttachHasScrollbackSizeAndAKeyToLeave(t *testing.T) {
	env := newParallelEnv(t)
	env.Cordon("shell", "--detach").AssertExitCode(0)
	t.Cleanup(func() { env.Cordon("stop", "1") })
	s := screen.Open(env)
	s.Enter(`before=$(stty -g); cordon attach 1; echo "left with $?"`)
	s.WaitForText("Ctrl-] leaves")
	s.Enter(`sh -c 'trap "echo resized \$(stty size); exit" WINCH; echo first $(stty size); while :; do sleep 0.05; done'`)
	s.WaitForText("first 50 160")
	s.Resize(30, 100)
	s.WaitForText("resized 30 100")
	s.Press("C-]")
	s.WaitForText("left with 0")
	s.Enter(`[ "$before" = "$(stty -g)" ] && echo "restored $((1+1))"`)
	s.WaitForText("restored 2")
	other := screen.Open(&testkit.Env{T: t, Root: env.Home, Dir: env.Dir, Variables: env.Variables, UID: env.UID})
	other.Enter(`cordon attach 1; echo "ended with $?"`)
	other.WaitForText("resized 30 100")
	other.Enter("exit 3")
	other.WaitForText("ended with 1")
}

func TestPromise4SecondCtrlCStopsAtOnce(t *testing.T) {
	env := newParallelEnv(t)
	s := screen.Open(env)
	s.Enter(`cordon run -- sh -c 'trap "echo ignored $((1+1))" INT; echo kept > kept; echo ready $((2+2)); ` +
		`while :; do sleep 0.1; done' </dev/null; echo "left with $?"`)
	s.WaitForText("ready 4")
	s.Press("C-c")
	s.WaitForText("ignored 2")
	s.Press("C-c")
	s.WaitForText("left with 130")
	env.Cordon("diff").AssertExitCode(0).AssertContains("+kept")
}

func TestListMarksOverlapsAndConflicts(t *testing.T) {
	env := newParallelEnv(t)
	env.RunInSandbox("echo one > README.md").AssertExitCode(0)
	env.RunInSandbox("echo two > README.md").AssertExitCode(0)
	env.RunInSandbox("echo three > other").AssertExitCode(0)
	env.RunInSandbox("echo four >> other", "--from=3").AssertExitCode(0)
	getMergeStatuses := func() string {
		return env.Sh(`cordon list --json > ../list; jq -c 'map([.overlaps, .conflicts])' ../list`)
	}
	if actual := getMergeStatuses(); actual != "[[[2],null],[[1],null],[null,null],[null,null]]" {
		t.Errorf("merge statuses = %s", actual)
	}
	env.Cordon("list").AssertExitCode(0).AssertContains("pending (overlaps 2)")
	env.Cordon("merge", "1").AssertExitCode(0)
	env.Cordon("list").AssertExitCode(0).AssertContains("pending (conflicts)").AssertNotContains("overlaps")
}

func TestDashboardShowsRunsAndActsOnThem(t *testing.T) {
	env := newParallelEnv(t)
	env.RunInSandbox("echo dropped > dropped").AssertExitCode(0)
	env.RunInSandbox(fmt.Sprintf("echo accepted > accepted # %c[2J", 0x1b)).AssertExitCode(0)
	s := screen.Open(env)
	s.Enter(`NO_COLOR=1 cordon list --watch; echo "left with $?"`)
	s.WaitForText("echo dropped")
	s.Press("d")
	s.WaitForText("+accepted")
	s.Press("q", "m")
	s.WaitForText("Merge run 2")
	s.Press("y")
	s.WaitForText("merged run 2")
	s.Press("Down", "x", "y")
	s.WaitForText("discarded run 1")
	startDetached(env, "sleep 6000")
	s.WaitForText("running")
	s.Press("q")
	s.WaitForText("left with 0")
	env.Sh("test -e accepted && test ! -e dropped")
}

func TestPageKeepsTextAsTextInChromium(t *testing.T) {
	env := newParallelEnv(t)
	const hostile = `<script>document.title="taken"</script><img src=x onerror="document.title='taken'">`
	env.Write("hostile", hostile)
	env.RunInSandbox(`cp hostile '<i>.txt'; curl -s http://denied.page.test`, "--verify", "cat hostile").AssertExitCode(0)
	env.Sh("cordon show --html > ../page.html")
	modeFlag := "--no-first-run"
	if env.UID == 0 {
		modeFlag = "--no-sandbox" // Chromium requires this as root
	}
	page := env.Run(env.Command(testkit.RequireProgram(t, "chromium"), "--headless", modeFlag, "--disable-gpu",
		"--disable-background-networking",
		"--host-resolver-rules=MAP * ~NOTFOUND", "--dump-dom", "file://"+env.Root+"/page.html")).AssertExitCode(0)
	page.AssertContains("&lt;script&gt;", "&lt;i&gt;.txt", "denied.page.test:80", "cat hostile").
		AssertNotContains("<title>taken", "<script", "<img", "<link")
}
