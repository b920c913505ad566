//go:build linux

package state

import (
	"os"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
)

func TestRunAfterTheStateIsDeletedKeepsEarlierResults(t *testing.T) {
	env := newParallelEnv(t)
	env.RunInSandbox("touch first").AssertExitCode(0)
	env.Sh("cordon export 1 ../run.cordon; rm -r .cordon/results/*.json; chmod -R u+w ~/.local; rm -r ~/.local")
	env.Cordon("import", "../run.cordon").AssertExitCode(0)
	env.Sh("rm -r ~/.local")
	env.RunInSandbox("touch third").AssertExitCode(0)
	assertRunIDs(env, "[3]")
	assertOutput(env, "cd .cordon/results; grep -l first *.patch", "task-1.patch\ntask-2.patch")
}

func TestConcurrentRunsInASharedResultDirectoryKeepBothResults(t *testing.T) {
	env := newParallelEnv(t)
	env.Sh("git clone -q . ../other")
	const flag = "--result-dir=../results"
	_, finish := startPausedRun(env, "touch slow", flag)
	inDirectory(env, "other").RunInSandbox("touch fast", flag).AssertExitCode(0)
	finish()
	assertOutput(env, "cd ../results; grep -ho b/.* task-1.patch *Z-task-1.patch; ls | wc -l", "b/slow\nb/fast\n6")
}

func TestSharedStateDirectoryKeepsItsMode(t *testing.T) {
	t.Parallel()
	testkit.RunAsEachUser(t, func(t *testing.T, env *testkit.Env) {
		shared := env.Root + "/shared"
		testkit.Must(t, os.Mkdir(shared, 0o700))
		testkit.Must(t, os.Chmod(shared, os.ModeSticky|0o777))
		env.Variables = append(env.Variables, "CORDON_HOME="+shared)
		env.RunInSandbox("touch new").AssertExitCode(0)
		env.Cordon("gc").AssertExitCode(0)
		assertOutput(env, "cd ../shared; stat -c %a .; ls -d trees; find * -prune -perm /077", "1777\ntrees")

		env.Variables = append(env.Variables, "CORDON_HOME="+shared+"/created")
		env.RunInSandbox("true").AssertExitCode(0)
		assertOutput(env, "stat -c %a ../shared/created", "700")
	})
}

func TestStateOfAnotherUserInASharedDirectoryIsRefused(t *testing.T) {
	env := newParallelEnv(t)
	testkit.RequireRoot(t)
	env.Sh("mkdir -m 1777 ../shared; mkdir ../shared/trust")
	testkit.Must(t, os.Chown(env.Root+"/shared/trust", testkit.OrdinaryUID, testkit.OrdinaryUID))
	env.Variables = append(env.Variables, "CORDON_HOME="+env.Root+"/shared")
	env.RunInSandbox("true").AssertExitCode(4).AssertContains("shared/trust belongs to another user", "CORDON_HOME")
	env.Sh("rmdir ../shared/trust")
	env.RunInSandbox("true").AssertExitCode(0)
}
