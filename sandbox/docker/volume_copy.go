package docker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/docker/docker/api/types/volume"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/engine/engineutil"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/layer"
	"github.com/cordon/cordon/internal/wire"
)

const tokenLabel = "dev.cordon.token"

// volumeUpdate identifies a cached volume whose content is outdated.
type volumeUpdate struct {
	volumeName string
	// dataPath is a file for the updater's state, which is stale if isNewVolume is set.
	dataPath    string
	isNewVolume bool
}

// ensureVolumeCopy returns a volume with a copy of the host path source at version. It calls populate if the volume
// is new or has another version.
func (l *launcher) ensureVolumeCopy(
	ctx context.Context, source, version string, populate func(volumeUpdate) error,
) (volume.Volume, error) {
	hostname, _ := os.Hostname()
	name := "cordon-copy-" + computeShortHash(hostname, l.cache.dir, source)
	var cached volume.Volume
	var isIntact bool
	isCurrent := func(entry *cacheEntry) bool {
		entry.Volume = name
		entry.Source = source
		cached, _ = l.daemon.client.VolumeInspect(ctx, name) // an absent volume has no token
		isIntact = entry.Token != "" && cached.Labels[tokenLabel] == entry.Token
		return isIntact && entry.Version == version
	}
	update := func(entry *cacheEntry, dataPath string) (err error) {
		entry.Version = version
		if !isIntact {
			entry.Token = rand.Text()
			cached, err = l.daemon.recreateVolume(ctx, name, entry.Token)
			if err != nil {
				return err
			}
		}
		return populate(volumeUpdate{volumeName: name, dataPath: dataPath, isNewVolume: !isIntact})
	}
	err := l.cache.ensureEntry(ctx, name, isCurrent, update)
	return cached, l.daemon.wrapError("copy "+source+" to a volume", err)
}

func (d *daemon) recreateVolume(ctx context.Context, name, token string) (volume.Volume, error) {
	if err := d.removeVolume(ctx, name); err != nil {
		return volume.Volume{}, err
	}
	return d.client.VolumeCreate(ctx, volume.CreateOptions{Name: name, Labels: map[string]string{tokenLabel: token}})
}

// extractToVolume deletes removedPaths from a volume and extracts archive into it, through a helper container.
func (l *launcher) extractToVolume(ctx context.Context, name string, removedPaths []string, archive io.Reader) error {
	const target = "/copy"
	stream, err := l.cache.startHelper(ctx, l.plan.Sandbox, newVolumeMount(name, target))
	if err != nil {
		return err
	}
	guest := wire.Connect(stream, wire.Host{})
	defer guest.Close()
	user := l.plan.Spec.Process.User
	if err := guest.Init(ctx, wire.InitConfig{UID: user.UID, GID: user.GID, OwnedDirs: []string{target}}); err != nil {
		return fmt.Errorf("initialize the helper container: %w", err)
	}
	return guest.ExtractArchive(ctx, target, removedPaths, archive)
}

// copyLowerDir returns a volume with a copy of lower. It sends only the changes since the volume's last update.
func (l *launcher) copyLowerDir(ctx context.Context, lower engine.LowerDir) (volume.Volume, error) {
	return l.ensureVolumeCopy(ctx, lower.Dir, lower.Version, func(update volumeUpdate) error {
		var previous layer.Baseline
		if !update.isNewVolume {
			previous = readGob[layer.Baseline](update.dataPath)
			if previous == nil {
				return errors.New("the volume's file list is missing; run the command again")
			}
		}
		source, err := layer.OpenUpper(lower.Dir)
		if err != nil {
			return err
		}
		defer source.Close()
		removedPaths, added, current, err := previous.ComputeUpdate(ctx, source)
		if err != nil {
			return fmt.Errorf("list the changed files: %w", err)
		}
		archive := layer.Pack(ctx, added, layer.IncludeAll)
		defer archive.Close()
		if err := l.extractToVolume(ctx, update.volumeName, removedPaths, archive); err != nil {
			return err
		}
		return writeGob(update.dataPath, current)
	})
}

// copyGuestBinary returns a volume with binary, since the daemon may be unable to mount it from the host.
func (l *launcher) copyGuestBinary(ctx context.Context, binary engineutil.GuestBinary) (volume.Volume, error) {
	return l.ensureVolumeCopy(ctx, binary.Path, fsutil.FormatFingerprint(binary), func(update volumeUpdate) error {
		archive := newPipeReader(func(w io.Writer) error { return writeBinaryArchive(w, binary, engine.GuestName) })
		defer archive.Close()
		return l.extractToVolume(ctx, update.volumeName, nil, archive)
	})
}
