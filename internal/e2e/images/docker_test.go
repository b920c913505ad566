//go:build linux

package images

import (
	"bufio"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/internal/testkit/testnet"
)

const allChangeKindsScript = "echo new > new; rm README.md; mv dir moved"

func assertAllChangeKindsCollected(env *testkit.Env, flags ...string) {
	env.T.Helper()
	env.Sh("mkdir -p dir; echo in > dir/file")
	env.RunInSandbox(allChangeKindsScript, flags...).AssertExitCode(0)
	env.Cordon("diff", "--stat").AssertExitCode(0).AssertContains("create mode 100644 new", "delete mode 100644 README.md",
		"{dir => moved}/file")
}

// startRunAndWaitUntilReady returns a run once its workload has written a file.
func startRunAndWaitUntilReady(env *testkit.Env) *exec.Cmd {
	cmd := env.Command(testkit.Binary(), "run", "--", "sh", "-c", "echo kept > kept; echo ready; sleep 6000")
	output, err := cmd.StdoutPipe()
	testkit.Must(env.T, err)
	testkit.Must(env.T, cmd.Start())
	_, err = bufio.NewReader(output).ReadString('\n')
	testkit.Must(env.T, err)
	return cmd
}

func TestPromise4WorkOutlivesKillsAndNothingIsLeft(t *testing.T) {
	t.Parallel()
	daemon := testkit.StartDedicatedDaemon(t, testkit.RemoteDocker)
	env := selectDockerEngine(daemon, testkit.NewFor(t, testkit.OrdinaryUID))
	env.Variables = append(env.Variables, "CORDON_IMAGE="+testkit.BusyboxImage)
	env.Sh("docker volume create theirs; docker create --name theirs " + testkit.BusyboxImage + " true")

	killedRun := startRunAndWaitUntilReady(env)
	testkit.Must(t, killedRun.Process.Kill())
	_ = killedRun.Wait()
	env.Cordon("diff", "1").AssertExitCode(0).AssertContains("+kept")

	disconnectedRun := startRunAndWaitUntilReady(env)
	testkit.Must(t, daemon.Restart())
	_ = disconnectedRun.Wait()
	if disconnectedRun.ProcessState.ExitCode() != 4 {
		t.Errorf("without its daemon the run exited %d", disconnectedRun.ProcessState.ExitCode())
	}
	env.Cordon("diff", "2").AssertExitCode(0).AssertContains("+kept")

	env.Cordon("gc", "--retention", "0").AssertExitCode(0)
	remaining := env.Sh(`docker ps -a --format '{{.Names}}'; docker volume ls -q
		docker images --format '{{.Repository}}'; find ~ ! -user "$(id -u)"`)
	if remaining != "theirs\ntheirs\nbusybox" {
		t.Errorf("remaining resources = %q", remaining)
	}
	env.Cordon("merge", "2").AssertExitCode(0)
}

func TestAVolumeFollowsTheWorkTree(t *testing.T) {
	t.Parallel()
	env := selectDockerEngine(testkit.GetSharedDaemon(t, testkit.RemoteDocker), testkit.New(t))
	env.Variables = append(env.Variables, "CORDON_IMAGE="+testkit.BusyboxImage)
	const printScript = `find . -name .git -prune -o -name .cordon -prune -o -type f -exec grep -H . {} + | sort`
	for _, edit := range []string{"mkdir -p a/b; echo 1 > a/b/c; echo 1 > d",
		"rm -r a d; echo 2 > a; mkdir d; echo 2 > d/e", "echo 3 > a; rm README.md"} {
		outside, inside := env.Sh(edit+"; "+printScript), env.RunInSandbox(printScript).AssertExitCode(0).Stdout
		if strings.TrimSpace(inside) != outside {
			t.Errorf("after %q the sandbox has %q, and the host %q", edit, inside, outside)
		}
	}
	env.RunInSandbox("true", "--image", "host").AssertExitCode(4).AssertContains("cannot see this machine's files")
	env.RunInSandbox("true", "--mount", "/usr").AssertExitCode(4).AssertContains("--mount")
}

func TestPodmansSocketWorks(t *testing.T) {
	t.Parallel()
	env := selectDockerEngine(testkit.StartDedicatedDaemon(t, testkit.Podman), testkit.New(t))
	assertAllChangeKindsCollected(env, "--image", testkit.BusyboxImage)
	assertAllChangeKindsCollected(env, "--image", "host")
}

func TestGVisorRuntimeIsUsed(t *testing.T) {
	t.Parallel()
	testkit.RequireProgram(t, "runsc")
	env := selectDockerEngine(testkit.GetSharedDaemon(t, testkit.RemoteDocker), testkit.New(t))
	testnet.New(t).Serve("allowed.gvisor.test", testnet.NewTextHandler("reached"))
	env.Variables = append(env.Variables, "CORDON_IMAGE="+testkit.BusyboxImage, "CORDON_RUNTIME=runsc")
	assertAllChangeKindsCollected(env)
	env.RunInSandbox("dmesg; wget -qO- http://allowed.gvisor.test; ! wget -qO- http://other.gvisor.test", "--allow",
		"allowed.gvisor.test").AssertExitCode(0).AssertContains("gVisor", "reached")
	env.RunInSandbox("true", "--memory", "1G").AssertExitCode(4).AssertContains("ignore cgroups")
	env.Variables = append(env.Variables, "CORDON_RUNTIME=absent")
	env.RunInSandbox("true").AssertExitCode(4).AssertContains(`no runtime "absent"`)
}

func TestTheDockerContextIsFollowed(t *testing.T) {
	t.Parallel()
	daemon := testkit.GetSharedDaemon(t, testkit.RemoteDocker)
	env := selectDockerEngine(daemon, testkit.New(t))
	env.Variables = append(env.Variables, "DOCKER_HOST=")
	env.Sh("docker context create far --docker host=" + daemon.Host + "; docker context use far")
	env.RunInSandbox("true", "--image", testkit.BusyboxImage).AssertExitCode(0)
	env.Variables = append(env.Variables, "DOCKER_CONTEXT=absent")
	env.RunInSandbox("true").AssertExitCode(4).AssertContains(`no Docker context "absent"`)
}

// runWithoutUserNamespaces runs script where user namespaces are denied, as under Ubuntu's AppArmor rule.
func runWithoutUserNamespaces(env *testkit.Env, script string) testkit.CommandResult {
	testkit.RequireRoot(env.T)
	cmd := env.Command("sh", "-ec", `echo 0 > /proc/sys/user/max_user_namespaces
		exec setpriv --reuid 4242 --regid 4242 --clear-groups sh -c "$0"`, script)
	ids := []syscall.SysProcIDMap{{Size: 65536}}
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER, UidMappings: ids, GidMappings: ids,
		GidMappingsEnableSetgroups: true}
	return env.Run(cmd)
}

func TestDockerIsTheFallbackWithoutUserNamespaces(t *testing.T) {
	t.Parallel()
	testkit.RequireRoot(t)
	env := testkit.NewFor(t, testkit.OrdinaryUID)
	const run = "cordon run -- sh -c 'git --version; echo $((6*7))-ran'"
	runWithoutUserNamespaces(env, run).AssertExitCode(4).AssertContains("user namespaces").AssertNotContains("42-ran")
	runWithoutUserNamespaces(env, "cordon doctor").AssertExitCode(4).AssertContains("max_user_namespaces")
	testkit.GetSharedDaemon(t, testkit.LocalDocker).Configure(env)
	runWithoutUserNamespaces(env, run).AssertExitCode(0).AssertContains("using the docker engine", "git version", "42-ran")
	if result := env.Result(); result.Engine != "docker" || result.Image != "host" {
		t.Errorf("engine = %s and image = %s, expected docker and host", result.Engine, result.Image)
	}
}

func TestPartlyMaskedProcIsReported(t *testing.T) {
	t.Parallel()
	testkit.RequireRoot(t)
	env := testkit.New(t)
	const run = "cordon run --engine native -- sh -c 'echo $((6*7))-ran'"
	env.Run(env.Command("sh", "-ec", run)).AssertExitCode(0).AssertContains("42-ran")
	env.Run(env.Command("unshare", "--mount", "--propagation=private", "sh", "-ec",
		"mount --bind /dev/null /proc/meminfo; "+run)).
		AssertExitCode(4).AssertContains("/proc").AssertNotContains("42-ran")
}
