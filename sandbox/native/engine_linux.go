package native

import (
	"context"
	"fmt"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/sandbox/api"
)

// The minimum kernel versions.
const (
	minKernelVersion     = "5.14" // RLIMIT_NPROC is counted per user namespace
	minRootKernelVersion = "5.19" // overlayfs accepts idmapped mounts as layers
)

func (nativeEngine) GetCapabilities(context.Context, api.EngineConfig) (engine.Capabilities, error) {
	if release := getKernelRelease(); isOlderKernel(release, minKernelVersion) {
		return engine.Capabilities{}, newStartError(
			fmt.Sprintf("the native engine requires Linux %s or later, but this is %s", minKernelVersion, release),
			"Upgrade the kernel, or "+useDockerHint+".")
	}
	return engine.Capabilities{
		SupportsHostPaths: true,
		Form:              engine.FormUnpacked,
		Platform:          "linux/" + runtime.GOARCH,
	}, nil
}

func (nativeEngine) Remove(ctx context.Context, sandboxRef engine.SandboxRef) error {
	if err := waitForGuestExit(ctx, sandboxRef); err != nil {
		return err
	}
	if err := removeCgroups(sandboxRef); err != nil {
		return err
	}
	return fsutil.RemoveAll(sandboxRef.Dir)
}

func getKernelRelease() string {
	var name unix.Utsname
	_ = unix.Uname(&name)
	return unix.ByteSliceToString(name.Release[:])
}

// isOlderKernel compares only the major and minor versions of release and minimum.
func isOlderKernel(release, minimum string) bool {
	parseVersion := func(version string) int {
		var major, minor int
		_, _ = fmt.Sscanf(version, "%d.%d", &major, &minor)
		return major<<16 | minor
	}
	return parseVersion(release) < parseVersion(minimum)
}
