package runner

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/cordon/cordon/internal/agent/program"
	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/environ"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/policyload"
	"github.com/cordon/cordon/internal/setup"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/internal/workspace"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

const defaultSearchPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// planInput is all that decides the plan of one sandbox.
type planInput struct {
	config  Config
	job     *job
	target  *target
	sandbox engine.SandboxRef
	spec    sandboxSpec
	// snapshot is nil for a dry run.
	snapshot *workspace.ActiveSnapshot
}

// buildPlan returns what the engine needs to start the sandbox that input describes.
func buildPlan(ctx context.Context, input planInput) (*engine.Plan, error) {
	tree, job, target, spec := input.config.Tree, input.job, input.target, input.spec
	networkFiles, networkEnv, err := spec.network.gateway.SandboxConfig()
	if err != nil {
		return nil, err
	}
	user := getSandboxUser(tree.Root)
	limits := job.policy.Limits
	plan := &engine.Plan{
		Sandbox:        input.sandbox,
		Image:          target.image,
		Config:         job.request.EngineConfig,
		MaskedPaths:    slices.Concat(tree.ListPrivateDirs(), spec.network.secretFiles),
		Work:           engine.OverlayMount{Path: tree.Root},
		Home:           engine.OverlayMount{Path: user.home},
		Files:          slices.Concat(target.image.Files, user.listEtcFiles(), networkFiles),
		RequiredLimits: limits,
		DiskLimit:      cmp.Or(limits.Disk, policyload.DefaultDisk),
		Spec: &specs.Spec{
			Version:  specs.Version,
			Hostname: hostname,
			Root:     &specs.Root{Path: target.image.RootFS, Readonly: true},
			Process: &specs.Process{
				Args:            job.request.Command,
				Env:             buildEnvironment(input, user, networkEnv),
				Cwd:             filepath.Join(tree.Root, job.subdir),
				User:            specs.User{UID: user.uid, GID: user.gid},
				NoNewPrivileges: true,
				Capabilities:    &specs.LinuxCapabilities{},
			},
			Mounts: slices.Concat(listScratchMounts(), target.image.Mounts),
			Linux:  &specs.Linux{Resources: buildResources(limits), Namespaces: listNamespaces()},
		},
	}
	if input.snapshot != nil {
		plan.Work.LowerDirs = input.snapshot.LowerDirs
		plan.Work.ReadOnly = input.snapshot.ReadOnly
	}
	addSetupLayer(plan, job.request.Setup, spec.setupLayer)
	if target.usesHostImage() && !job.dryRun {
		if err := target.hostImage.MaskMounts(ctx, plan.Spec.Mounts); err != nil {
			return nil, fmt.Errorf("mask credentials in the host image: %w", err)
		}
	}
	if err := addRequestedMounts(plan, input); err != nil {
		return nil, err
	}
	// In another image, the agent's program may need a download, which a dry run must not start.
	if job.agent != nil && spec.role == store.RoleTask && (target.usesHostImage() || !job.dryRun) {
		if err := addAgentToPlan(ctx, plan, input); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(
		plan.Spec.Mounts,
		func(a, b specs.Mount) int { return cmp.Compare(a.Destination, b.Destination) },
	)
	return plan, nil
}

// buildEnvironment returns the workload's variables. Of the host's, it has only those that describe the terminal,
// and those that the user passed.
func buildEnvironment(input planInput, user sandboxUser, networkEnv []string) []string {
	rules := input.spec.network.policy
	env := environ.List{"PATH=" + defaultSearchPath}.
		With(environ.FromHost("TERM", "COLORTERM", "NO_COLOR", "TZ", "CI")...).
		With(input.target.image.Env...).
		With("HOME="+user.home, "USER="+userName, "LOGNAME="+userName, "CORDON_SANDBOX=1").
		With(networkEnv...)
	passed := rules.PassEnv
	if input.spec.role != store.RoleSetup {
		passed = slices.Concat(passed, input.job.request.Env)
	}
	secrets := slices.Concat(input.job.policy.Secrets, rules.Secrets)
	for _, variable := range passed {
		name, _, hasValue := strings.Cut(variable, "=")
		switch {
		case slices.ContainsFunc(secrets, func(declared policy.Secret) bool { return declared.Name == name }):
			// A declared secret stays a placeholder.
		case hasValue:
			env = env.With(variable)
		default:
			env = env.With(environ.FromHost(name)...)
		}
	}
	return env
}

// addSetupLayer puts setupLayer, which is nil for the setup's own sandbox, under the overlays of plan.
func addSetupLayer(plan *engine.Plan, settings *api.Setup, setupLayer *setup.Layer) {
	// Writes to the host's caches are dropped, so what setup downloads must go to the home directory itself.
	if settings != nil && len(settings.Allow)+len(settings.Secrets) > 0 {
		plan.Spec.Mounts = slices.DeleteFunc(plan.Spec.Mounts, func(mount specs.Mount) bool {
			return mount.Type == engine.MountCache && fsutil.IsWithin(mount.Destination, plan.Home.Path)
		})
	}
	if setupLayer != nil {
		plan.Work.LowerDirs = append(slices.Clip(plan.Work.LowerDirs), setupLayer.Work)
		plan.Home.LowerDirs = append(plan.Home.LowerDirs, setupLayer.Home)
	}
}

// addRequestedMounts adds api.Request.Mounts to plan. They were granted to the task, so setup does not get them.
func addRequestedMounts(plan *engine.Plan, input planInput) error {
	paths := input.job.request.Mounts
	if len(paths) > 0 && !input.target.capabilities.SupportsHostPaths {
		return api.NewMissingDependencyError(
			"the "+input.target.engine.Name()+" engine cannot see this machine's files here, so --mount cannot work",
			"Put the files in the image, or bring them in with files.include.")
	}
	if input.spec.role == store.RoleSetup {
		return nil
	}
	for _, destination := range paths {
		mount, err := newBindMount(destination)
		if err != nil {
			return err
		}
		plan.Spec.Mounts = append(plan.Spec.Mounts, mount)
	}
	return nil
}

// addAgentToPlan adds the agent's program, and the programs of the caller's MCP servers. Those then run inside,
// with no more rights than the agent.
func addAgentToPlan(ctx context.Context, plan *engine.Plan, input planInput) error {
	job, capabilities := input.job, input.target.capabilities
	for _, server := range job.agent.MCPServerPaths() {
		isMounted := slices.ContainsFunc(plan.Spec.Mounts, func(mount specs.Mount) bool {
			return mount.Type == engine.MountBind && fsutil.IsWithin(server, mount.Destination)
		})
		if isMounted {
			continue
		}
		if !capabilities.SupportsHostPaths {
			input.config.Notify("the MCP server " + server + " starts only if the image has it")
			continue
		}
		mount, err := newBindMount(server)
		if err != nil {
			return err
		}
		if err := job.policy.Ceiling.CheckMount(mount.Source); err != nil {
			return err
		}
		plan.Spec.Mounts = append(plan.Spec.Mounts, mount)
	}
	return job.agent.ConfigurePlan(ctx, plan, program.Target{
		Capabilities: capabilities,
		CacheDir:     filepath.Join(input.config.Tree.GetCacheDir(), "agents"),
		Notify:       input.config.Notify,
	})
}

// newBindMount returns a read-only mount of the host's hostPath at the same path.
func newBindMount(hostPath string) (specs.Mount, error) {
	source, err := filepath.EvalSymlinks(hostPath)
	if err != nil {
		return specs.Mount{}, fmt.Errorf("resolve the mount %s: %w", hostPath, err)
	}
	return specs.Mount{Type: engine.MountBind, Source: source, Destination: hostPath, Options: []string{"ro"}}, nil
}

func listScratchMounts() []specs.Mount {
	return []specs.Mount{
		{Type: engine.MountScratch, Destination: "/tmp"},
		{Type: engine.MountScratch, Destination: "/var/tmp"},
		{Type: engine.MountTmpfs, Destination: "/run"},
		{Type: engine.MountTmpfs, Destination: "/dev/shm"},
	}
}

func listNamespaces() []specs.LinuxNamespace {
	return []specs.LinuxNamespace{
		{Type: specs.UserNamespace}, {Type: specs.MountNamespace}, {Type: specs.PIDNamespace},
		{Type: specs.NetworkNamespace}, {Type: specs.IPCNamespace}, {Type: specs.UTSNamespace},
		{Type: specs.CgroupNamespace},
	}
}

// buildResources converts limits, with the defaults for those that are unset, to the OCI form.
func buildResources(limits policy.Limits) *specs.LinuxResources {
	defaults := policyload.GetDefaultLimits()
	resources := &specs.LinuxResources{Pids: &specs.LinuxPids{Limit: new(cmp.Or(limits.Pids, defaults.Pids))}}
	if memory := cmp.Or(limits.Memory, defaults.Memory); memory > 0 {
		// Swap counts memory and swap together, so this allows none.
		resources.Memory = &specs.LinuxMemory{Limit: &memory, Swap: &memory}
	}
	if limits.CPUs > 0 {
		const period = 100_000 // microseconds
		resources.CPU = &specs.LinuxCPU{Period: new(uint64(period)), Quota: new(int64(limits.CPUs * period))}
	}
	return resources
}
