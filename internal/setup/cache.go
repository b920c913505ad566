package setup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/layer"
)

// The entries of a layer's directory.
const (
	workDirName = "work"
	homeDirName = "home"
	// droppedEditsFile has Layer.DroppedEdits, separated by NUL.
	droppedEditsFile = "dropped-edits"
)

// The suffixes of the paths beside a layer's directory. The lock files are never removed.
const (
	useLockSuffix      = ".use"  // shared by runs, exclusive for GC
	populateLockSuffix = ".fill" // exclusive while the layer is created
	incompleteSuffix   = ".new"  // a layer that is being created or removed
)

// Cache is a directory of layers, each named by its key.
type Cache string

// Layer is a cached layer. GC does not remove it before Release.
type Layer struct {
	Work, Home engine.LowerDir
	// DroppedEdits are the project's files that the setup command changed. The layer omits those changes.
	DroppedEdits []string
	lock         *os.File
}

// Release allows the removal of l, which may be nil.
func (l *Layer) Release() {
	if l != nil {
		_ = l.lock.Close()
	}
}

// Acquire returns the layer for key. If there is none, populate creates it in dir while concurrent callers wait.
func (c Cache) Acquire(ctx context.Context, key string, populate func(dir string) error) (*Layer, error) {
	dir := filepath.Join(string(c), key)
	if err := os.MkdirAll(string(c), 0o700); err != nil {
		return nil, fmt.Errorf("create the setup cache: %w", err)
	}
	lock, err := fsutil.LockContext(ctx, dir+useLockSuffix, fsutil.Shared)
	if err != nil {
		return nil, fmt.Errorf("lock the setup layer: %w", err)
	}
	if err := populateOnce(ctx, dir, populate); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	cached := &Layer{
		Work: newLowerDir(filepath.Join(dir, workDirName)), Home: newLowerDir(filepath.Join(dir, homeDirName)), lock: lock,
	}
	names, _ := os.ReadFile(filepath.Join(dir, droppedEditsFile)) // absent in a layer of the first release
	if len(names) > 0 {
		cached.DroppedEdits = strings.Split(string(names), "\x00")
	}
	return cached, nil
}

func newLowerDir(dir string) engine.LowerDir {
	info, err := os.Stat(dir)
	if err != nil {
		return engine.LowerDir{Dir: dir}
	}
	return engine.LowerDir{Dir: dir, Version: fsutil.FormatFingerprint(info)}
}

// populateOnce creates dir atomically with populate. If dir exists, it only updates its time of last use.
func populateOnce(ctx context.Context, dir string, populate func(dir string) error) error {
	lock, err := fsutil.LockContext(ctx, dir+populateLockSuffix, fsutil.Exclusive)
	if err != nil {
		return fmt.Errorf("lock the setup layer: %w", err)
	}
	defer lock.Close()
	if err := os.Chtimes(dir, time.Time{}, time.Now()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	incompleteDir := dir + incompleteSuffix
	if err := populate(incompleteDir); err != nil {
		return errors.Join(err, fsutil.RemoveAll(incompleteDir))
	}
	return os.Rename(incompleteDir, dir)
}

// GC removes incomplete layers, and those that no run has used since cutoff.
func (c Cache) GC(cutoff time.Time) (freedBytes int64, err error) {
	lockPaths, _ := filepath.Glob(filepath.Join(string(c), "*"+useLockSuffix))
	for _, lockPath := range lockPaths {
		lock, lockErr := fsutil.Lock(lockPath, fsutil.Exclusive|fsutil.NoWait)
		if lockErr != nil {
			continue // in use
		}
		dir := strings.TrimSuffix(lockPath, useLockSuffix)
		incompleteDir := dir + incompleteSuffix
		if info, statErr := os.Stat(dir); statErr == nil && info.ModTime().Before(cutoff) {
			err = errors.Join(err, os.Rename(dir, incompleteDir)) // so that a crash leaves no partial layer in use
		}
		size, _ := layer.MeasureDiskUsage(incompleteDir) // only for the report
		freedBytes += size
		err = errors.Join(err, fsutil.RemoveAll(incompleteDir), lock.Close())
	}
	return freedBytes, err
}
