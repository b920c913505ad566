package images

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/layer"
)

// CachedImage describes an image in the cache.
type CachedImage struct {
	Name string `json:"name"`
	// Pinned includes the digest, so it identifies this image even after Name resolves to another.
	Pinned   string    `json:"pinned"`
	Source   Source    `json:"source"`
	Platform string    `json:"platform"`
	Size     int64     `json:"size"`
	Fetched  time.Time `json:"fetched"`
	Used     time.Time `json:"used"`
}

type recordFile struct {
	record   *record
	path     string
	lastUsed time.Time
}

// listRecords returns every record, the most recently used first.
func (c cache) listRecords() ([]recordFile, error) {
	entries, err := os.ReadDir(c.getPath(recordsDir, ""))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("list the cached images: %w", err)
	}
	var files []recordFile
	for _, entry := range entries {
		path := c.getPath(recordsDir, entry.Name())
		info, err := entry.Info()
		stored := readRecord(path)
		if err == nil && stored != nil {
			files = append(files, recordFile{record: stored, path: path, lastUsed: info.ModTime()})
		}
	}
	slices.SortFunc(files, func(a, b recordFile) int { return b.lastUsed.Compare(a.lastUsed) })
	return files, nil
}

// List returns the images in cacheDir, the most recently used first.
func List(cacheDir string) ([]CachedImage, error) {
	files, err := cache(cacheDir).listRecords()
	listed := []CachedImage{}
	for _, file := range files {
		image := file.record
		isSameImage := func(other CachedImage) bool {
			return other.Pinned == image.Pinned && other.Platform == image.Platform
		}
		if image.hasBlobs() && !slices.ContainsFunc(listed, isSameImage) {
			listed = append(listed, CachedImage{
				Name: image.Name, Pinned: image.Pinned, Source: image.Source, Platform: image.Platform,
				Size: image.Size, Fetched: image.Fetched, Used: file.lastUsed,
			})
		}
	}
	return listed, err
}

// GC removes incomplete entries, and the images that were last used before cutoff unless retained has their pinned
// names. It does nothing during a pull or a build.
func GC(cacheDir string, cutoff time.Time, retained []string) (freedBytes int64, err error) {
	c := cache(cacheDir)
	if _, err := os.Stat(c.getPath(tempDir, "")); err != nil {
		return 0, nil //nolint:nilerr // the cache was never used
	}
	lock, err := fsutil.Lock(cacheDir, fsutil.Exclusive|fsutil.NoWait)
	if errors.Is(err, fsutil.ErrLocked) {
		return 0, nil
	}
	if err != nil {
		return 0, fmt.Errorf("lock the image cache: %w", err)
	}
	defer lock.Close()
	files, err := c.listRecords()
	if err != nil {
		return 0, err
	}
	retained = slices.Clone(retained)
	referenced := map[string]bool{}
	for _, file := range files { // recently used records come first, and retain the other names of their image
		if file.lastUsed.After(cutoff) {
			retained = append(retained, file.record.Pinned)
		}
		if !slices.Contains(retained, file.record.Pinned) {
			if err := os.Remove(file.path); err != nil {
				return 0, err
			}
			continue
		}
		for _, digest := range append(file.record.Layers, file.record.Config) {
			referenced[digest] = true
		}
	}
	return c.removeUnreferenced(referenced)
}

// removeUnreferenced removes the temporary files, and the blobs and root file systems whose digests are not referenced.
func (c cache) removeUnreferenced(referenced map[string]bool) (freedBytes int64, err error) {
	for _, dir := range []string{rootFSDir, blobsDir} {
		entries, _ := os.ReadDir(c.getPath(dir, ""))
		for _, entry := range entries {
			if !referenced[entry.Name()] {
				// The rename comes first, so that a crash leaves no partial image in use.
				err = errors.Join(err, os.Rename(c.getPath(dir, entry.Name()), c.getPath(tempDir, dir+entry.Name())))
			}
		}
	}
	tempPath := c.getPath(tempDir, "")
	freedBytes, _ = layer.MeasureDiskUsage(tempPath) // only for the report
	return freedBytes, errors.Join(err, fsutil.RemoveAll(tempPath), os.Mkdir(tempPath, 0o700))
}
