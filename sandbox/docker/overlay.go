package docker

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/volume"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/wire"
)

// overlay is an overlay mount made of two volumes: the upper directory, and the merged view that the daemon mounts.
type overlay struct {
	// name is unique within a sandbox.
	name   string
	target string
	// Either lowerDirs or hostDir has the initial content. With neither, the upper volume is mounted directly.
	lowerDirs []engine.LowerDir
	hostDir   string
	// maskDir, if set, is stacked over hostDir.
	maskDir    string
	isWritable bool
}

func (o overlay) hasLowerDirs() bool { return len(o.lowerDirs) > 0 || o.hostDir != "" }

func getUpperVolumeName(ref engine.SandboxRef, name string) string { return ref.ID + "-" + name }

func getMergedVolumeName(ref engine.SandboxRef, name string) string {
	return getUpperVolumeName(ref, name) + "-view"
}

// createOverlay creates the volumes of o, and returns the mounts that use them.
func (l *launcher) createOverlay(ctx context.Context, o overlay) ([]mount.Mount, error) {
	ref := l.plan.Sandbox
	upper, err := l.daemon.client.VolumeCreate(ctx,
		volume.CreateOptions{Name: getUpperVolumeName(ref, o.name), Labels: newLabels(ref)})
	if err != nil {
		return nil, err
	}
	var mounts []mount.Mount
	if o.isWritable {
		mounts = append(mounts, newVolumeMount(upper.Name, wire.LayersDir+"/"+o.name))
	}
	if !o.hasLowerDirs() {
		return append(mounts, newVolumeMount(upper.Name, o.target)), nil
	}
	lowerPaths, lowerMounts, err := l.prepareLowerDirs(ctx, o)
	if err != nil {
		return nil, err
	}
	merged := newVolumeMount(getMergedVolumeName(ref, o.name), o.target)
	merged.ReadOnly = !o.isWritable
	// The kernel makes root the owner of the work directory. The merged volume's data directory is used for it, so
	// that the daemon removes it.
	workDir := strings.Replace(upper.Mountpoint, upper.Name, merged.Source, 1)
	_, err = l.daemon.client.VolumeCreate(ctx, volume.CreateOptions{
		Name: merged.Source, Labels: newLabels(ref),
		DriverOpts: map[string]string{
			"type": "overlay", "device": "overlay", "o": formatOverlayOptions(lowerPaths, upper.Mountpoint, workDir),
		},
	})
	return append(append(mounts, lowerMounts...), merged), err
}

// prepareLowerDirs returns the paths of the lower directories of o on the daemon's machine, topmost first. mounts
// mark the volumes among them as in use, which prevents their removal.
func (l *launcher) prepareLowerDirs(ctx context.Context, o overlay) (paths []string, mounts []mount.Mount, err error) {
	for _, dir := range []string{o.maskDir, o.hostDir} {
		if dir != "" {
			paths = append(paths, dir)
		}
	}
	// The workload must own the files. It never runs as root, so for root even a local daemon needs a copy.
	canMountDirectly := l.info.SharesHostFS && os.Getuid() == int(l.plan.Spec.Process.User.UID)
	for _, lower := range o.lowerDirs {
		if canMountDirectly {
			paths = append(paths, lower.Dir)
			continue
		}
		copied, err := l.copyLowerDir(ctx, lower)
		if err != nil {
			return nil, nil, err
		}
		paths = append(paths, copied.Mountpoint)
		mounts = append(mounts, newVolumeMount(copied.Name, wire.PrivateDir+"/"+copied.Name))
	}
	return paths, mounts, nil
}

// formatOverlayOptions returns the mount options of an overlay. Without volatile, unmounting would sync the disk.
func formatOverlayOptions(lowerDirs []string, upperDir, workDir string) string {
	escape := strings.NewReplacer(`\`, `\\`, ",", `\,`, ":", `\:`).Replace
	escaped := make([]string, len(lowerDirs))
	for i, dir := range lowerDirs {
		escaped[i] = escape(dir)
	}
	return fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s,userxattr,volatile",
		strings.Join(escaped, ":"), escape(upperDir), escape(workDir))
}
