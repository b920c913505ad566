//go:build linux

package conformance

import (
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
)

func init() {
	registerEngine(engineSpec{
		name: "docker", eachUser: true, listLeakedResources: listLeakedDockerResources,
		configure: func(t *testing.T, env *testkit.Env) {
			testkit.GetSharedDaemon(t, testkit.LocalDocker).Configure(env)
		},
		listMissingFeatures: func(*testkit.Env) map[feature]string { return nil },
	})
	// This daemon cannot see the client's files, as under Docker Desktop.
	registerEngine(engineSpec{
		name: "docker", variant: "-remote", listLeakedResources: listLeakedDockerResources,
		configure: func(t *testing.T, env *testkit.Env) {
			testkit.GetSharedDaemon(t, testkit.RemoteDocker).Configure(env)
			env.Variables = append(env.Variables, "CORDON_IMAGE="+testkit.BusyboxImage)
		},
		listMissingFeatures: func(*testkit.Env) map[feature]string { return listFeaturesMissingFromBusybox() },
	})
}

func listFeaturesMissingFromBusybox() map[feature]string {
	const image, remote = "the image is BusyBox", "it cannot see the host's files"
	return map[feature]string{gitInImage: image, curlInImage: image, hostImage: remote, hostPaths: remote}
}

// listLeakedDockerResources lists files that another user owns, and sandbox directories,
// which are removed only after their containers and volumes.
func listLeakedDockerResources(env *testkit.Env) []string {
	return append(listSandboxDirs(env), strings.Fields(env.Sh(`find "$HOME" ! -user "$(id -u)"`))...)
}
