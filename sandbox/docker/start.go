package docker

import (
	"context"
	"fmt"
	"slices"

	"github.com/docker/docker/api/types/mount"
	"golang.org/x/sync/errgroup"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/engine/engineutil"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/wire"
	"github.com/cordon/cordon/sandbox/api"
)

// launcher creates the volumes and the container of one sandbox.
type launcher struct {
	daemon *daemon
	cache  *daemonCache
	info   daemonInfo
	plan   *engine.Plan
}

// Start implements engine.Engine.
func (e *dockerEngine) Start(ctx context.Context, plan *engine.Plan) (engine.Container, error) {
	cache, info, err := e.openCache(ctx, plan.Config)
	if err != nil {
		return nil, err
	}
	l := &launcher{daemon: cache.daemon, cache: cache, info: info, plan: plan}
	unenforced, err := l.findUnenforcedLimits(ctx)
	if err != nil {
		return nil, err
	}
	notes, err := unenforced.checkRequired(plan.RequiredLimits)
	if err != nil {
		return nil, err
	}
	layout, err := buildMountLayout(plan)
	if err != nil {
		return nil, err
	}
	state := sandboxState{Endpoint: l.daemon.endpoint, CacheDir: plan.Config.CacheDir, Volumes: layout.listVolumes()}
	if err := engine.SaveState(plan.Sandbox, state); err != nil {
		return nil, err
	}
	// Until the container exists, the daemon would allow GC to remove its image and volumes.
	lock, err := fsutil.LockContext(ctx, cache.dir, fsutil.Shared)
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", cache.dir, err)
	}
	defer lock.Close()
	image, volumeMounts, err := l.createImageAndVolumes(ctx, layout.overlays)
	if err != nil {
		return nil, l.daemon.wrapError("prepare the sandbox", err)
	}
	config, hostConfig := newGuestConfig(plan.Sandbox, image)
	config.Hostname = plan.Spec.Hostname
	hostConfig.Runtime = plan.Config.Runtime
	hostConfig.Mounts = slices.Concat(layout.bindMounts, volumeMounts)
	hostConfig.Tmpfs = layout.tmpfsOptions
	hostConfig.ShmSize = plan.DiskLimit
	hostConfig.Resources = convertResources(plan.Spec.Linux.Resources, unenforced.names)
	hostConfig.Sysctls = map[string]string{"net.ipv4.ip_unprivileged_port_start": "0"}
	stream, err := l.daemon.runContainer(ctx, plan.Sandbox.ID, config, hostConfig)
	if err != nil {
		return nil, err
	}
	return &sandboxContainer{daemon: l.daemon, plan: plan, stream: stream, notes: notes}, nil
}

// createImageAndVolumes returns the daemon's name for the plan's image, and the mounts of the guest and of overlays.
func (l *launcher) createImageAndVolumes(
	ctx context.Context, overlays []overlay,
) (image string, mounts []mount.Mount, err error) {
	var group errgroup.Group // without cancellation, so that Remove finds every volume that is created
	overlayMounts := make([][]mount.Mount, len(overlays))
	for i, o := range overlays {
		group.Go(func() (err error) {
			overlayMounts[i], err = l.createOverlay(ctx, o)
			return err
		})
	}
	group.Go(func() (err error) {
		image, err = l.cache.ensurePlanImage(ctx, l.plan.Image, l.info.Platform)
		if err != nil {
			return err
		}
		mounts, err = l.createGuestMounts(ctx)
		return err
	})
	if err := group.Wait(); err != nil {
		return "", nil, err
	}
	return image, append(mounts, slices.Concat(overlayMounts...)...), nil
}

// createGuestMounts returns the mount that adds the guest binary to an image. The host image contains it already.
func (l *launcher) createGuestMounts(ctx context.Context) ([]mount.Mount, error) {
	if l.plan.Image.Ref == api.HostImage {
		return nil, nil
	}
	binary, err := engineutil.FindGuestBinary(l.info.Platform)
	if err != nil {
		return nil, err
	}
	binaryVolume, err := l.copyGuestBinary(ctx, binary)
	if err != nil {
		return nil, err
	}
	guestMount := newVolumeMount(binaryVolume.Name, wire.ProgramDir)
	guestMount.ReadOnly = true
	return []mount.Mount{guestMount}, nil
}
