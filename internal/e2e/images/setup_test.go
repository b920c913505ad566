//go:build linux

package images

import (
	"testing"

	"github.com/cordon/cordon/internal/testkit"
)

func TestPromise2SetupCannotReadWhatWasGrantedToTheTask(t *testing.T) {
	t.Parallel()
	env := testkit.New(t)
	env.Variables = append(env.Variables, "NPM_TOKEN=fake-variable")
	env.Write(env.Root+"/mounted/file", "fake-mount\n")
	readAll := "echo $NPM_TOKEN $LITERAL; cat " + env.Root + "/mounted/file || true"
	env.Write(".cordon/config.yml", "setup: ("+readAll+") > ~/seen\n")
	flags := []string{"--env=NPM_TOKEN", "--env=LITERAL=fake-literal", "--mount=" + env.Root + "/mounted"}
	values := []string{"fake-variable", "fake-literal", "fake-mount"}

	env.RunInSandbox("cat ~/seen", flags...).AssertExitCode(0).AssertContains("setting up").AssertNotContains(values...)
	env.RunInSandbox(readAll, flags...).AssertExitCode(0).AssertContains(values...).AssertNotContains("setting up")
	env.RunInSandbox("cat ~/seen").AssertExitCode(0).AssertNotContains(values...)
}

func TestPromise2SetupLayerIsNotSharedWithRunsThatHaveOtherRights(t *testing.T) {
	t.Parallel()
	env := testkit.New(t)
	env.Variables = append(env.Variables, "NPM_TOKEN=fake-first")
	env.Write(".cordon/config.yml", "setup: echo $NPM_TOKEN $(cat included) > ~/seen\n")
	env.Write(".gitignore", "included\n")
	env.Write("included", "fake-include\n")
	env.Write(env.Root+"/policy.yml", "env:\n  pass: [NPM_TOKEN]\nfiles:\n  include: [included]\n")
	policyFlag := "--policy=" + env.Root + "/policy.yml"

	env.RunInSandbox("cat ~/seen", policyFlag).AssertExitCode(0).AssertContains("setting up", "fake-first fake-include")
	env.RunInSandbox("cat ~/seen").AssertExitCode(0).AssertContains("setting up").
		AssertNotContains("fake-first", "fake-include")
	env.RunInSandbox("cat ~/seen", policyFlag, "--allow=example.test", "--disk=1g").
		AssertExitCode(0).AssertContains("fake-first").AssertNotContains("setting up")
	env.Variables = append(env.Variables, "NPM_TOKEN=fake-second")
	env.RunInSandbox("cat ~/seen", policyFlag).AssertExitCode(0).AssertContains("fake-second")
}

func TestSetupRunsAgainAfterAToolchainOrItsScriptChanges(t *testing.T) {
	t.Parallel()
	env := testkit.New(t)
	// The compiler is a shim of a version manager, and the linker a program on PATH.
	env.Sh(`mkdir -p ~/.pyenv/shims ~/.pyenv/versions/1/bin ~/.pyenv/versions/2/bin ~/.local/bin; cd ~/.pyenv
		echo 'exec sh ~/.pyenv/versions/$(cat ~/.pyenv/version)/bin/compiler' > shims/compiler; echo 1 > version
		for version in 1 2; do echo "echo compiler-$version" > versions/$version/bin/compiler; done
		echo 'echo linker-1' > ~/.local/bin/linker; chmod +x shims/compiler ~/.local/bin/linker`)
	env.Variables = append(env.Variables, "PATH="+env.Home+"/.pyenv/shims:"+env.Home+"/.local/bin:"+env.Sh("echo $PATH"))
	env.Write("scripts/setup.sh", "compiler; linker\n")
	env.Write(".cordon/config.yml", "setup: sh ./scripts/setup.sh > ~/built\n")
	env.RunInSandbox("cat ~/built").AssertExitCode(0).AssertContains("compiler-1\nlinker-1\n")

	for _, step := range []struct{ change, expected string }{
		{"echo 'echo linker-2' > ~/.local/bin/linker", "linker-2"},
		{"echo 2 > ~/.pyenv/version", "compiler-2"},
		{"sed -i s/2/2.1/ ~/.pyenv/versions/2/bin/compiler", "compiler-2.1"},
		{"echo 'echo new-step' >> scripts/setup.sh", "new-step"},
	} {
		env.Sh(step.change)
		env.RunInSandbox("cat ~/built").AssertExitCode(0).AssertContains(step.expected)
	}
	env.Write("README.md", "unrelated\n")
	env.Variables = append(env.Variables, "TERM=vt100", "LANG=C")
	env.RunInSandbox("true").AssertExitCode(0).AssertNotContains("setting up")
}

func TestReportNamesTheEditsOfSetupThatAreDropped(t *testing.T) {
	t.Parallel()
	env := testkit.New(t)
	env.Write("rewritten.lock", "same\n")
	env.Write(".cordon/config.yml", "setup: echo edited > README.md; echo same > rewritten.lock\n")
	for range 2 { // the second run uses the cached layer
		env.RunInSandbox("cat README.md").AssertExitCode(0).AssertContains("hello")
		env.Cordon("show").AssertExitCode(0).AssertContains("were dropped: README.md.").AssertNotContains("rewritten.lock")
	}
}
