package guest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/layer"
	"github.com/cordon/cordon/internal/wire"
)

func baselinePath(layerName string) string { return wire.ProgramDir + "/" + layerName + ".baseline" }

// finishInit runs as root after the layers are populated. It makes LayersDir the
// working directory, which the guest could not enter after dropping privileges.
func (g *guest) finishInit() error {
	config := g.initConfig
	for _, path := range config.ReadOnlyPaths {
		if err := makeReadOnly(path); err != nil {
			return fmt.Errorf("make %s read-only: %w", path, err)
		}
	}
	if err := os.Chdir(wire.LayersDir); err != nil {
		return fmt.Errorf("enter layers directory: %w", err)
	}
	if config.NoOverlay {
		// The work layer's baseline is written last, because its presence marks the layers as readable.
		for _, name := range []string{wire.HomeLayer, wire.WorkLayer} {
			if err := writeBaseline(name); err != nil {
				return fmt.Errorf("write baseline of the %s layer: %w", name, err)
			}
		}
	}
	g.startQuotaWatcher()
	return nil
}

// startQuotaWatcher kills the workload if it exceeds the disk limit.
func (g *guest) startQuotaWatcher() {
	config := g.initConfig
	dirs := append([]string{"."}, config.ScratchDirs...)
	if config.ExactDiskLimit {
		dirs = append(dirs, findWritableImageDirs(config)...)
	}
	g.quota = layer.NewQuota(config.DiskLimit, config.ExactDiskLimit, dirs)
	g.quota.RecordBaseline()
	go func() {
		exceeded := g.quota.Watch(nil)
		if exceeded && g.configured.Load() {
			g.quotaExceeded.Store(true)
			signalAll(syscall.SIGKILL)
		}
	}()
}

func writeBaseline(layerName string) error {
	dir, err := layer.OpenUpper(layerName)
	if err != nil {
		return err
	}
	defer dir.Close()
	file, err := os.Create(baselinePath(layerName) + ".new")
	if err != nil {
		return err
	}
	if err := errors.Join(layer.WriteBaseline(context.Background(), dir, file), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), baselinePath(layerName))
}

// findWritableImageDirs returns the topmost directories of the root filesystem that the workload's user can write.
func findWritableImageDirs(config *wire.InitConfig) (dirs []string) {
	var rootStat syscall.Stat_t
	_ = syscall.Stat("/", &rootStat)
	_ = filepath.WalkDir("/", func(path string, entry fs.DirEntry, _ error) error {
		if !entry.IsDir() {
			return nil
		}
		var stat syscall.Stat_t
		err := syscall.Lstat(path, &stat)
		if err != nil || stat.Dev != rootStat.Dev || slices.Contains(config.ScratchDirs, path) {
			return fs.SkipDir
		}
		if stat.Uid == config.UID || stat.Mode&0o002 != 0 || stat.Gid == config.GID && stat.Mode&0o020 != 0 {
			dirs = append(dirs, path)
			return fs.SkipDir
		}
		return nil
	})
	return dirs
}

// Shutdown kills the workload. An unconfigured guest accepts it too: recovery starts one only to read existing layers.
func (g *guest) Shutdown() wire.ShutdownReport {
	if g.configured.Load() {
		g.killWorkload()
	} else {
		_ = os.Chdir(wire.LayersDir)
	}
	return wire.ShutdownReport{
		OutOfMemory:       hasCgroupEvent("oom_kill", "memory.events", "memory/memory.oom_control"),
		TooManyProcesses:  hasCgroupEvent("max", "pids.events", "pids/pids.events"),
		DiskLimitExceeded: g.quotaExceeded.Load() || g.quota.Exceeded(),
		HasLayer:          g.hasLayers(),
	}
}

// hasCgroupEvent reports whether counter is above zero in the container's cgroup v2 or v1 file.
func hasCgroupEvent(counter, v2File, v1File string) bool {
	const cgroupRoot = "/sys/fs/cgroup/"
	return fsutil.CounterNonZero(cgroupRoot+v2File, counter) || fsutil.CounterNonZero(cgroupRoot+v1File, counter)
}

func (g *guest) hasLayers() bool {
	_, err := os.Stat(wire.WorkLayer)
	if err == nil && g.inPod {
		_, err = os.Stat(baselinePath(wire.WorkLayer))
	}
	return err == nil
}

func (g *guest) OpenLayer(name string) (layer.Reader, error) {
	if name != wire.WorkLayer && name != wire.HomeLayer {
		return nil, fmt.Errorf("unknown layer %q: %w", name, fs.ErrNotExist)
	}
	if reader, isOpen := g.openLayers.Load(name); isOpen {
		return reader.(layer.Reader), nil
	}
	reader, err := g.newLayerReader(name)
	if err != nil {
		return nil, fmt.Errorf("open the %s layer: %w", name, err)
	}
	g.openLayers.Store(name, reader)
	return reader, nil
}

func (g *guest) newLayerReader(name string) (layer.Reader, error) {
	dir, err := layer.OpenUpper(name)
	if err != nil {
		return nil, err
	}
	if !g.inPod {
		return dir, nil
	}
	baseline, err := os.Open(baselinePath(name))
	if err != nil {
		return nil, err
	}
	defer baseline.Close()
	return layer.OpenBaselineDiff(dir, baseline)
}
