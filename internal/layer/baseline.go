package layer

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"
)

// Baseline records the entries of a plain directory, by path, before a sandbox writes to it.
// It is stored with encoding/gob, so the field names of baselineEntry and statInfo must not change.
type Baseline map[string]baselineEntry

type baselineEntry struct {
	Stamp    statInfo
	IsFolder bool
}

// statInfo changes whenever a file does, even if its mtime is restored.
type statInfo struct {
	Inode   uint64
	Changed int64 // ctime in nanoseconds
}

// ctimeGranularity is the coarsest resolution of the kernel's file timestamps.
const ctimeGranularity = 10 * time.Millisecond

// WriteBaseline writes the Baseline of dir to w. It takes at least
// ctimeGranularity, so that any later change gets a different ctime.
func WriteBaseline(ctx context.Context, dir *Upper, w io.Writer) error {
	nextTick := time.After(ctimeGranularity)
	baseline := Baseline{}
	err := dir.Walk(ctx, func(e Entry) error {
		baseline[e.Path] = baselineEntry{e.stat, e.isDir()}
		return nil
	})
	if err != nil {
		return fmt.Errorf("scan baseline: %w", err)
	}
	<-nextTick
	if err := gob.NewEncoder(w).Encode(baseline); err != nil {
		return fmt.Errorf("encode baseline: %w", err)
	}
	return nil
}

// BaselineDiff is a Reader for the changes to a plain directory since its
// Baseline. It replaces an upper directory in sandboxes that have no overlay.
type BaselineDiff struct {
	*Upper
	baseline Baseline
}

// OpenBaselineDiff returns the changes to dir since WriteBaseline wrote the content of baseline.
func OpenBaselineDiff(dir *Upper, baseline io.Reader) (*BaselineDiff, error) {
	diff := &BaselineDiff{Upper: dir}
	if err := gob.NewDecoder(baseline).Decode(&diff.baseline); err != nil {
		return nil, fmt.Errorf("decode baseline: %w", err)
	}
	return diff, nil
}

// Walk visits the entries that an overlay's upper directory would contain.
func (d *BaselineDiff) Walk(ctx context.Context, visit func(Entry) error) error {
	changes, _, err := d.baseline.computeChanges(ctx, d.Upper)
	if err != nil {
		return err
	}
	return entryList{d.Upper, changes}.Walk(ctx, visit)
}

// ComputeUpdate returns the update that turns a copy of b into the current content of dir:
// delete the paths in remove, then extract add. current is the resulting baseline.
func (b Baseline) ComputeUpdate(
	ctx context.Context,
	dir *Upper,
) (remove []string, add Reader, current Baseline, err error) {
	changes, current, err := b.computeChanges(ctx, dir)
	for _, e := range changes {
		if e.Kind == Deleted {
			remove = append(remove, e.Path)
		}
	}
	return remove, entryList{dir, changes}, current, err
}

// entryList is a Reader for a subset of the entries of a directory.
type entryList struct {
	*Upper
	entries []Entry
}

func (l entryList) Walk(_ context.Context, visit func(Entry) error) error {
	visit = HandleSkipDir(visit)
	for _, entry := range l.entries {
		err := visit(entry)
		if errors.Is(err, fs.SkipAll) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// computeChanges returns the entries of dir that differ from b, with their parent
// directories, in walk order. current is the baseline of dir as it was scanned.
func (b Baseline) computeChanges(ctx context.Context, dir *Upper) (changes []Entry, current Baseline, err error) {
	current = make(Baseline, len(b))
	var existingDirs []Entry // directories in both b and dir
	err = dir.Walk(ctx, func(e Entry) error {
		current[e.Path] = baselineEntry{e.stat, e.isDir()}
		previous := b[e.Path]
		switch {
		case e.isDir() && previous.IsFolder:
			e.Kind = Dir
			existingDirs = append(existingDirs, e)
		case e.isDir():
			e.Kind = OpaqueDir
			changes = append(changes, e)
		case e.stat != previous.Stamp:
			changes = append(changes, e)
		}
		return nil
	})
	if err != nil {
		return nil, nil, fmt.Errorf("compare with baseline: %w", err)
	}
	for name := range b {
		_, exists := current[name]
		parent := path.Dir(name)
		if !exists && (parent == "." || current[parent].IsFolder) {
			changes = append(changes, Entry{Path: name, Kind: Deleted})
		}
	}
	containsChange := map[string]bool{".": true}
	for _, e := range changes {
		for parent := path.Dir(e.Path); !containsChange[parent]; parent = path.Dir(parent) {
			containsChange[parent] = true
		}
	}
	for _, e := range existingDirs {
		if containsChange[e.Path] {
			changes = append(changes, e)
		}
	}
	slices.SortFunc(changes, func(a, b Entry) int { return comparePaths(a.Path, b.Path) })
	return changes, current, nil
}

// comparePaths orders paths depth first, so that a directory's content directly follows it.
func comparePaths(a, b string) int {
	return strings.Compare(strings.ReplaceAll(a, "/", "\x00"), strings.ReplaceAll(b, "/", "\x00"))
}
