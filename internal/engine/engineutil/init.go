// Package engineutil has the helpers shared by the engines whose containers a runtime creates.
package engineutil

import (
	"context"
	"io"
	"os"
	"path"
	"slices"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/wire"
	"github.com/cordon/cordon/sandbox/api"
)

// GuestPath is the path of the guest executable in such a container.
const GuestPath = wire.ProgramDir + "/" + engine.GuestName

// InitCapabilities returns the capabilities that the guest needs to initialize a container.
// It drops them before any workload starts.
func InitCapabilities() []string {
	return []string{"CHOWN", "DAC_OVERRIDE", "FOWNER", "NET_ADMIN", "NET_BIND_SERVICE", "SETGID", "SETPCAP", "SETUID"}
}

// NewInitConfig returns the part of plan that the guest must apply, because the runtime cannot.
func NewInitConfig(plan *engine.Plan) wire.InitConfig {
	user := plan.Spec.Process.User
	config := wire.InitConfig{
		UID: user.UID, GID: user.GID, DiskLimit: plan.DiskLimit, ExactDiskLimit: plan.RequiredLimits.Disk > 0,
		Files:     []wire.File{{Path: engine.GuestPath, Target: GuestPath}},
		OwnedDirs: []string{plan.Home.Path, plan.Work.Path},
	}
	// The runtime and the guest create a target's parent directories as root.
	// Those in the home directory must belong to the workload's user.
	ownParents := func(target string) {
		for dir := path.Dir(target); fsutil.IsWithin(dir, plan.Home.Path); dir = path.Dir(dir) {
			if slices.Contains(config.OwnedDirs, dir) {
				break
			}
			if !fsutil.IsWithin(FindEnclosingMount(plan, dir).Destination, plan.Home.Path) {
				config.OwnedDirs = append(config.OwnedDirs, dir)
			}
		}
	}
	ownParents(plan.Work.Path)
	for _, file := range plan.Files {
		if FindEnclosingMount(plan, file.Path).Type != engine.MountBind {
			generated := wire.File{Path: file.Path, Target: file.Target, Data: string(file.Data)}
			config.Files = append(config.Files, generated)
			ownParents(file.Path)
		}
	}
	for _, mount := range plan.Spec.Mounts {
		ownParents(mount.Destination)
		switch mount.Type {
		case engine.MountScratch, engine.MountTmpfs:
			config.ScratchDirs = append(config.ScratchDirs, mount.Destination)
		case engine.MountCache:
			if os.Getuid() != int(user.UID) {
				config.ChownDirs = append(config.ChownDirs, mount.Destination)
			} else {
				// The root of an overlay has the owner of its upper directory, which the daemon created.
				config.OwnedDirs = append(config.OwnedDirs, mount.Destination)
			}
		}
	}
	for _, name := range plan.Work.ReadOnly {
		config.ReadOnlyPaths = append(config.ReadOnlyPaths, path.Join(plan.Work.Path, name))
	}
	return config
}

// FindEnclosingMount returns the innermost mount of a host directory at or above sandboxPath, or the zero Mount.
func FindEnclosingMount(plan *engine.Plan, sandboxPath string) (enclosing specs.Mount) {
	for _, mount := range plan.Spec.Mounts { // sorted, so the innermost comes last
		// A scratch mount inside a host mount replaces it for the paths under it, which are writable again.
		shadowsHostMount := enclosing.Source != "" && sandboxPath != mount.Destination
		if fsutil.IsWithin(sandboxPath, mount.Destination) && (mount.Source != "" || shadowsHostMount) {
			enclosing = mount
		}
	}
	return enclosing
}

// Shutdown makes guest kill the workload, and reports which limit of plan was exceeded, if any.
func Shutdown(ctx context.Context, guest *wire.Client, plan *engine.Plan) (engine.ExitStatus, *engine.Diff, error) {
	report, err := guest.Shutdown(ctx)
	if err != nil {
		return engine.ExitStatus{}, nil, err
	}
	var exitStatus engine.ExitStatus
	switch {
	case report.DiskLimitExceeded:
		exitStatus.Err = plan.NewDiskLimitError()
	case report.OutOfMemory:
		exitStatus.Err = plan.NewOutOfMemoryError()
	case report.TooManyProcesses:
		exitStatus.Err = plan.NewProcessLimitError()
	}
	return exitStatus, engine.NewGuestDiff(guest, guest), nil
}

// OpenLayers returns the layers of an exited sandbox, read through a new stream to its guest.
func OpenLayers(ctx context.Context, stream io.ReadWriteCloser) (*engine.Diff, error) {
	guest := wire.Connect(stream, wire.Host{})
	report, err := guest.Shutdown(ctx)
	if err == nil && !report.HasLayer {
		err = engine.ErrSandboxNotFound
	}
	if err != nil {
		_ = guest.Close()
		return nil, err
	}
	return engine.NewGuestDiff(guest, guest), nil
}

// NewUnenforceableLimitError returns the error for a limit that the user set and the engine cannot enforce.
func NewUnenforceableLimitError(limit, reason string) error {
	return api.NewError(api.ReasonSandboxFailed, "the "+limit+" limit cannot be enforced: "+reason,
		"Remove the limit, or use another engine.")
}
