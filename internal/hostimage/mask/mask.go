// Package mask builds the overlay layers that keep credentials in the host's caches and toolchains out of a sandbox.
// A layer has a redacted copy of each file that contains one, and a whiteout for each path that is hidden.
package mask

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/cordon/cordon/internal/fsutil"
)

// Action is what a Rule does with the paths that it matches.
type Action uint8

// The actions.
const (
	// Redact replaces a file that contains a credential with a copy that does not.
	Redact Action = iota
	// Hide makes a file or directory absent.
	Hide
)

// Rule selects the paths below a source directory that can contain credentials.
type Rule struct {
	// Prefix is the literal directory in which Glob starts: "", or a relative path that ends in a slash.
	Prefix, Glob string
	Action       Action
	// WatchDepth, unless 0, limits revalidation to paths with at most that many components after Prefix. It is for a
	// tool that never changes an entry at that depth once it is complete.
	WatchDepth int
	// IfRedacted skips the rule unless an earlier one redacted a file.
	IfRedacted bool
}

// formatVersion must change when the same rules give a different layer, as when credentials.Redact finds more.
const formatVersion = 2

// timestampGranularity is the interval within which two writes can leave the same stat data.
const timestampGranularity = 20 * time.Millisecond

// Acquire returns the open directory of the layer for source, which must have no symlinks in its path, or nil if
// nothing has to be masked. The layer is not removed until it is closed. It is cached in cacheDirectory, and rebuilt
// when the stat data of a path that the rules read has changed.
func Acquire(ctx context.Context, cacheDirectory, source string, rules []Rule) (*os.File, error) {
	key := xxhash.Sum64(fmt.Append(nil, formatVersion, source, rules))
	directory := filepath.Join(cacheDirectory, fmt.Sprintf("%016x", key))
	if err := os.MkdirAll(directory, 0o700); err != nil {
		return nil, fmt.Errorf("create the mask cache: %w", err)
	}
	lock, err := fsutil.LockContext(ctx, directory, fsutil.Exclusive)
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", directory, err)
	}
	defer lock.Close()
	if cached, found := readIndex(filepath.Join(directory, "index")); found && cached.isCurrent(source) {
		if layer, err := openLayer(directory, cached); !errors.Is(err, fs.ErrNotExist) {
			return layer, err
		}
	}
	rebuilt, err := rebuildLayer(ctx, directory, source, rules)
	if err != nil {
		return nil, err
	}
	return openLayer(directory, rebuilt)
}

func openLayer(directory string, current index) (*os.File, error) {
	if current.layer == "" {
		return nil, nil
	}
	layer, err := os.Open(filepath.Join(directory, current.layer))
	if err != nil {
		return nil, err
	}
	if err := fsutil.Relock(layer, fsutil.Shared); err != nil {
		return nil, errors.Join(err, layer.Close())
	}
	return layer, nil
}

func rebuildLayer(ctx context.Context, directory, source string, rules []Rule) (index, error) {
	indexPath := filepath.Join(directory, "index")
	if err := errors.Join(os.RemoveAll(indexPath), removeUnusedLayers(directory)); err != nil {
		return index{}, fmt.Errorf("remove the outdated mask of %s: %w", source, err)
	}
	started := time.Now()
	s := &scanner{
		ctx: ctx, source: source, layer: filepath.Join(directory, rand.Text()),
		watches: map[string]uint64{}, listings: map[string][]fs.DirEntry{},
	}
	s.watch(".")
	if err := s.applyRules(rules); err != nil {
		return index{}, err
	}
	result := s.buildIndex()
	if started.Sub(s.lastChange) < timestampGranularity {
		return result, nil // a later write could go unnoticed, so the next run scans again
	}
	if err := fsutil.WriteFileAtomic(indexPath, result.encode()); err != nil {
		return index{}, fmt.Errorf("write %s: %w", indexPath, err)
	}
	return result, nil
}

// removeUnusedLayers removes the layers in directory that no sandbox has acquired.
func removeUnusedLayers(directory string) error {
	entries, err := os.ReadDir(directory)
	for _, entry := range entries {
		path := filepath.Join(directory, entry.Name())
		if lock, lockErr := fsutil.Lock(path, fsutil.Exclusive|fsutil.NoWait); lockErr == nil {
			err = errors.Join(err, fsutil.RemoveAll(path), lock.Close())
		}
	}
	return err
}
