package docker

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/docker/api/types/mount"
	"github.com/moby/sys/mountinfo"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/engine/engineutil"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/internal/wire"
	"github.com/cordon/cordon/sandbox/api"
)

// mountLayout has the mounts of a plan, grouped by the Docker mechanism that implements them.
type mountLayout struct {
	plan       *engine.Plan
	bindMounts []mount.Mount
	// tmpfsOptions are keyed by the path in the container.
	tmpfsOptions map[string]string
	overlays     []overlay
}

func newVolumeMount(name, target string) mount.Mount {
	return mount.Mount{
		Type: mount.TypeVolume, Source: name, Target: target, VolumeOptions: &mount.VolumeOptions{NoCopy: true},
	}
}

// newBindMount returns a read-only mount. It is not recursive, since mounts below source would stay writable.
func newBindMount(source, target string) mount.Mount {
	return mount.Mount{
		Type: mount.TypeBind, Source: source, Target: target, ReadOnly: true,
		BindOptions: &mount.BindOptions{NonRecursive: true},
	}
}

// buildMountLayout groups the mounts of plan, and writes the files that have to be bind-mounted to its directory.
func buildMountLayout(plan *engine.Plan) (*mountLayout, error) {
	layout := &mountLayout{
		plan: plan, tmpfsOptions: map[string]string{},
		overlays: []overlay{
			{name: wire.WorkLayer, target: plan.Work.Path, lowerDirs: plan.Work.LowerDirs, isWritable: true},
			{name: wire.HomeLayer, target: plan.Home.Path, lowerDirs: plan.Home.LowerDirs, isWritable: true},
		},
	}
	hostMounts, _ := mountinfo.GetMounts(nil) // a host without a mount table cannot share paths with the daemon
	for _, spec := range plan.Spec.Mounts {
		switch {
		case spec.Source != "":
			if err := layout.addHostMount(spec, hostMounts); err != nil {
				return nil, err
			}
		case spec.Destination == "/dev/shm": // Docker creates it
		// A scratch directory is on the container's root file system, unless it is below a read-only mount.
		case spec.Type == engine.MountTmpfs || engineutil.FindEnclosingMount(plan, spec.Destination).Source != "":
			layout.tmpfsOptions[spec.Destination] = fmt.Sprintf("rw,exec,mode=1777,size=%d", plan.DiskLimit)
		}
	}
	if err := layout.addReplacementFiles(); err != nil {
		return nil, err
	}
	return layout, nil
}

// listVolumes returns the names of the sandbox's volumes, each upper volume before the overlay that uses it.
func (m *mountLayout) listVolumes() (names []string) {
	for _, o := range m.overlays {
		names = append(names, getUpperVolumeName(m.plan.Sandbox, o.name))
		if o.hasLowerDirs() {
			names = append(names, getMergedVolumeName(m.plan.Sandbox, o.name))
		}
	}
	return names
}

// addReplacementFiles bind-mounts the plan's files that replace one in a read-only mount, which the guest cannot write.
func (m *mountLayout) addReplacementFiles() error {
	for i, file := range m.plan.Files {
		enclosing := engineutil.FindEnclosingMount(m.plan, file.Path)
		if enclosing.Type != engine.MountBind || file.Target != "" {
			continue
		}
		if _, err := os.Stat(enclosing.Source + strings.TrimPrefix(file.Path, enclosing.Destination)); err != nil {
			continue
		}
		source := filepath.Join(m.plan.Sandbox.Dir, strconv.Itoa(i))
		err := errors.Join(
			os.MkdirAll(m.plan.Sandbox.Dir, 0o700), os.WriteFile(source, file.Data, 0o644), os.Chmod(source, 0o644))
		if err != nil {
			return fmt.Errorf("write the replacement of %s: %w", file.Path, err)
		}
		m.bindMounts = append(m.bindMounts, newBindMount(source, file.Path))
	}
	return nil
}

func (m *mountLayout) isMasked(hostPath string) bool {
	return slices.ContainsFunc(m.plan.MaskedPaths, func(masked string) bool { return fsutil.IsWithin(hostPath, masked) })
}

// addHostMount adds spec and those of hostMounts that are below its source, and covers the masked paths in it.
func (m *mountLayout) addHostMount(spec specs.Mount, hostMounts []*mountinfo.Info) error {
	if m.isMasked(spec.Source) {
		return api.NewInvalidArgumentError(
			textutil.QuoteShell(spec.Source)+" cannot be shown in the sandbox: it is kept from every sandbox",
			"Copy what the task needs to another directory.")
	}
	getTarget := func(hostPath string) string {
		return path.Join(spec.Destination, strings.TrimPrefix(hostPath, spec.Source))
	}
	m.addHostPath(spec, spec.Source, spec.Destination)
	for _, hostMount := range hostMounts {
		mountpoint := hostMount.Mountpoint
		if mountpoint != spec.Source && fsutil.IsWithin(mountpoint, spec.Source) && !m.isMasked(mountpoint) {
			m.addHostPath(spec, mountpoint, getTarget(mountpoint))
		}
	}
	for _, masked := range m.plan.MaskedPaths {
		info, err := os.Stat(masked)
		switch {
		case err != nil || !fsutil.IsWithin(masked, spec.Source):
		case info.IsDir():
			m.tmpfsOptions[getTarget(masked)] = "ro,mode=000"
		default:
			m.bindMounts = append(m.bindMounts, newBindMount(os.DevNull, getTarget(masked)))
		}
	}
	return nil
}

// addHostPath mounts source, which is spec.Source or below it, at target. A directory becomes an overlay, because a
// Unix socket cannot be connected to through one.
func (m *mountLayout) addHostPath(spec specs.Mount, source, target string) {
	info, err := os.Stat(source)
	maskPath, isHidden := engine.FindMaskEntry(engine.GetMaskDirectory(spec), strings.TrimPrefix(source, spec.Source))
	switch {
	case err != nil || isHidden || m.hasTarget(target):
	case info.Mode().IsRegular():
		m.bindMounts = append(m.bindMounts, newBindMount(cmp.Or(maskPath, source), target))
	case info.IsDir():
		m.overlays = append(m.overlays, overlay{
			name: strconv.Itoa(len(m.overlays)), target: target, hostDir: source, maskDir: maskPath,
			isWritable: spec.Type == engine.MountCache,
		})
	}
}

func (m *mountLayout) hasTarget(target string) bool {
	return slices.ContainsFunc(m.bindMounts, func(bind mount.Mount) bool { return bind.Target == target }) ||
		slices.ContainsFunc(m.overlays, func(o overlay) bool { return o.target == target })
}
