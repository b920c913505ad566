package store

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cordon/cordon/internal/fsutil"
)

// A store's directory never moves, because sandboxes and git alternates hold absolute paths into it. The trees
// directory is a hash table with linear probing, keyed by the work tree's path. A slot is a store, or a symlink to
// the store of a work tree that moved to that path.
const (
	treesDirectory = "trees"
	// rootLink is a symlink in a store to its work tree.
	rootLink = "root"
	// identityLink is a symlink in a store whose target encodes the identity of the work tree at its latest run.
	identityLink   = "identity"
	identityFormat = "%d-%d-%d"
)

// RunKey identifies a run across stores.
type RunKey struct {
	ID      int
	Started time.Time
}

// ResultFiles gives a store access to the result files of runs.
type ResultFiles interface {
	// ListRecent returns the newest runs that have result files in the work tree at root.
	ListRecent(root string) []RunKey
	// Exist reports whether a file exists at any path that run id would write.
	Exist(root, resultDirectory string, id int) bool
}

// Open returns the store of the work tree at root. It writes only if that work tree has moved.
func Open(stateDir, root string, results ResultFiles) *Store {
	l := newLocator(stateDir, root, results)
	found := l.findStore()
	if found == nil {
		found = &Store{stateDir: stateDir, dir: l.freeSlot}
	} else {
		// If these writes fail, the next command finds the store by the same search.
		found.recordMove(root)
		if !slices.ContainsFunc(l.probed, func(other *Store) bool { return other.dir == found.dir }) {
			_ = os.Symlink(found.ID(), l.freeSlot)
		}
	}
	found.root, found.identity, found.results = root, l.identity, results
	return found
}

// List returns every store under stateDir, each with the path that its work tree last had.
func List(stateDir string, results ResultFiles) ([]*Store, error) {
	entries, err := os.ReadDir(filepath.Join(stateDir, treesDirectory))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("list work trees: %w", err)
	}
	var stores []*Store
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		if s := readStore(stateDir, entry.Name()); s != nil {
			s.results = results
			stores = append(stores, s)
		}
	}
	return stores, nil
}

// IsOrphaned reports whether the store's work tree is no longer at Root.
func (s *Store) IsOrphaned() bool {
	if isMissing(s.root) {
		return true
	}
	found := newLocator(s.stateDir, s.root, s.results).findStore()
	return found == nil || found.dir != s.dir
}

func isMissing(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// readStore returns nil unless the store id exists.
func readStore(stateDir, id string) *Store {
	s := &Store{stateDir: stateDir, dir: filepath.Join(stateDir, treesDirectory, id)}
	root, err := os.Readlink(filepath.Join(s.dir, rootLink))
	if err != nil {
		return nil
	}
	s.root = root
	encoded, _ := os.Readlink(filepath.Join(s.dir, identityLink))
	stored := &s.storedIdentity
	if _, err := fmt.Sscanf(encoded, identityFormat, &stored.Device, &stored.Inode, &stored.CreatedNanos); err != nil {
		*stored = fsutil.Identity{}
	}
	s.identity = *stored
	return s
}

// saveIdentity binds the store to the directory in which a run is about to start.
func (s *Store) saveIdentity() error {
	if s.identity == s.storedIdentity {
		return nil
	}
	encoded := fmt.Sprintf(identityFormat, s.identity.Device, s.identity.Inode, s.identity.CreatedNanos)
	return replaceSymlink(encoded, filepath.Join(s.dir, identityLink))
}

// locator finds the store of one work tree.
type locator struct {
	stateDir, root string
	identity       fsutil.Identity
	results        ResultFiles
	// probed are the stores in the slots for root, and freeSlot is the path of the slot after them.
	probed   []*Store
	freeSlot string
}

func newLocator(stateDir, root string, results ResultFiles) *locator {
	l := &locator{stateDir: stateDir, root: root, identity: fsutil.GetIdentity(root), results: results}
	for key := root; ; key += "\x00" {
		id := fmt.Sprintf("%.8x", sha256.Sum256([]byte(key)))
		slot := filepath.Join(stateDir, treesDirectory, id)
		target, readlinkErr := os.Readlink(slot)
		if readlinkErr == nil {
			id = target
		}
		if s := readStore(stateDir, id); s != nil {
			l.probed = append(l.probed, s)
		} else if readlinkErr != nil {
			l.freeSlot = slot
			return l
		}
	}
}

// findStore returns nil for a work tree that has no store yet.
func (l *locator) findStore() *Store {
	for _, s := range l.probed {
		if s.root == l.root && s.storedIdentity.Equal(l.identity) {
			return s
		}
	}
	stores, _ := List(l.stateDir, l.results)
	if index := slices.IndexFunc(stores, l.isRenamedFrom); index >= 0 {
		return stores[index]
	}
	recentRuns := l.results.ListRecent(l.root)
	for _, s := range stores {
		if slices.ContainsFunc(recentRuns, s.hasRun) && l.mayBeMovedFrom(s) && !s.followRename() {
			return s
		}
	}
	// A work tree that was replaced, as by a new clone or a restored backup, keeps the runs of its path.
	for _, s := range slices.Backward(l.probed) {
		if s.root == l.root && !s.followRename() {
			return s
		}
	}
	return nil
}

// isRenamedFrom is false while the old path has the same identity, as with a bind mount or a file system snapshot.
func (l *locator) isRenamedFrom(s *Store) bool {
	return l.identity.IsKnown() && s.storedIdentity.Equal(l.identity) &&
		(s.root == l.root || !fsutil.GetIdentity(s.root).Equal(l.identity))
}

// mayBeMovedFrom judges a work tree that has the result files of s, and not its identity. A move changes the
// identity only between file systems, so within one the work tree is a copy.
func (l *locator) mayBeMovedFrom(s *Store) bool {
	isCopy := s.storedIdentity.IsKnown() && l.identity.IsKnown() && s.storedIdentity.Device == l.identity.Device
	return s.root == l.root || !isCopy && isMissing(s.root)
}

func (s *Store) hasRun(key RunKey) bool {
	record, err := s.Load(key.ID)
	return err == nil && record.Result.Started.Equal(key.Started)
}

// followRename reports whether the store's work tree has another name in the same parent directory, and records it.
func (s *Store) followRename() bool {
	if !s.storedIdentity.IsKnown() {
		return false
	}
	parent := filepath.Dir(s.root)
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		sibling := filepath.Join(parent, entry.Name())
		if entry.IsDir() && sibling != s.root && fsutil.GetIdentity(sibling).Equal(s.storedIdentity) {
			s.recordMove(sibling)
			return true
		}
	}
	return false
}
