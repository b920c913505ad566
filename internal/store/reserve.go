package store

import (
	"crypto/rand"
	"os"
	"path/filepath"

	"github.com/cordon/cordon/internal/fsutil"
)

// reserveSize is enough for a record, and for the metadata that freeing more space takes.
const reserveSize = 1 << 20

// getReservePath is not directly under home, which may be shared and hold a file of that name.
func (s *Store) getReservePath() string { return filepath.Join(s.stateDir, treesDirectory, "reserve") }

// createReserve sets disk space aside for ReleaseReserve, unless that is done already. A run works without it, so
// a failure is ignored.
func (s *Store) createReserve() {
	if _, err := os.Lstat(s.getReservePath()); err == nil {
		return
	}
	data := make([]byte, reserveSize)
	_, _ = rand.Read(data) // zeros take no space on a file system that compresses
	_ = fsutil.WriteFileAtomic(s.getReservePath(), data)
}

// ReleaseReserve frees the space that was set aside for a full disk. The next run sets it aside again.
func (s *Store) ReleaseReserve() { _ = os.Remove(s.getReservePath()) }
