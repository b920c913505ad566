package snapshot

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"time"
)

// Lease is a run's lease on a slot, which protects the slot from updates and from GC.
// Its methods do not require the pool's lock.
type Lease struct {
	*Slot
	// OwnerData is opaque data that the owner needs in order to recover after a crash.
	OwnerData []byte
	pool      Pool
	fileName  string
}

func formatLeaseFileName(owner string) string { return "of-" + url.PathEscape(owner) }

// AcquireLease leases slot to owner, and stores ownerData with the lease.
func (p Pool) AcquireLease(owner string, slot *Slot, ownerData []byte) (*Lease, error) {
	lease := &Lease{Slot: slot, OwnerData: ownerData, pool: p, fileName: formatLeaseFileName(owner)}
	content := append([]byte(slot.Name+"\n"), ownerData...)
	if err := os.WriteFile(p.joinPath(leasesDir, lease.fileName), content, 0o600); err != nil {
		return lease, fmt.Errorf("write snapshot lease: %w", err)
	}
	return lease, nil
}

// readLease returns a lease without its slot's manifest. An incomplete file counts as fs.ErrNotExist.
func (p Pool) readLease(fileName string) (*Lease, error) {
	data, err := os.ReadFile(p.joinPath(leasesDir, fileName))
	if err != nil {
		return nil, fmt.Errorf("read snapshot lease: %w", err)
	}
	slotName, ownerData, isComplete := bytes.Cut(data, []byte("\n"))
	if !isComplete {
		return nil, fmt.Errorf("snapshot lease %s is incomplete: %w", fileName, fs.ErrNotExist)
	}
	return &Lease{Slot: p.newSlot(string(slotName)), OwnerData: ownerData, pool: p, fileName: fileName}, nil
}

// LoadLease returns the lease of owner, or an error that wraps fs.ErrNotExist. It does not require the lock.
func (p Pool) LoadLease(owner string) (*Lease, error) {
	lease, err := p.readLease(formatLeaseFileName(owner))
	if err != nil {
		return nil, err
	}
	lease.Manifest, err = readManifest(lease.manifestPath())
	return lease, err
}

// listLeasedSlots returns the set of the names of leased slots.
func (p Pool) listLeasedSlots() map[string]bool {
	leased := map[string]bool{}
	for _, fileName := range p.listNames(leasesDir) {
		if lease, err := p.readLease(fileName); err == nil {
			leased[lease.Name] = true
		}
	}
	return leased
}

// CreateTempDir creates a new temporary directory. Release removes it if the caller has not.
func (l *Lease) CreateTempDir() (string, error) {
	parent := l.pool.joinPath(tempDir, l.fileName)
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", fmt.Errorf("create the lease's temporary directory: %w", err)
	}
	return os.MkdirTemp(parent, "")
}

// Release ends the lease. If retain is true, Pool.Restore can later rebuild the snapshot.
func (l *Lease) Release(retain bool) error {
	if retain {
		path := l.pool.joinPath(retainedDir, l.Manifest.ID)
		if err := os.Link(l.manifestPath(), path); err != nil && !errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("retain snapshot: %w", err)
		}
		if err := os.Chtimes(path, time.Time{}, time.Now()); err != nil { // starts gcGracePeriod
			return fmt.Errorf("retain snapshot: %w", err)
		}
	}
	err := errors.Join(
		os.RemoveAll(l.pool.joinPath(tempDir, l.fileName)),
		os.RemoveAll(l.pool.joinPath(leasesDir, l.fileName)))
	if err != nil {
		return fmt.Errorf("release snapshot lease: %w", err)
	}
	return nil
}
