package docker

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/system"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/engine/engineutil"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

// The names of the limits that depend on the daemon's machine. They appear in messages and in daemonInfo files.
const (
	memoryLimit  = "memory"
	cpuLimit     = "CPU"
	processLimit = "process"
)

// unenforcedLimits are the limits that a daemon or its runtime cannot enforce.
type unenforcedLimits struct {
	names  []string
	reason string
}

func (l *launcher) findUnenforcedLimits(ctx context.Context) (unenforcedLimits, error) {
	limits := unenforcedLimits{names: l.info.UnenforcedLimits, reason: "the Docker daemon's machine has no cgroup for it"}
	runtimeName := l.plan.Config.Runtime
	if runtimeName == "" {
		return limits, nil
	}
	systemInfo, err := l.daemon.getSystemInfo(ctx)
	if err != nil {
		return unenforcedLimits{}, err
	}
	runtime, isKnown := systemInfo.Runtimes[runtimeName]
	if !isKnown {
		return unenforcedLimits{}, api.NewMissingDependencyError(
			fmt.Sprintf("the Docker daemon has no runtime %q", runtimeName),
			"Add it to the daemon's daemon.json, or change the `runtime` setting.")
	}
	return limits.withRuntime(runtimeName, runtime.Runtime), nil
}

// withRuntime returns u extended by the limits that the OCI runtime called name cannot enforce.
func (u unenforcedLimits) withRuntime(name string, runtime system.Runtime) unenforcedLimits {
	switch {
	case slices.Contains(runtime.Args, "--ignore-cgroups"):
		return unenforcedLimits{
			names:  []string{cpuLimit, memoryLimit, processLimit},
			reason: "the runtime " + name + " is set to ignore cgroups",
		}
	case strings.Contains(name+runtime.Path, "runsc") && !slices.Contains(u.names, processLimit):
		return unenforcedLimits{
			names:  append(slices.Clip(u.names), processLimit),
			reason: "the host cannot count gVisor's processes",
		}
	}
	return u
}

// checkRequired fails if one of u is in required, the limits that the user set. Otherwise it returns a note for
// each default limit in u. There is no default CPU limit.
func (u unenforcedLimits) checkRequired(required policy.Limits) (notes []string, err error) {
	isRequired := map[string]bool{
		memoryLimit: required.Memory > 0, cpuLimit: required.CPUs > 0, processLimit: required.Pids > 0,
	}
	for _, name := range u.names {
		if isRequired[name] {
			return nil, engineutil.NewUnenforceableLimitError(name, u.reason)
		}
		if name != cpuLimit {
			notes = append(notes, "The default "+name+" limit was not enforced: "+u.reason+".")
		}
	}
	return notes, nil
}

// convertResources returns limits in Docker's format, without the defaults named in unenforced.
func convertResources(limits *specs.LinuxResources, unenforced []string) container.Resources {
	var resources container.Resources
	if limits.Memory != nil && !slices.Contains(unenforced, memoryLimit) {
		resources.Memory = *limits.Memory.Limit
		resources.MemorySwap = *limits.Memory.Swap
	}
	if limits.CPU != nil {
		resources.CPUPeriod = int64(*limits.CPU.Period)
		resources.CPUQuota = *limits.CPU.Quota
	}
	if !slices.Contains(unenforced, processLimit) {
		resources.PidsLimit = new(*limits.Pids.Limit + engine.GuestThreadCount)
	}
	return resources
}
