//go:build linux

package conformance

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/internal/testkit"
)

func init() {
	registerEngine(engineSpec{name: "native", eachUser: true, listMissingFeatures: listFeaturesMissingFromNative,
		listLeakedResources: listSandboxDirs})
}

func listFeaturesMissingFromNative(env *testkit.Env) map[feature]string {
	// scripts/test-vm sets this, having given the ordinary user a cgroup.
	if env.UID == 0 || os.Getenv("TEST_CORDON_DELEGATED") != "" {
		return nil
	}
	const reason = "an ordinary user may have no cgroup here"
	return map[feature]string{memoryLimit: reason, cpuLimit: reason}
}

// listSandboxDirs lists the sandbox directories. Each is removed only after its cgroups.
func listSandboxDirs(env *testkit.Env) (dirs []string) {
	_ = filepath.WalkDir(env.Home, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && strings.HasPrefix(entry.Name(), "cordon-") {
			dirs = append(dirs, path)
			return fs.SkipDir
		}
		return nil
	})
	return dirs
}
