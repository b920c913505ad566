package snapshot

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// subsetSeparator separates the origin's ID from the digest of the omitted paths in the ID of a subset.
const subsetSeparator = "-"

// OriginID returns the ID that a run's changes are relative to: that of
// the snapshot from which CreateSubset derived m, or else m's own.
func (m *Manifest) OriginID() string {
	id, _, _ := strings.Cut(m.ID, subsetSeparator)
	return id
}

// CreateSubset returns a slot that holds the snapshot in origin without omittedPaths, which is sorted.
// It may reuse origin if that is not leased. The subset has an ID of its own, because engines cache trees by ID.
func (p Pool) CreateSubset(ctx context.Context, origin *Slot, omittedPaths []string, progress Progress) (*Slot, error) {
	desired := *origin.Manifest
	suffix := fmt.Sprintf("%s%016x", subsetSeparator, xxhash.Sum64String(strings.Join(omittedPaths, "\x00")))
	desired.ID += suffix
	desired.RulesDigest += suffix // so that OpenLatest never returns the subset
	desired.Entries = slices.DeleteFunc(slices.Clone(desired.Entries), func(e Entry) bool {
		_, isOmitted := slices.BinarySearch(omittedPaths, e.Path)
		return isOmitted
	})
	slots, err := p.openAllSlots()
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(slots, func(s *Slot) bool { return s.Manifest.ID == desired.ID }); i >= 0 {
		return slots[i], nil
	}
	slot, err := p.acquireFreeSlot(origin)
	if err != nil {
		return nil, err
	}
	source := &poolSource{blobDir: p.joinPath(blobsDir), packDir: p.joinPath(packsDir), slots: []*Slot{origin}}
	if err := slot.syncTo(ctx, &desired, source, p.joinPath(blobsDir), progress); err != nil {
		return nil, err
	}
	return slot, slot.commit()
}

// ListLeasedOrigins returns the origin's ID for each leased subset. GC must retain those snapshots.
func (p Pool) ListLeasedOrigins() (ids []string) {
	for name := range p.listLeasedSlots() {
		manifest, err := readManifest(p.newSlot(name).manifestPath())
		if err == nil && manifest.OriginID() != manifest.ID {
			ids = append(ids, manifest.OriginID())
		}
	}
	return ids
}
