package native

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

// Probe starts real sandboxes: one without limits, then one for each limit that requires a cgroup.
func (e nativeEngine) Probe(ctx context.Context, config api.EngineConfig) []api.CheckResult {
	_, err := e.GetCapabilities(ctx, config)
	findings := []api.CheckResult{api.NewCheckResult("kernel", "Linux "+getKernelRelease(), api.CheckFailed, err)}
	if err != nil {
		return findings
	}
	err = e.runProbe(ctx, policy.Limits{})
	findings = append(findings,
		api.NewCheckResult("isolation", "namespaces, overlay mounts and seccomp work", api.CheckFailed, err))
	if err != nil {
		return findings
	}
	return append(findings,
		api.NewCheckResult("memory limit", "can be enforced", api.CheckWarning,
			e.runProbe(ctx, policy.Limits{Memory: 1 << 30})),
		api.NewCheckResult("CPU limit", "can be enforced", api.CheckWarning,
			e.runProbe(ctx, policy.Limits{CPUs: 0.9})))
}

// runProbe starts, kills and removes a sandbox that requires limits.
func (e nativeEngine) runProbe(ctx context.Context, limits policy.Limits) (err error) {
	// Prefer /var/tmp, because the filesystem of /tmp often cannot be an overlayfs upper layer.
	dir, err := os.MkdirTemp("/var/tmp", "cordon-probe-")
	if err != nil {
		dir, err = os.MkdirTemp("", "cordon-probe-")
	}
	if err != nil {
		return fmt.Errorf("create probe directory: %w", err)
	}
	plan := newProbePlan(dir, limits)
	defer func() { err = cmp.Or(err, errors.Join(e.Remove(ctx, plan.Sandbox), fsutil.RemoveAll(dir))) }()
	if err := os.Mkdir(plan.Work.LowerDirs[0].Dir, 0o755); err != nil {
		return fmt.Errorf("create probe work tree: %w", err)
	}
	container, err := e.Start(ctx, plan)
	if err != nil {
		return err
	}
	defer container.Stream().Close()
	container.Kill()
	return container.Wait().Err
}

func newProbePlan(dir string, limits policy.Limits) *engine.Plan {
	plan := &engine.Plan{
		Sandbox: engine.SandboxRef{ID: "probe-" + strings.ToLower(rand.Text()), Dir: filepath.Join(dir, "probe")},
		Spec: &specs.Spec{
			Process: &specs.Process{User: specs.User{UID: 1000, GID: 1000}},
			Linux: &specs.Linux{Resources: &specs.LinuxResources{
				Memory: &specs.LinuxMemory{Limit: &limits.Memory},
				CPU:    &specs.LinuxCPU{Quota: new(int64(limits.CPUs * cpuPeriod)), Period: new(uint64(cpuPeriod))},
			}},
		},
		Work:           engine.OverlayMount{Path: "/work", LowerDirs: []engine.LowerDir{{Dir: filepath.Join(dir, "lower")}}},
		Home:           engine.OverlayMount{Path: "/home"},
		RequiredLimits: limits,
	}
	// A dynamically linked cordon needs the C library.
	for _, library := range []string{"/lib", "/lib64", "/usr"} {
		if pathExists(library) {
			mount := specs.Mount{Type: engine.MountBind, Source: library, Destination: library}
			plan.Spec.Mounts = append(plan.Spec.Mounts, mount)
		}
	}
	return plan
}
