// Package docker is the engine that runs sandboxes in a Docker daemon, or through Podman's socket. The daemon may be
// in a virtual machine or on another machine.
package docker

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/mount"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/engine/engineutil"
	"github.com/cordon/cordon/internal/wire"
	"github.com/cordon/cordon/sandbox/api"
)

// dockerEngine implements engine.Engine, engine.ImageStore and engine.GarbageCollector.
type dockerEngine struct {
	mutex sync.Mutex
	// daemons are the open connections.
	daemons map[endpoint]*daemon
}

// New returns the Docker engine. It selects the same daemon as the docker command.
func New() api.Engine { return &dockerEngine{daemons: map[endpoint]*daemon{}} }

// Name implements engine.Engine.
func (*dockerEngine) Name() string { return "docker" }

// connectDefault connects to the daemon that the user's Docker configuration selects.
func (e *dockerEngine) connectDefault(ctx context.Context) (*daemon, error) {
	address, err := findEndpoint()
	if err != nil {
		return nil, err
	}
	return e.connect(ctx, address)
}

// connect returns the connection to address, and opens it on first use.
func (e *dockerEngine) connect(ctx context.Context, address endpoint) (*daemon, error) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if d, isOpen := e.daemons[address]; isOpen {
		return d, nil
	}
	d, err := dialDaemon(ctx, address)
	if err != nil {
		return nil, err
	}
	e.daemons[address] = d
	return d, nil
}

// openCache returns the cache and the properties of the default daemon.
func (e *dockerEngine) openCache(ctx context.Context, config api.EngineConfig) (*daemonCache, daemonInfo, error) {
	d, err := e.connectDefault(ctx)
	if err != nil {
		return nil, daemonInfo{}, err
	}
	cache := newDaemonCache(d, config.CacheDir)
	info, err := cache.getDaemonInfo(ctx)
	return cache, info, err
}

// sandboxState lets a later process find a sandbox, even if its Docker configuration selects another daemon.
type sandboxState struct {
	Endpoint endpoint `json:"Endpoint"`
	CacheDir string   `json:"CacheDir"`
	// Volumes are removed with the sandbox. They do not include cached volumes.
	Volumes []string `json:"Volumes"`
}

// connectToSandbox returns the stored state of the sandbox ref and a connection to its daemon.
func (e *dockerEngine) connectToSandbox(ctx context.Context, ref engine.SandboxRef) (*daemon, sandboxState, error) {
	state, err := engine.LoadState[sandboxState](ref)
	if err != nil {
		return nil, state, err
	}
	d, err := e.connect(ctx, state.Endpoint)
	return d, state, err
}

// GetCapabilities implements engine.Engine.
func (e *dockerEngine) GetCapabilities(ctx context.Context, config api.EngineConfig) (engine.Capabilities, error) {
	_, info, err := e.openCache(ctx, config)
	if err != nil {
		return engine.Capabilities{}, err
	}
	return engine.Capabilities{SupportsHostPaths: info.SharesHostFS, Form: engine.FormDaemon, Platform: info.Platform}, nil
}

// OpenDiff implements engine.Engine. It reads the upper volumes through a helper container.
func (e *dockerEngine) OpenDiff(ctx context.Context, ref engine.SandboxRef) (*engine.Diff, error) {
	d, state, err := e.connectToSandbox(ctx, ref)
	if err != nil {
		return nil, err
	}
	if err := d.removeContainers(ctx, ref); err != nil {
		return nil, err
	}
	var mounts []mount.Mount
	for _, layerName := range []string{wire.WorkLayer, wire.HomeLayer} {
		volumeName := getUpperVolumeName(ref, layerName)
		_, err := d.client.VolumeInspect(ctx, volumeName)
		if cerrdefs.IsNotFound(err) {
			return nil, engine.ErrSandboxNotFound
		}
		if err != nil {
			return nil, d.wrapError("inspect the volume "+volumeName, err)
		}
		mounts = append(mounts, newVolumeMount(volumeName, wire.LayersDir+"/"+layerName))
	}
	stream, err := newDaemonCache(d, state.CacheDir).startHelper(ctx, ref, mounts...)
	if err != nil {
		return nil, err
	}
	return engineutil.OpenLayers(ctx, stream)
}

// Remove implements engine.Engine.
func (e *dockerEngine) Remove(ctx context.Context, ref engine.SandboxRef) error {
	d, state, err := e.connectToSandbox(ctx, ref)
	if errors.Is(err, engine.ErrSandboxNotFound) {
		return os.RemoveAll(ref.Dir)
	}
	if err != nil {
		return err
	}
	if err := d.removeContainers(ctx, ref); err != nil {
		return err
	}
	// A merged volume must be removed before its upper volume.
	for _, name := range slices.Backward(state.Volumes) {
		if err := d.removeVolume(ctx, name); err != nil {
			return d.wrapError("remove a volume", err)
		}
	}
	return os.RemoveAll(ref.Dir)
}
