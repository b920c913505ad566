//go:build linux

package conformance

import "testing"

func TestHostCachesAreWritableCopiesForEachUser(t *testing.T) {
	runOnEnginesAsEachUser(t, func(_ *testing.T, env *engineEnv) {
		env.Sh("mkdir -p ~/go/pkg/mod/old")
		env.RunInSandbox("mkdir ~/go/pkg/mod/new ~/go/pkg/mod/old/new ~/go/bin").AssertExitCode(0)
		env.Sh("test ! -e ~/go/pkg/mod/new")
	}, hostImage)
}

func TestPromise2CredentialsInHostCachesAreMasked(t *testing.T) {
	runOnEnginesAsEachUser(t, func(_ *testing.T, env *engineEnv) {
		const statusFile = "/.m2/repository/group/dep/resolver-status.properties"
		const status = `https\://alice\:fake-password@registry.test/.error=`
		env.Write(env.Home+statusFile, status)
		env.Write(env.Home+"/go/pkg/mod/cache/vcs/0123/config", "url = https://alice:fake-password@git.test/dep")
		script := "cat ~" + statusFile + "; grep -r alice ~ || mkdir ~/go/pkg/mod/cache/vcs ~/.m2/repository/group/dep/1"
		env.RunInSandbox(script).AssertExitCode(0).AssertContains(`https\://registry.test/.error=`).
			AssertNotContains("fake-password")
		env.assertFileContent(env.Home+statusFile, status)
	}, hostImage)
}
