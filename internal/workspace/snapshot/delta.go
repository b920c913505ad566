package snapshot

import (
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// StatBatchSize is the number of stat calls that justifies a goroutine.
const StatBatchSize = 256

// Delta describes how the work tree differs from a manifest.
type Delta struct {
	// GitDirChanged is true if the private git directory must be rebuilt.
	GitDirChanged bool
	// NeedsRescan is true if the work tree must be scanned again for its list of files.
	NeedsRescan bool
	// Edited holds the files whose content has changed. It is incomplete if Names is true.
	Edited []Entry
	// StatRefreshed is true if the manifest's stat data was refreshed for unchanged content, and is worth saving.
	StatRefreshed bool
}

// IsEmpty reports whether the snapshot is up to date.
func (d *Delta) IsEmpty() bool { return !d.GitDirChanged && !d.NeedsRescan && len(d.Edited) == 0 }

type entryStatus uint8

const (
	entryUnchanged entryStatus = iota
	entryRefreshed             // the content is unchanged, and the entry has new stat data
	entryChanged
)

// refresh compares e with current, its stat data at the time now, and where that is inconclusive,
// with the content at getPath(). If only the stat data differs, it updates e. If compareStat
// is true, any such difference is a change, since a copied file also preserves its mtime.
func (e *Entry) refresh(current StatInfo, compareStat bool, now time.Time, getPath func() string) entryStatus {
	switch {
	case current == e.StatInfo && e.Flags&racy == 0:
		return entryUnchanged
	case current != e.StatInfo && compareStat, current.Mode != e.Mode, hashContent(getPath(), current) != e.ContentHash:
		return entryChanged
	case current == e.StatInfo && current.isRacyAt(now):
		return entryUnchanged
	}
	e.setStat(current, now)
	return entryRefreshed
}

// Check compares m with the work tree at root, and refreshes the stat data of unchanged
// entries. It starts no process.
func (m *Manifest) Check(ctx context.Context, root string) (*Delta, error) {
	delta := &Delta{}
	now := time.Now()
	delta.GitDirChanged = delta.checkWatches(m.GitWatches, now)
	delta.NeedsRescan = delta.GitDirChanged || delta.checkWatches(m.Watches, now)
	if delta.NeedsRescan {
		return delta, nil
	}
	dir, err := os.Open(root)
	if err != nil {
		return nil, fmt.Errorf("open work tree: %w", err)
	}
	defer dir.Close()
	dirFD := int(dir.Fd())
	var mu sync.Mutex
	err = ForEachParallel(ctx, len(m.Entries), StatBatchSize, func(i int) error {
		e := &m.Entries[i]
		if e.Flags&Generated != 0 {
			return nil
		}
		current := fstatat(dirFD, e.Path, unix.AT_SYMLINK_NOFOLLOW)
		status := e.refresh(current, !e.IsDir(), now, func() string { return root + "/" + e.Path })
		if status != entryUnchanged {
			mu.Lock()
			defer mu.Unlock()
			delta.addEntry(status, e, current)
		}
		return nil
	})
	return delta, err
}

func (d *Delta) addEntry(status entryStatus, e *Entry, current StatInfo) {
	switch {
	case status == entryRefreshed:
		d.StatRefreshed = true
	case e.IsFile() && current.IsFile() && path.Base(e.Path) != ".gitignore":
		d.Edited = append(d.Edited, Entry{Path: e.Path, StatInfo: current, Flags: e.Flags & Ignored})
	default:
		d.NeedsRescan = true
	}
}

// checkWatches reports whether the content of any of watches has changed.
func (d *Delta) checkWatches(watches []Entry, now time.Time) bool {
	for i := range watches {
		watch := &watches[i]
		status := watch.refresh(Stat(watch.Path), false, now, func() string { return watch.Path })
		if status == entryChanged {
			return true
		}
		if status == entryRefreshed {
			d.StatRefreshed = true
		}
	}
	return false
}

// WithEdits returns a copy of m in which each of edited replaces the existing entry with the same path.
func (m *Manifest) WithEdits(edited []Entry) *Manifest {
	updated := *m
	updated.Entries = slices.Clone(m.Entries)
	for _, e := range edited {
		*updated.Find(e.Path) = e
	}
	return &updated
}
