package snapshot

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/layer"
)

// gcGracePeriod protects a snapshot that was retained after GC's caller computed retainedIDs.
const gcGracePeriod = 5 * time.Second

// GC removes everything that neither a lease nor a snapshot in retainedIDs needs, and returns the
// number of bytes freed. To keep the next run fast, it also spares one idle slot and the
// packs in currentPacks, unless the work tree no longer exists and no snapshot is retained.
func (p Pool) GC(retainedIDs, currentPacks []string) (freedBytes int64, err error) {
	sweep := func(dir string, isNeeded func(name string) bool) error {
		n, err := p.sweep(dir, isNeeded)
		freedBytes += n
		return err
	}
	err = sweep(retainedDir, func(id string) bool {
		age := time.Since(time.Unix(0, Lstat(p.joinPath(retainedDir, id)).ModTime))
		return slices.Contains(retainedIDs, id) || age < gcGracePeriod
	})
	if err != nil {
		return freedBytes, err
	}

	var neededSlots map[string]bool
	var neededPacks []string
	if Lstat(p.Root).Mode == 0 && len(p.listNames(retainedDir)) == 0 {
		neededSlots = p.listLeasedSlots()
	} else {
		neededPacks = slices.Clone(currentPacks)
		neededSlots, err = p.consolidateSlots()
		if err != nil {
			return freedBytes, err
		}
	}
	if err := sweep(slotsDir, func(name string) bool { return neededSlots[name] }); err != nil {
		return freedBytes, err
	}

	neededKeys := map[string]bool{}
	for m := range p.readManifests() {
		neededKeys[m.DependenciesKey] = true
		neededPacks = append(neededPacks, m.Git.Packs...)
		for _, e := range m.Entries {
			neededKeys[e.blobKey()] = true
		}
	}
	for _, step := range []struct {
		dir      string
		isNeeded func(name string) bool
	}{
		{blobsDir, func(key string) bool { return neededKeys[key] }},
		{dependenciesDir, func(key string) bool { return neededKeys[key] }},
		{packsDir, func(name string) bool {
			return slices.Contains(neededPacks, strings.TrimSuffix(name, path.Ext(name)))
		}},
		{tempDir, func(name string) bool {
			return name == lockFileName || Lstat(p.joinPath(leasesDir, name)).IsFile()
		}},
	} {
		if err := sweep(step.dir, step.isNeeded); err != nil {
			return freedBytes, err
		}
	}
	return freedBytes, nil
}

// consolidateSlots returns the names of the leased slots and of the newest idle one. It
// saves as blobs the files of the other slots, which retained snapshots may need.
func (p Pool) consolidateSlots() (map[string]bool, error) {
	// Read the leases first: a run that releases its lease later may still retain its snapshot.
	needed := p.listLeasedSlots()
	slots, err := p.openAllSlots()
	if err != nil {
		return nil, err
	}
	idle := slices.DeleteFunc(slots, func(s *Slot) bool { return needed[s.Name] })
	if len(idle) == 0 {
		return needed, nil
	}
	newest := slices.MaxFunc(idle, func(a, b *Slot) int {
		return cmp.Compare(Lstat(a.manifestPath()).ModTime, Lstat(b.manifestPath()).ModTime)
	})
	needed[newest.Name] = true
	if len(idle) == 1 {
		return needed, nil
	}
	newest.Manifest.pinAll()
	if err := newest.Save(); err != nil {
		return nil, err
	}
	for _, slot := range idle {
		for _, e := range slot.Manifest.Entries {
			if survivor := newest.Manifest.Find(e.Path); survivor != nil && isSameVersion(survivor, &e) {
				continue
			}
			if err := slot.saveBlob(&e, p.joinPath(blobsDir)); err != nil {
				return nil, err
			}
		}
	}
	return needed, nil
}

// readManifests yields the readable manifests of the slots and then the retained ones. This
// order cannot miss a snapshot that is retained concurrently.
func (p Pool) readManifests() iter.Seq[*Manifest] {
	return func(yield func(*Manifest) bool) {
		var paths []string
		for _, name := range p.listNames(slotsDir) {
			paths = append(paths, p.newSlot(name).manifestPath())
		}
		for _, id := range p.listNames(retainedDir) {
			paths = append(paths, p.joinPath(retainedDir, id))
		}
		for _, path := range paths {
			if m, err := readManifest(path); err == nil && !yield(m) {
				return
			}
		}
	}
}

// sweep removes each entry of the pool's subdirectory dir for which isNeeded is false.
func (p Pool) sweep(dir string, isNeeded func(name string) bool) (freedBytes int64, err error) {
	// Each entry is renamed first, so that a crash leaves no partial tree under its name.
	trash := p.joinPath(tempDir, "trash")
	for _, name := range p.listNames(dir) {
		if isNeeded(name) {
			continue
		}
		if err := os.RemoveAll(trash); err != nil {
			return freedBytes, fmt.Errorf("remove unused snapshot data: %w", err)
		}
		if err := os.Rename(p.joinPath(dir, name), trash); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return freedBytes, fmt.Errorf("remove unused snapshot data: %w", err)
		}
		size, _ := layer.MeasureDiskUsage(trash) // only for the report
		freedBytes += size
	}
	if err := os.RemoveAll(trash); err != nil {
		return freedBytes, fmt.Errorf("remove unused snapshot data: %w", err)
	}
	return freedBytes, nil
}
