//go:build linux

package images

import (
	"testing"

	"github.com/cordon/cordon/internal/testkit"
)

func TestBuildContextOmitsFilesThatTheSandboxMayNotRead(t *testing.T) {
	t.Parallel()
	env := testkit.New(t)
	testkit.GetSharedDaemon(t, testkit.RemoteDocker).Configure(env)
	env.Write("Dockerfile", "FROM "+testkit.BusyboxImage+"\nCOPY . /app\n")
	env.Write("testdata/server.key", "tracked-key\n")
	env.Write("private/notes.txt", "fake-hidden\n")
	env.Sh("git add .")
	env.Write(".env", "fake-untracked\n")
	env.Write("token.txt", "fake-declared\n")
	const script = "cd /app; test -e .git || echo no-$((1+1)); cat */server.key private/* .env token.txt || true"
	env.RunInSandbox(script, "--image", "./Dockerfile").AssertExitCode(0).
		AssertContains("tracked-key", "fake-hidden", "fake-declared", "no-2", "build context: .env, .git.").
		AssertNotContains("fake-untracked")

	// The image that the first run cached must not be reused, and a run must find the one that `image build` caches.
	env.Write(".cordon/policy.yml", "files: {hide: [private], include: [.env]}\n"+
		"secrets: {TOKEN: {from: 'file:"+env.Dir+"/token.txt', hosts: [api.example.test]}}\n")
	env.Cordon("image", "build", "./Dockerfile").AssertExitCode(3).AssertContains("trust")
	env.Cordon("policy", "trust").AssertExitCode(0)
	env.Cordon("image", "build", "./Dockerfile").AssertExitCode(0)
	env.RunInSandbox(script, "--image", "./Dockerfile").AssertExitCode(0).
		AssertContains("tracked-key", "fake-untracked").AssertNotContains("fake-hidden", "fake-declared", "Step")
}
