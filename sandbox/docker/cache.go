package docker

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/image"

	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/sandbox/api"
)

// entrySuffix ends the name of a cacheEntry's file.
const entrySuffix = ".note"

// daemonCache manages the images and volumes that one state directory retains in a daemon between runs. Each has a
// cacheEntry file in dir, on the host.
type daemonCache struct {
	daemon *daemon
	dir    string
}

func newDaemonCache(d *daemon, cacheDir string) *daemonCache {
	return &daemonCache{daemon: d, dir: getEntryDir(cacheDir)}
}

func getEntryDir(cacheDir string) string { return filepath.Join(cacheDir, "docker") }

// cacheEntry describes one cached image or volume. It is stored with gob, so its field names must not change.
type cacheEntry struct {
	Endpoint endpoint
	// Image or Volume is the object's name in the daemon.
	Image, Volume string
	// Source is the host path that the object is a copy of, if any, and Version the version that was copied.
	Source, Version string
	// Token is also a label of the volume, which distinguishes it from a later volume with the same name.
	Token string
}

func computeShortHash(parts ...string) string {
	return fmt.Sprintf("%.10x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))
}

// ensureEntry locks and loads the entry for name. Unless isCurrent accepts it, it calls update and stores the entry.
// Both callbacks may modify the entry. dataPath is a file that update may use for its state.
//
// The stored entry has no Token during update, so a crash invalidates the object and GC can still find it.
func (c *daemonCache) ensureEntry(
	ctx context.Context, name string,
	isCurrent func(*cacheEntry) bool, update func(entry *cacheEntry, dataPath string) error,
) error {
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return fmt.Errorf("create the Docker cache: %w", err)
	}
	dataPath := filepath.Join(c.dir, computeShortHash(c.daemon.endpoint.Host, name))
	lock, err := fsutil.LockContext(ctx, dataPath+".lock", fsutil.Exclusive)
	if err != nil {
		return fmt.Errorf("lock the cache entry of %s: %w", name, err)
	}
	defer lock.Close()
	entryPath := dataPath + entrySuffix
	entry := readGob[cacheEntry](entryPath)
	if isCurrent(&entry) && entry.Endpoint == c.daemon.endpoint {
		return os.Chtimes(entryPath, time.Time{}, time.Now())
	}
	entry.Endpoint = c.daemon.endpoint
	incomplete := entry
	incomplete.Token = ""
	if err := writeGob(entryPath, incomplete); err != nil {
		return err
	}
	if err := update(&entry, dataPath); err != nil {
		return err
	}
	return writeGob(entryPath, entry)
}

// readGob returns the zero value for a file that is absent or corrupt, since cached data can be recreated.
func readGob[Value any](path string) Value {
	var value, zero Value
	data, _ := os.ReadFile(path)
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&value); err != nil {
		return zero
	}
	return value
}

func writeGob[Value any](path string, value Value) error {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(value); err != nil {
		return fmt.Errorf("encode %s: %w", path, err)
	}
	return fsutil.WriteFileAtomic(path, data.Bytes())
}

// GC implements engine.GarbageCollector. The daemon refuses to remove an object that a container uses.
func (e *dockerEngine) GC(ctx context.Context, config api.EngineConfig, cutoff time.Time) error {
	dir := getEntryDir(config.CacheDir)
	lock, err := fsutil.Lock(dir+"/.", fsutil.Exclusive|fsutil.NoWait)
	if err != nil {
		return nil //nolint:nilerr // the engine was never used, or a sandbox is starting
	}
	defer lock.Close()
	paths, _ := filepath.Glob(filepath.Join(dir, "*"+entrySuffix))
	for _, path := range paths {
		entry := readGob[cacheEntry](path)
		if !isEntryExpired(entry, path, cutoff) {
			continue
		}
		d, err := e.connect(ctx, entry.Endpoint)
		if err != nil {
			return err
		}
		if err := d.removeCachedObject(ctx, entry); err != nil && !cerrdefs.IsNotFound(err) {
			continue
		}
		if err := errors.Join(os.RemoveAll(strings.TrimSuffix(path, entrySuffix)), os.Remove(path)); err != nil {
			return fmt.Errorf("remove a Docker cache entry: %w", err)
		}
	}
	return nil
}

// isEntryExpired reports whether entry, stored at path, was last used before cutoff or its Source no longer exists.
func isEntryExpired(entry cacheEntry, path string, cutoff time.Time) bool {
	info, err := os.Stat(path)
	if err != nil {
		return false
	}
	_, sourceErr := os.Stat(cmp.Or(entry.Source, path))
	return sourceErr != nil || !info.ModTime().After(cutoff)
}

func (d *daemon) removeCachedObject(ctx context.Context, entry cacheEntry) error {
	switch {
	case entry.Volume != "":
		return d.client.VolumeRemove(ctx, entry.Volume, false)
	case entry.Image != "":
		_, err := d.client.ImageRemove(ctx, entry.Image, image.RemoveOptions{PruneChildren: true})
		return err
	}
	return nil
}
