package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/internal/fsutil"
)

// The subdirectories of Pool.Dir. Their names are stored state, and must not change.
const (
	slotsDir        = "slots"        // NAME: a tree and its manifest
	latestDir       = "latest"       // RULES: a symlink that names the slot last used with those rules
	leasesDir       = "holds"        // OWNER: a run's lease on a slot, which survives a crash
	retainedDir     = "kept"         // ID: the manifest of a snapshot that Restore can rebuild
	blobsDir        = "attic"        // KEY: a file that a retained snapshot needs and that has left its slot
	dependenciesDir = "installs"     // KEY: a copy of the work tree's dependency directories
	objectsDir      = "history"      // a git object directory
	packsDir        = "history/pack" // the packs that snapshots share
	tempDir         = "scratch"      // the lock file and temporary files

	lockFileName = "lock"
)

// Pool stores the snapshots of one work tree. Its methods require the lock unless they say otherwise.
type Pool struct {
	// Root is the work tree, and Dir the pool's own directory.
	Root, Dir string
}

func (p Pool) joinPath(parts ...string) string {
	return filepath.Join(p.Dir, filepath.Join(parts...))
}

// ObjectsDir returns the git object directory from which snapshots hard-link their packs.
func (p Pool) ObjectsDir() string { return p.joinPath(objectsDir) }

// Lock acquires the pool's lock, and creates the pool if necessary. Closing the file releases the lock.
func (p Pool) Lock(ctx context.Context) (*os.File, error) {
	lock, err := fsutil.LockContext(ctx, p.joinPath(tempDir, lockFileName), fsutil.Exclusive)
	if !errors.Is(err, fs.ErrNotExist) {
		return lock, err
	}
	// The lock's directory is created last, so that its existence implies that of the others.
	dirs := []string{slotsDir, latestDir, leasesDir, retainedDir, blobsDir, dependenciesDir, packsDir, tempDir}
	for _, dir := range dirs {
		if err := os.MkdirAll(p.joinPath(dir), 0o700); err != nil {
			return nil, fmt.Errorf("create snapshot pool: %w", err)
		}
	}
	return fsutil.LockContext(ctx, p.joinPath(tempDir, lockFileName), fsutil.Exclusive)
}

// ResetTempDir returns an empty temporary directory for the holder of the lock. Each call empties the same directory.
func (p Pool) ResetTempDir() (string, error) {
	dir := p.joinPath(tempDir, "workbench")
	if err := os.RemoveAll(dir); err != nil {
		return "", fmt.Errorf("empty the pool's temporary directory: %w", err)
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return "", fmt.Errorf("create the pool's temporary directory: %w", err)
	}
	return dir, nil
}

// newSlot returns the slot called name, without reading its manifest.
func (p Pool) newSlot(name string) *Slot { return &Slot{Name: name, dir: p.joinPath(slotsDir, name)} }

// openSlot opens the slot called name. If its manifest is missing or corrupt, it returns
// nil, and removes the slot unless that is leased.
func (p Pool) openSlot(name string) (*Slot, error) {
	slot := p.newSlot(name)
	err := slot.open()
	if err == nil {
		return slot, nil
	}
	if !errors.Is(err, errCorruptManifest) && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if !p.listLeasedSlots()[name] {
		if err := os.RemoveAll(slot.dir); err != nil {
			return nil, fmt.Errorf("remove corrupt snapshot: %w", err)
		}
	}
	return nil, nil
}

// listNames returns the names in the pool's subdirectory dir.
func (p Pool) listNames(dir string) []string {
	entries, _ := os.ReadDir(p.joinPath(dir))
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}

func (p Pool) openAllSlots() ([]*Slot, error) {
	var slots []*Slot
	for _, name := range p.listNames(slotsDir) {
		slot, err := p.openSlot(name)
		if err != nil {
			return nil, err
		}
		if slot != nil {
			slots = append(slots, slot)
		}
	}
	return slots, nil
}

// OpenLatest returns the slot of the last snapshot whose Manifest.RulesDigest is rules, or nil if it is not intact.
func (p Pool) OpenLatest(rules string) (*Slot, error) {
	name, err := os.Readlink(p.joinPath(latestDir, rules))
	if err != nil {
		return nil, nil
	}
	slot, err := p.openSlot(name)
	if err != nil || slot == nil || slot.Manifest.RulesDigest != rules || slot.Manifest.ID == "" {
		return nil, err
	}
	return slot, nil
}

// Update returns a slot that holds the work tree's files as desired lists them. That is latest
// if it already matches, else an unleased slot after an update, else a new one. latest may be
// nil. generated has the content of the generated files that differ from those in latest.
func (p Pool) Update(
	ctx context.Context, latest *Slot, desired *Manifest, generated map[string][]byte, progress Progress,
) (*Slot, error) {
	source := &workTreeSource{root: p.Root, packDir: p.joinPath(packsDir), generated: generated}
	if latest != nil {
		source.previousTree = latest.TreeDir()
		existing := latest.Manifest
		if existing.hasSameMetadata(desired) && planSync(existing.Entries, desired.Entries, source).isEmpty() {
			desired.ID = existing.ID
			desired.bootID = existing.bootID
			latest.Manifest = desired
			return latest, latest.Save()
		}
	}
	slot, err := p.acquireFreeSlot(latest)
	if err != nil {
		return nil, err
	}
	desired.ID = ""
	if err := slot.syncTo(ctx, desired, source, p.joinPath(blobsDir), progress); err != nil {
		return nil, err
	}
	desired.removeUncopiedEntries(p.Root)
	if err := slot.commit(); err != nil {
		return nil, err
	}
	if latest != nil && latest.Name == slot.Name {
		return slot, nil
	}
	link := p.joinPath(latestDir, desired.RulesDigest)
	_ = os.Remove(link)
	if err := os.Symlink(slot.Name, link); err != nil {
		return nil, fmt.Errorf("record the latest snapshot: %w", err)
	}
	return slot, nil
}

// hasSameMetadata compares the fields other than Entries whose change requires a new snapshot ID.
func (m *Manifest) hasSameMetadata(other *Manifest) bool {
	return m.Git.Base == other.Git.Base && m.DependenciesKey == other.DependenciesKey &&
		slices.Equal(m.NestedRepos, other.NestedRepos)
}

// acquireFreeSlot returns an unleased slot that is ready for syncTo: preferred if possible, which may be nil.
func (p Pool) acquireFreeSlot(preferred *Slot) (*Slot, error) {
	leased := p.listLeasedSlots()
	if preferred != nil && !leased[preferred.Name] {
		p.pinIfRetained(preferred.Manifest)
		return preferred, nil
	}
	for _, name := range p.listNames(slotsDir) {
		if leased[name] {
			continue
		}
		slot, err := p.openSlot(name)
		if err != nil {
			return nil, err
		}
		if slot != nil {
			p.pinIfRetained(slot.Manifest)
			return slot, nil
		}
	}
	dir, err := os.MkdirTemp(p.joinPath(slotsDir), "")
	if err != nil {
		return nil, fmt.Errorf("create snapshot slot: %w", err)
	}
	slot := &Slot{Name: filepath.Base(dir), dir: dir, Manifest: &Manifest{}}
	if err := os.Mkdir(slot.TreeDir(), 0o755); err != nil {
		return nil, fmt.Errorf("create snapshot slot: %w", err)
	}
	return slot, nil
}

func (p Pool) pinIfRetained(m *Manifest) {
	if m.ID != "" && Lstat(p.joinPath(retainedDir, m.ID)).IsFile() {
		m.pinAll()
	}
}

func (m *Manifest) pinAll() {
	for i := range m.Entries {
		m.Entries[i].Flags |= pinned
	}
}

// Restore returns a slot that holds the earlier snapshot id, exactly as it was, or ErrNotRetained.
func (p Pool) Restore(ctx context.Context, id string, progress Progress) (*Slot, error) {
	slots, err := p.openAllSlots()
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(slots, func(s *Slot) bool { return s.Manifest.ID == id }); i >= 0 {
		return slots[i], nil
	}
	desired, err := readManifest(p.joinPath(retainedDir, filepath.Base(id)))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errCorruptManifest) {
		return nil, ErrNotRetained
	}
	if err != nil {
		return nil, err
	}
	slot, err := p.acquireFreeSlot(nil)
	if err != nil {
		return nil, err
	}
	source := &poolSource{blobDir: p.joinPath(blobsDir), packDir: p.joinPath(packsDir), slots: slots}
	if err := slot.syncTo(ctx, desired, source, p.joinPath(blobsDir), progress); err != nil {
		return nil, err
	}
	return slot, slot.commit()
}
