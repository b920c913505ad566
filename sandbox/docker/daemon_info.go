package docker

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/system"

	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/sandbox/api"
)

// daemonInfo has the properties of a daemon that are slow to query and constant until it restarts.
type daemonInfo struct {
	// InstanceID is the result of getInstanceID at the time of the query.
	InstanceID string `json:"Life"`
	Platform   string `json:"Platform"`
	// SharesHostFS is set if the daemon has this machine's file system and user IDs.
	SharesHostFS     bool     `json:"SeesHost"`
	UnenforcedLimits []string `json:"Unenforced"`
}

// getInstanceID returns a value that changes when a local daemon restarts, and daily for a remote one.
func (e endpoint) getInstanceID() string {
	if info, err := os.Stat(strings.TrimPrefix(e.Host, "unix://")); err == nil {
		return fsutil.FormatFingerprint(info)
	}
	return time.Now().Format(time.DateOnly)
}

// getDaemonInfo queries the daemon unless the result for its current instance is cached.
func (c *daemonCache) getDaemonInfo(ctx context.Context) (daemonInfo, error) {
	path := filepath.Join(c.dir, computeShortHash(c.daemon.endpoint.Host)+".facts")
	instanceID := c.daemon.endpoint.getInstanceID()
	var cached daemonInfo
	data, _ := os.ReadFile(path)
	if err := json.Unmarshal(data, &cached); err == nil && cached.InstanceID == instanceID {
		return cached, nil
	}
	info, err := c.queryDaemonInfo(ctx)
	if err != nil {
		return daemonInfo{}, err
	}
	info.InstanceID = instanceID
	data, err = json.Marshal(info)
	if err != nil {
		return daemonInfo{}, fmt.Errorf("encode daemon information: %w", err)
	}
	return info, fsutil.WriteFileAtomic(path, data)
}

func (c *daemonCache) queryDaemonInfo(ctx context.Context) (daemonInfo, error) {
	systemInfo, err := c.daemon.getSystemInfo(ctx)
	if err != nil {
		return daemonInfo{}, err
	}
	info, err := convertSystemInfo(systemInfo)
	if err != nil {
		return daemonInfo{}, err
	}
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return daemonInfo{}, fmt.Errorf("create the Docker cache: %w", err)
	}
	if !appearsLocal(c.daemon.endpoint, systemInfo) {
		return info, nil
	}
	info.SharesHostFS, err = c.probeHostFS(ctx, info.Platform)
	return info, err
}

func (d *daemon) getSystemInfo(ctx context.Context) (system.Info, error) {
	info, err := d.client.Info(ctx)
	return info, d.wrapError("report its configuration", err)
}

func convertSystemInfo(systemInfo system.Info) (daemonInfo, error) {
	if systemInfo.OSType != "linux" {
		return daemonInfo{}, api.NewMissingDependencyError(
			"the Docker daemon runs "+systemInfo.OSType+" containers", "Switch it to Linux containers.")
	}
	architecture := strings.NewReplacer("x86_64", "amd64", "aarch64", "arm64").Replace(systemInfo.Architecture)
	info := daemonInfo{Platform: "linux/" + architecture}
	for name, isEnforced := range map[string]bool{
		memoryLimit: systemInfo.MemoryLimit, cpuLimit: systemInfo.CPUCfsQuota, processLimit: systemInfo.PidsLimit,
	} {
		if !isEnforced {
			info.UnenforcedLimits = append(info.UnenforcedLimits, name)
		}
	}
	slices.Sort(info.UnenforcedLimits)
	return info, nil
}

// appearsLocal reports whether the daemon at address runs on this kernel without remapping user IDs.
func appearsLocal(address endpoint, systemInfo system.Info) bool {
	remapsUsers := slices.Contains(systemInfo.SecurityOptions, "name=rootless") ||
		slices.Contains(systemInfo.SecurityOptions, "name=userns")
	release, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	return runtime.GOOS == "linux" && strings.HasPrefix(address.Host, "unix://") && !remapsUsers &&
		systemInfo.KernelVersion == strings.TrimSpace(string(release)) &&
		!strings.Contains(systemInfo.OperatingSystem, "Docker Desktop")
}

// probeHostFS reports whether the daemon can stat a new file on this machine. A daemon whose socket is mounted into
// the container that runs Cordon appears local, but has another file system.
func (c *daemonCache) probeHostFS(ctx context.Context, platform string) (bool, error) {
	image, err := c.ensureGuestImage(ctx, platform)
	if err != nil {
		return false, err
	}
	marker, err := os.CreateTemp(c.dir, "mark-")
	if err != nil {
		return false, fmt.Errorf("create a marker file: %w", err)
	}
	defer os.Remove(marker.Name())
	defer marker.Close()
	config := &container.Config{Image: image, Cmd: []string{"none"}, NetworkDisabled: true}
	hostConfig := &container.HostConfig{
		NetworkMode: "none", Mounts: []mount.Mount{{Type: mount.TypeBind, Source: c.dir, Target: "/host"}},
	}
	created, err := c.daemon.client.ContainerCreate(ctx, config, hostConfig, nil, nil, "")
	if err != nil {
		return false, context.Cause(ctx) // unless ctx is canceled, the bind source does not exist for the daemon
	}
	_, statErr := c.daemon.client.ContainerStatPath(ctx, created.ID, "/host/"+filepath.Base(marker.Name()))
	removeErr := c.daemon.removeContainer(context.WithoutCancel(ctx), created.ID)
	return statErr == nil, cmp.Or(removeErr, context.Cause(ctx))
}
