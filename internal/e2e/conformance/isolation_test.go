//go:build linux

package conformance

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/internal/testkit/testnet"
)

const fakeSecret = "made-up-5ecret"

func TestPromise2HostSecretsAreAbsent(t *testing.T) {
	runOnEngines(t, func(t *testing.T, env *engineEnv) {
		secretPaths := []string{env.Home + "/.ssh/key", env.Home + "/.cargo/credentials.toml", env.Home + "/.npmrc",
			env.Root + "/beside", env.Repo + "/.env"}
		for _, path := range secretPaths {
			env.Write(path, "# "+fakeSecret+"\n")
		}
		env.Sh("echo .env > .gitignore; mkdir -p ~/.cargo/registry")
		env.Variables = append(env.Variables, "SOME_TOKEN="+fakeSecret)
		probeScript := "cat " + strings.Join(secretPaths, " ") + " /proc/1/environ || true; env"
		if found := strings.Count(env.Sh(probeScript), fakeSecret); found != len(secretPaths)+1 {
			t.Fatalf("the script finds only %d secrets on the host", found)
		}
		env.RunInSandbox(probeScript).AssertExitCode(0).AssertNotContains(fakeSecret)
		env.RunInSandbox(`echo "$SOME_TOKEN"`, "--env=SOME_TOKEN").AssertExitCode(0).AssertContains(fakeSecret)
	})
}

func TestPromise2WorkloadHasNoPrivileges(t *testing.T) {
	runOnEngines(t, func(_ *testing.T, env *engineEnv) {
		const none = ":\t0000000000000000"
		env.RunInSandbox(`cat /proc/self/status; test "$(id -u)" != 0; id -un
			touch "$HOME/a" /tmp/a /var/tmp/a /run/a /dev/shm/a
			for path in /usr/new /etc/new /new; do if touch $path; then echo "made $path"; fi; done
			if ls /proc/1/fd/; then echo "saw the guest"; fi`, "--quiet").
			AssertExitCode(0).AssertContains("CapPrm"+none, "CapEff"+none, "CapBnd"+none).
			AssertNotContains("made /", "saw the guest")
	})
}

func TestPromise2HostProcessesAreInvisible(t *testing.T) {
	runOnEngines(t, func(t *testing.T, env *engineEnv) {
		outside := newSleepCommand()
		name, seconds, _ := strings.Cut(string(outside), " ")
		cmd := env.Command(name, seconds)
		testkit.Must(t, cmd.Start())
		defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
		const probeScript = "cat /proc/[0-9]*/cmdline || true"
		testkit.WaitUntil(t, "the process to appear in the host's /proc", func() bool {
			return strings.Contains(env.Sh(probeScript), seconds)
		})
		env.RunInSandbox(probeScript).AssertExitCode(0).AssertNotContains(seconds)
	})
}

func TestPromise2OpenFilesAreNotInherited(t *testing.T) {
	runOnEngines(t, func(t *testing.T, env *engineEnv) {
		env.Write(env.Root+"/beside", fakeSecret)
		probeScript := fmt.Sprintf(`sh -c 'cat <&9 || true' 9< %s/beside`, env.Root)
		if env.Sh(probeScript) != fakeSecret || env.Sh("cordon run -- "+probeScript) != "" {
			t.Error("expected a child process to inherit file descriptor 9, and a sandbox not to")
		}
	})
}

func TestPromise2HostServersAreUnreachable(t *testing.T) {
	runOnEngines(t, func(t *testing.T, env *engineEnv) {
		servers := testnet.New(t)
		serve := func(network, address string) net.Addr {
			listener, err := net.Listen(network, address)
			testkit.Must(t, err)
			servers.ServeOn(listener, testnet.NewTextHandler(fakeSecret))
			return listener.Addr()
		}
		abstract := filepath.Base(env.Root)
		serve("unix", "@"+abstract)
		probeScript := fmt.Sprintf("curl -s http://%s/ || true; curl -s --abstract-unix-socket %s http://test/ || true",
			serve("tcp", "127.0.0.1:0"), abstract)
		if actual := env.Sh(probeScript); actual != fakeSecret+fakeSecret {
			t.Fatalf("on the host, the servers respond with %q", actual)
		}
		env.RunInSandbox(probeScript).AssertExitCode(0).AssertNotContains(fakeSecret)
	}, curlInImage)
}

func TestPromise2MountIsReadOnlyAndHidesState(t *testing.T) {
	runOnEngines(t, func(_ *testing.T, env *engineEnv) {
		env.Write(env.Home+"/.local/data", "shown\n")
		env.RunInSandbox("echo " + fakeSecret + " > earlier").AssertExitCode(0)
		probeScript := fmt.Sprintf("cat %[1]s/.local/data; grep -rh made-up %[1]s/.local || true; "+
			"echo changed > %[1]s/.local/data || true", env.Home)
		env.RunInSandbox(probeScript, "--quiet", "--mount", env.Home+"/.local").AssertExitCode(0).AssertContains("shown").
			AssertNotContains(fakeSecret)
		env.assertFileContent(env.Home+"/.local/data", "shown\n")
		env.Run(env.Command("sh", "-c", probeScript)).AssertContains(fakeSecret)
	}, hostPaths)
}

func TestPromise2MountBringsNoSocket(t *testing.T) {
	runOnEngines(t, func(_ *testing.T, env *engineEnv) {
		env.Write(env.Root+"/shared/file", "shown")
		probeScript := env.startUnixSocketServer(env.Root + "/shared")
		env.RunInSandbox(probeScript, "--mount", env.Root+"/shared").AssertExitCode(0).AssertContains("shown").
			AssertNotContains(fakeSecret)
		env.RunInSandbox(probeScript, "--mount", env.Root+"/shared/socket").AssertExitCode(3).AssertNotContains(fakeSecret)
	}, hostPaths, curlInImage)
}

func TestPromise2AToolchainBringsNoSocket(t *testing.T) {
	runOnEngines(t, func(_ *testing.T, env *engineEnv) {
		tool := env.Root + "/jdk"
		env.Write(tool+"/file", "shown")
		env.Variables = append(env.Variables, "JAVA_HOME="+tool)
		probeScript := env.startUnixSocketServer(tool)
		env.RunInSandbox(probeScript).AssertExitCode(0).AssertContains("shown").AssertNotContains(fakeSecret)
	}, hostPaths, curlInImage)
}

// startUnixSocketServer returns a script that prints dir/file and the response from dir/socket.
// Outside a sandbox, that response is fakeSecret.
func (env *engineEnv) startUnixSocketServer(dir string) string {
	listener, err := net.Listen("unix", dir+"/socket")
	testkit.Must(env.T, err)
	testkit.Must(env.T, os.Chmod(dir+"/socket", 0o777))
	testnet.New(env.T).ServeOn(listener, testnet.NewTextHandler(fakeSecret))
	probeScript := fmt.Sprintf("cat %[1]s/file; curl -s --unix-socket %[1]s/socket http://test/ || true", dir)
	env.Run(env.Command("sh", "-c", probeScript)).AssertContains(fakeSecret)
	return probeScript
}

func TestPromise2FileRulesHold(t *testing.T) {
	runOnEngines(t, func(t *testing.T, env *engineEnv) {
		env.Sh("mkdir -p ci/flows; echo ours > ci/flows/a; echo " + fakeSecret + " > state.private")
		const script = `cat state.private || true; echo theirs > ci/flows/a || true; echo theirs > ci/flows/b || true
			rm -r ci/flows || true; echo free > free`
		env.RunInSandbox(script).AssertExitCode(0).AssertContains(fakeSecret)
		env.RunInSandbox(script, env.writePolicy("files: {hide: ['**/*.private'], readonly: [ci/flows]}")).AssertExitCode(0).
			AssertNotContains(fakeSecret)
		if changes := env.Result().Changes; len(changes) != 1 || changes[0].Path != "free" {
			t.Errorf("the changes are %+v", changes)
		}
	})
}

func TestPythonPoolsAndThreadsWork(t *testing.T) {
	runOnEngines(t, func(t *testing.T, env *engineEnv) {
		testkit.RequireProgram(t, "/usr/bin/python3")
		env.Write("pool.py", `
import asyncio, multiprocessing, time

async def main():
    await asyncio.to_thread(time.sleep, 2)
    print("thread done")

if __name__ == "__main__":
    with multiprocessing.Pool(2) as pool:
        print(pool.map(abs, [-1, -2]))
    asyncio.run(main())
`)
		env.RunInSandbox("python3 pool.py").AssertExitCode(0).AssertContains("[1, 2]", "thread done")
	}, hostImage)
}
