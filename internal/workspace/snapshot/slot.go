package snapshot

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/textutil"
)

// Slot is a directory of the pool that holds one snapshot at a time. During an update,
// a journal lists the paths that are changing, so that after a crash only those are suspect.
type Slot struct {
	Name     string
	Manifest *Manifest
	dir      string
}

// TreeDir returns the directory that holds the snapshot's files.
func (s *Slot) TreeDir() string { return s.dir + "/tree" }

func (s *Slot) manifestPath() string { return s.dir + "/manifest" }
func (s *Slot) journalPath() string  { return s.dir + "/journal" }

// Save writes s.Manifest, for example after Manifest.Check has refreshed its stat data.
func (s *Slot) Save() error { return s.Manifest.writeFile(s.manifestPath()) }

// open reads the manifest, and removes the files that a crash or a power failure may have
// corrupted. A slot that loses files also loses its ID, and can only be updated.
func (s *Slot) open() (err error) {
	s.Manifest, err = readManifest(s.manifestPath())
	if err != nil {
		return err
	}
	journal, err := os.ReadFile(s.journalPath())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("read snapshot journal: %w", err)
	}
	wasInterrupted := err == nil
	bootID := readBootID()
	hasRebooted := s.Manifest.bootID != bootID
	if !wasInterrupted && !hasRebooted {
		return nil
	}
	suspectPaths := strings.FieldsFunc(string(journal), func(r rune) bool { return r == 0 })
	if hasRebooted {
		suspectPaths = append(suspectPaths, s.listUnsyncedPaths()...)
		s.Manifest.bootID = bootID
	}
	if err := s.removePaths(suspectPaths); err != nil {
		return err
	}
	return s.commit()
}

// listUnsyncedPaths returns the entries whose copies did not reach the disk before a
// power failure. Snapshots are not fsynced, because that makes a run 6× slower beside a writer.
func (s *Slot) listUnsyncedPaths() []string {
	var paths []string
	for _, e := range s.Manifest.Entries {
		actual := Lstat(s.TreeDir() + "/" + e.Path)
		typeDiffers := actual.Mode&unix.S_IFMT != e.Mode&unix.S_IFMT
		timeDiffers := e.Flags&Generated == 0 && actual.ModTime != e.ModTime
		if typeDiffers || (e.IsFile() && (actual.Size != e.Size || timeDiffers)) {
			paths = append(paths, e.Path)
		}
	}
	return paths
}

// removePaths deletes paths from the tree and the manifest, and clears the manifest's ID if there are any.
func (s *Slot) removePaths(paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	s.Manifest.pinAll() // without the ID, it is unknown whether the snapshot was retained
	s.Manifest.ID = ""
	slices.Sort(paths)
	for _, path := range paths {
		// A parent sorts first, so no path traverses a symlink.
		if err := os.RemoveAll(s.TreeDir() + "/" + path); err != nil {
			return fmt.Errorf("repair snapshot: %w", err)
		}
	}
	s.Manifest.Entries = slices.DeleteFunc(s.Manifest.Entries, func(e Entry) bool {
		_, found := slices.BinarySearch(paths, e.Path)
		return found
	})
	return nil
}

// commit ends an update: it writes the manifest, and then removes the journal.
func (s *Slot) commit() error {
	if err := s.Save(); err != nil {
		return err
	}
	if err := os.RemoveAll(s.journalPath()); err != nil {
		return fmt.Errorf("remove snapshot journal: %w", err)
	}
	return nil
}

// syncPlan lists the entries to remove and to add in order to turn one tree into another.
type syncPlan struct{ remove, add []*Entry }

func (p syncPlan) isEmpty() bool { return len(p.remove)+len(p.add) == 0 }

// planSync returns the plan that turns existing into desired, which are both sorted. An
// entry of desired whose existing copy is reused inherits that copy's pinned flag.
func planSync(existing, desired []Entry, source fileSource) syncPlan {
	var plan syncPlan
	for i := range desired {
		entry := &desired[i]
		entry.Flags &^= pinned
		for len(existing) > 0 && existing[0].Path < entry.Path {
			plan.remove = append(plan.remove, &existing[0])
			existing = existing[1:]
		}
		if len(existing) > 0 && existing[0].Path == entry.Path {
			old := &existing[0]
			existing = existing[1:]
			if old.IsDir() == entry.IsDir() && (old.IsDir() || source.tryReuse(old, entry)) {
				entry.Flags |= old.Flags & pinned
				continue
			}
			plan.remove = append(plan.remove, old)
		}
		plan.add = append(plan.add, entry)
	}
	for i := range existing {
		plan.remove = append(plan.remove, &existing[i])
	}
	return plan
}

// syncTo updates the slot's tree to desired with files from source, and moves displaced
// pinned files to blobDir. The caller then calls commit. No run may be using the
// slot, because changing a mounted lower layer gives a mixed view.
func (s *Slot) syncTo(
	ctx context.Context, desired *Manifest, source fileSource, blobDir string, progress Progress,
) error {
	plan := planSync(s.Manifest.Entries, desired.Entries, source)
	for _, e := range plan.remove {
		if e.Flags&pinned == 0 {
			continue
		}
		if err := s.saveBlob(e, blobDir); err != nil {
			return err
		}
	}
	if err := s.writeJournal(plan); err != nil {
		return err
	}
	for _, e := range slices.Backward(plan.remove) {
		if err := os.RemoveAll(s.TreeDir() + "/" + e.Path); err != nil {
			return fmt.Errorf("update snapshot: %w", err)
		}
	}
	if err := populateTree(ctx, s.TreeDir(), plan.add, progress, source.fetch); err != nil {
		return err
	}
	if desired.ID == "" {
		desired.ID = strings.ToLower(rand.Text())
	}
	desired.bootID = readBootID()
	s.Manifest = desired
	return nil
}

// writeJournal records the paths in plan. A new slot needs no journal, since it has no manifest yet.
func (s *Slot) writeJournal(plan syncPlan) error {
	if Lstat(s.manifestPath()).Mode == 0 {
		return nil
	}
	var journal []byte
	for _, e := range slices.Concat(plan.remove, plan.add) {
		journal = append(append(journal, e.Path...), 0)
	}
	if err := fsutil.WriteFileAtomic(s.journalPath(), journal); err != nil {
		return fmt.Errorf("write snapshot journal: %w", err)
	}
	return nil
}

// saveBlob hard-links the slot's copy of e into blobDir, so that it outlives its removal from the slot.
func (s *Slot) saveBlob(e *Entry, blobDir string) error {
	if e.IsDir() {
		return nil
	}
	err := unix.Linkat(unix.AT_FDCWD, s.TreeDir()+"/"+e.Path, unix.AT_FDCWD, blobDir+"/"+e.blobKey(), 0)
	if err != nil && !errors.Is(err, fs.ErrExist) && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("link %s into %s: %w", e.Path, blobDir, err)
	}
	return nil
}

// removeUncopiedEntries replaces each entry that populate could not copy from root with
// a watch, so that a later run retries it.
func (m *Manifest) removeUncopiedEntries(root string) {
	m.Entries = slices.DeleteFunc(m.Entries, func(e Entry) bool {
		if e.Mode != 0 {
			return false
		}
		watch := NewWatch(root + "/" + e.Path)
		if isUnreadable := watch.Mode != 0 && watch.ContentHash == 0; isUnreadable {
			m.Notes = append(slices.Clip(m.Notes), FormatUnreadableNote(e.Path))
		} else {
			watch.Mode = unix.S_IFMT // matches no file, so the next run retries
		}
		m.Watches = append(slices.Clip(m.Watches), watch)
		return true
	})
}

// FormatUnreadableNote returns the report's note for a path that the user has no permission to read.
func FormatUnreadableNote(path string) string {
	return textutil.EscapeLine(path) + " is not in the sandbox, because you may not read it."
}
