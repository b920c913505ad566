package workspace

import "testing"

func TestRunNamesTrackedFilesThatHaveAFilter(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.Sh("git config filter.copy.clean cat; echo '*.bin filter=copy' > .gitattributes; echo abc > x.bin; " +
		"git add .; git commit -qm filtered")
	// The runs use a new snapshot, an unchanged one, and a rescanned one that reuses its git directory.
	for _, hostScript := range []string{"true", "true", "echo new > new"} {
		env.Sh(hostScript)
		env.RunInSandbox("true").AssertExitCode(0).AssertContains("which have a git filter: x.bin.")
	}
}
