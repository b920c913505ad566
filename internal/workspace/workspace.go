// Package workspace snapshots a work tree for a sandbox, and collects the sandbox's changes as a changeset.
package workspace

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/workspace/gitdir"
	"github.com/cordon/cordon/internal/workspace/merge"
	"github.com/cordon/cordon/internal/workspace/snapshot"
	"github.com/cordon/cordon/policy"
)

// Workspace is a work tree with its snapshot pool and object store.
type Workspace struct {
	root, stateDir string
	pool           snapshot.Pool
	store          *changeset.ObjectStore
}

// Options select the content of a snapshot, and restrict the changes that are collected from it.
// They are stored with the lease, so the JSON keys must not change.
type Options struct {
	Files policy.Files `json:"Files"`
	// NoHistory replaces the git history with one synthetic commit.
	NoHistory bool `json:"NoHistory"`
	// Dependencies adds the installed dependency directories, which only the host image can run.
	Dependencies bool `json:"Dependencies"`
	// SnapshotID is the ID of an earlier snapshot to use in place of the current work tree.
	SnapshotID string `json:"Snapshot"`
	// StateDirs lists Cordon's state directories. Those inside the work tree are excluded.
	StateDirs []string `json:"Private"`
	// Progress is called during a long copy, from one goroutine at a time. It may be nil.
	Progress func(done, total int) `json:"-"`
}

// Open returns the workspace of the work tree at root. stateDir belongs to that work tree alone.
func Open(root, stateDir string) *Workspace {
	return &Workspace{
		root:     root,
		stateDir: stateDir,
		pool:     snapshot.Pool{Root: root, Dir: filepath.Join(stateDir, "snapshots")},
		store:    changeset.Open(root, stateDir),
	}
}

// Prepare returns a snapshot that is leased to owner. The lease survives a crash, and ends with Release.
func (w *Workspace) Prepare(ctx context.Context, owner string, options Options) (*ActiveSnapshot, error) {
	encodedOptions, err := json.Marshal(options)
	if err != nil {
		return nil, fmt.Errorf("encode snapshot options: %w", err)
	}
	mergeLock, err := merge.LockShared(ctx, w.root, w.stateDir)
	if err != nil {
		return nil, err
	}
	defer mergeLock.Close()
	poolLock, err := w.pool.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer poolLock.Close()

	s := w.newSnapshotter(options)
	var slot *snapshot.Slot
	var omittedFiles []string
	if options.SnapshotID != "" {
		slot, omittedFiles, err = s.restoreSnapshot(ctx)
	} else {
		slot, err = s.takeSnapshot(ctx)
	}
	if err != nil {
		return nil, err
	}
	lease, err := w.pool.AcquireLease(owner, slot, encodedOptions)
	if err != nil {
		return nil, err
	}
	return s.newActiveSnapshot(lease, omittedFiles), nil
}

// Reopen returns the snapshot that is leased to owner, for collection after
// a crash. If there is none, the error wraps fs.ErrNotExist.
func (w *Workspace) Reopen(_ context.Context, owner string) (*ActiveSnapshot, error) {
	lease, err := w.pool.LoadLease(owner)
	if err != nil {
		return nil, err
	}
	var options Options
	if err := json.Unmarshal(lease.OwnerData, &options); err != nil {
		return nil, fmt.Errorf("decode the snapshot options of %s: %w", owner, err)
	}
	return w.newSnapshotter(options).newActiveSnapshot(lease, nil), nil
}

// GC removes the snapshots and objects that neither a lease nor retained refers to, and returns their size in bytes.
func (w *Workspace) GC(ctx context.Context, retained []*changeset.Changes) (freedSize int64, err error) {
	lock, err := w.pool.Lock(ctx)
	if err != nil {
		return 0, err
	}
	defer lock.Close()
	snapshotIDs := w.pool.ListLeasedOrigins()
	for _, changes := range retained {
		snapshotIDs = append(snapshotIDs, changes.Snapshot)
	}
	// The store is first, because it reads the pool's packs to find what its commits reach.
	storeSize, storeErr := w.store.GC(ctx, retained)
	poolSize, poolErr := w.pool.GC(snapshotIDs, gitdir.ListReusablePacks(w.pool.ObjectsDir()))
	return storeSize + poolSize, errors.Join(storeErr, poolErr)
}
