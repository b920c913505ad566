//go:build linux

// Package images tests OCI images, the setup command and Docker-specific behaviour.
package images

import (
	"fmt"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/internal/testkit/testnet"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func newRegistry(t *testing.T) *testkit.Registry {
	testkit.RequireProgram(t, "busybox")
	registry := testkit.StartRegistry()
	t.Cleanup(registry.Close)
	return registry
}

func pushImage(t *testing.T, registry *testkit.Registry, tag string, files ...testkit.ImageFile) string {
	ref, err := registry.PushBusybox(tag, files...)
	testkit.Must(t, err)
	return ref
}

// runOnEachEngine runs a test natively, and on a daemon that cannot see the test's files.
func runOnEachEngine(t *testing.T, test func(*testing.T, *testkit.Env)) {
	t.Parallel()
	t.Run("native", func(t *testing.T) { testkit.RunAsEachUser(t, test) })
	t.Run("docker", func(t *testing.T) {
		test(t, selectDockerEngine(testkit.GetSharedDaemon(t, testkit.RemoteDocker), testkit.New(t)))
	})
}

func selectDockerEngine(daemon *testkit.Daemon, env *testkit.Env) *testkit.Env {
	daemon.Configure(env)
	env.Variables = append(env.Variables, "CORDON_ENGINE=docker")
	return env
}

func TestAReferenceIsPinnedAndCached(t *testing.T) {
	runOnEachEngine(t, func(t *testing.T, env *testkit.Env) {
		registry := newRegistry(t)
		ref := pushImage(t, registry, "tool:1", testkit.ImageFile{Name: "version", Content: "first"})
		env.RunInSandbox("cat /version", "--image", ref).AssertExitCode(0).AssertContains("first")
		pinned := env.Result().Image
		if !strings.HasPrefix(pinned, ref+"@sha256:") {
			t.Errorf("the result names %q", pinned)
		}
		pushImage(t, registry, "tool:1", testkit.ImageFile{Name: "version", Content: "second"})
		env.RunInSandbox("cat /version", "--image", ref).AssertExitCode(0).AssertContains("first")
		env.Cordon("image", "pull", ref).AssertExitCode(0).AssertNotContains(pinned)
		registry.Close()
		env.RunInSandbox("cat /version", "--image", ref).AssertExitCode(0).AssertContains("second")
		env.RunInSandbox("cat /version", "--image", pinned).AssertExitCode(0).AssertContains("first")
		env.Cordon("image", "list").AssertExitCode(0).AssertContains(pinned)
		env.Cordon("gc", "--retention", "0").AssertExitCode(0)
		env.Cordon("image", "list").AssertExitCode(0).AssertNotContains(ref)
	})
}

func TestAnArchiveWithNoShellRuns(t *testing.T) {
	runOnEachEngine(t, func(t *testing.T, env *testkit.Env) {
		files, err := testkit.ReadBusyboxFiles()
		testkit.Must(t, err)
		image, err := testkit.BuildImage(runtime.GOARCH, []testkit.ImageFile{{Name: "touch", Content: files[0].Content}})
		testkit.Must(t, err)
		testkit.Must(t, tarball.WriteToFile(env.Root+"/bare.tar", nil, image))
		env.Cordon("run", "--image", env.Root+"/bare.tar", "--", "/touch", "made").AssertExitCode(0).
			AssertContains("1 file changed")
		env.RunInSandbox("true", "--image", env.Root+"/bare.tar").AssertExitCode(4).AssertContains(`no program "sh"`)
	})
}

func TestAMissingImageOrPlatformIsExit4(t *testing.T) {
	runOnEachEngine(t, func(t *testing.T, env *testkit.Env) {
		registry := newRegistry(t)
		image, err := testkit.BuildImage("s390x", []testkit.ImageFile{{Name: "file"}})
		testkit.Must(t, err)
		ref, err := registry.Push("other:1", image)
		testkit.Must(t, err)
		env.RunInSandbox("true", "--image", ref).AssertExitCode(4).AssertContains("s390x")
		env.RunInSandbox("true", "--image", ref+"1").AssertExitCode(4).AssertContains("Check the name")
		env.RunInSandbox("true", "--image", "./absent.tar").AssertExitCode(4).AssertContains("absent.tar")
	})
}

func TestPromise2UnpackingStaysInItsDirectory(t *testing.T) {
	t.Parallel()
	env := testkit.New(t)
	env.Write(env.Root+"/outside/file", "ours")
	for i, files := range [][]testkit.ImageFile{
		{{Name: "way", Link: env.Root + "/outside"}, {Name: "way/file", Content: "theirs"}},
		{{Name: strings.Repeat("../", 20) + env.Root + "/outside/file", Content: "theirs"}},
		{{Name: "way", Link: env.Root + "/outside"}, {Name: "way/.wh.file"}},
	} {
		result := env.RunInSandbox("true", "--image", pushImage(t, newRegistry(t), "hostile:"+strconv.Itoa(i), files...))
		// The image either unpacks inside its directory, or is rejected.
		if result.Code != 0 {
			result.AssertExitCode(4).AssertContains("unpack")
		}
		result.AssertNotContains("internal error")
		if actual := env.Read(env.Root + "/outside/file"); actual != "ours" {
			t.Fatalf("image %d left %q", i, actual)
		}
	}
}

func TestADockerfileIsBuiltOnceAndRunsWithNoDaemon(t *testing.T) {
	t.Parallel()
	env := testkit.New(t)
	testkit.GetSharedDaemon(t, testkit.RemoteDocker).Configure(env)
	env.Write(".devcontainer/Dockerfile",
		"\ufeffFROM "+testkit.BusyboxImage+"\r\nARG WORD\r\nCOPY tool /tool\r\nENV SAID=$WORD\r\n")
	env.Write(".devcontainer/tool", "copied")
	env.Write(".devcontainer/devcontainer.json", `{ // a comment
		"build": {"dockerfile": "Dockerfile", "args": {"WORD": "hello"}}, "postCreateCommand": "make", }`)
	env.RunInSandbox("cat /tool; echo $SAID", "--image", "devcontainer", "--engine", "docker").AssertExitCode(0).
		AssertContains("Step", "copiedhello")
	env.Cordon("show").AssertExitCode(0).AssertContains("postCreateCommand")
	env.Write("Broken.Dockerfile", "FROM "+testkit.BusyboxImage+"\nCOPY absent /\n")
	env.Cordon("image", "build", "Broken.Dockerfile").AssertExitCode(4).AssertContains("absent")
	env.Variables = append(env.Variables, "DOCKER_HOST=unix://"+env.Root+"/none")
	env.RunInSandbox("cat /tool", "--image", "devcontainer").AssertExitCode(0).AssertContains("copied").
		AssertNotContains("Step")
	env.Write(".devcontainer/tool", "changed")
	env.RunInSandbox("cat /tool", "--image", "devcontainer").AssertExitCode(4).AssertContains("no Docker daemon")
}

func TestSetupIsCachedAndIsolatedFromTaskChanges(t *testing.T) {
	runOnEachEngine(t, func(t *testing.T, env *testkit.Env) {
		env.Variables = append(env.Variables, "CORDON_IMAGE="+pushImage(t, newRegistry(t), "busybox:1"))
		env.Write(".gitignore", "deps\n")
		env.Write("yarn.lock", "one\n")
		env.Write(".cordon/config.yml",
			"setup: mkdir deps; cp yarn.lock deps/lib; echo tool > ~/tool; echo spoilt > README.md\n")
		const printScript = "cat deps/lib ~/tool README.md"
		env.RunInSandbox(printScript+"; echo poisoned | tee deps/lib ~/tool > yarn.lock", "--verify", printScript).
			AssertExitCode(0).AssertContains("setting up", "one\ntool\nhello\n", "1 file changed")
		env.RunInSandbox(printScript, "--from=1").AssertExitCode(0).AssertContains("one\ntool\nhello\n").
			AssertNotContains("setting up")
		env.Write("yarn.lock", "two\n")
		env.RunInSandbox(printScript).AssertExitCode(0).AssertContains("setting up", "two\n")
		env.Write(".cordon/config.yml", "setup: exit 3\n")
		env.RunInSandbox("echo $((6*7))").AssertExitCode(4).AssertContains("setup command").AssertNotContains("42\n")
	})
}

func TestPromise2SetupsRightsAreNotTheTasks(t *testing.T) {
	t.Parallel()
	env := testkit.New(t)
	network := testnet.New(t)
	network.Serve("mirror.setup.test", http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		fmt.Fprintf(response, "admitted=%t\n", request.Header.Get("Token") == "made-up-mirror-token")
	}))
	env.Variables = append(env.Variables, "SSL_CERT_FILE="+network.CAFile, "TOKEN=made-up-mirror-token")
	const fetch = `curl -s -H "Token: $TOKEN" https://mirror.setup.test`
	env.Write(".cordon/config.yml", "setup:\n  command: '"+fetch+" > ~/fetched'\n  secrets: [TOKEN@mirror.setup.test]\n")
	env.RunInSandbox("true").AssertExitCode(3).AssertContains("trust")
	env.RunInSandbox("cat ~/fetched; echo token=${TOKEN:-none}; "+fetch, "--trust").AssertExitCode(0).
		AssertContains("admitted=true", "token=none", "denied: mirror.setup.test")
}
