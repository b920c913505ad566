package store

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/sandbox/api"
)

// Run is a record whose lock this process holds.
type Run struct {
	*Record
	// Mutex guards Record. The methods that take a function, a sandbox or notes lock it; the others do not.
	Mutex sync.Mutex

	store *Store
	lock  *os.File
	// reserved is the entry for the first task sandbox, until RegisterSandbox returns it.
	reserved *Sandbox
}

// Acquire locks run id and reads its record. With fsutil.NoWait, it returns fsutil.ErrLocked for a run that another
// process has locked.
func (s *Store) Acquire(id int, mode fsutil.LockMode) (*Run, error) {
	lock, err := fsutil.Lock(s.getLockPath(id), fsutil.Exclusive|mode)
	if err != nil {
		return nil, err
	}
	record, err := s.Load(id)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return &Run{Record: record, store: s, lock: lock}, nil
}

// getLockPath returns the directory of run id. The trailing dot keeps a lock from creating a file in place of a
// directory that does not exist.
func (s *Store) getLockPath(id int) string { return s.Dir(id) + "/." }

// WaitUntilUnlocked returns once no process holds the lock of run id.
func (s *Store) WaitUntilUnlocked(ctx context.Context, id int) error {
	lock, err := fsutil.LockContext(ctx, s.getLockPath(id), fsutil.Exclusive)
	if err != nil {
		return err
	}
	return fsutil.Unlock(lock)
}

// ChooseLockMode waits for the lock of an ended run, which other commands hold only briefly, and not for a
// supervisor's.
func ChooseLockMode(summary api.RunSummary) fsutil.LockMode {
	if summary.State.Ended() {
		return fsutil.Exclusive
	}
	return fsutil.Exclusive | fsutil.NoWait
}

// Release unlocks the run.
func (r *Run) Release() { _ = fsutil.Unlock(r.lock) }

// Path returns the path of the run's file name.
func (r *Run) Path(name string) string { return r.store.Path(r.Result.ID, name) }

// Mutate changes the record in memory. The next save stores the change.
func (r *Run) Mutate(change func(*Record)) {
	r.Mutex.Lock()
	defer r.Mutex.Unlock()
	change(r.Record)
}

// Update changes the record and saves it.
func (r *Run) Update(change func(*Record)) error {
	r.Mutex.Lock()
	defer r.Mutex.Unlock()
	change(r.Record)
	return r.Save()
}

// AddNotes adds notes to the result, in memory.
func (r *Run) AddNotes(notes ...string) {
	r.Mutate(func(record *Record) { record.Result.AddNotes(notes...) })
}

// Save writes the record and its row in the index.
func (r *Run) Save() error {
	// The index may call a finalized run unfinalized, since recovery corrects that. The reverse would hide a run
	// from recovery.
	writeRow := func() error { return r.store.writeRow(r.Summarize()) }
	steps := []func() error{writeRow, r.writeRecord}
	if r.Finalized {
		slices.Reverse(steps)
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return fmt.Errorf("save run %d: %w", r.Result.ID, err)
		}
	}
	return nil
}

// writeRecord calls fsync only for a record with changes. Beside another writer, fsync makes a run six times slower.
func (r *Run) writeRecord() error {
	data, err := json.Marshal(r.Record)
	if err != nil {
		return err
	}
	if r.HasChanges() {
		return fsutil.WriteFileSync(r.Path(recordFile), data)
	}
	return fsutil.WriteFileAtomic(r.Path(recordFile), data)
}

// Delete removes the run. Its number is never used again.
func (r *Run) Delete() error { return r.store.Delete(r.Result.ID) }

// Abandon removes a run that is to have no result, and frees its number if that is the highest. If one of its
// sandboxes could not be removed, the record stays as a discarded run, so that recovery tries again.
func (r *Run) Abandon() error {
	r.DropReservation()
	if !r.HasSandboxes() {
		return r.store.delete(r.Result.ID, true)
	}
	r.Result.Review = api.ReviewDiscarded
	SetOutcome(&r.Result, api.NewError(api.ReasonSandboxFailed, "its sandbox could not be removed", ""))
	return r.Save()
}

// Strip frees the run's changes and files. The record and the audit log stay.
func (r *Run) Strip() error {
	entries, err := os.ReadDir(r.Path(""))
	// The files go first, since on a full disk that makes room for the record.
	for _, entry := range entries {
		if name := entry.Name(); name != recordFile && name != AuditFile {
			err = errors.Join(err, fsutil.RemoveAll(r.Path(name)))
		}
	}
	if err != nil || r.Changes == nil {
		return err
	}
	r.Changes = nil
	return r.Save()
}

// newSandbox returns the entry for a sandbox of the run, with an ID that is unique across machines.
func (r *Run) newSandbox(engineName string, role SandboxRole) *Sandbox {
	id := "cordon-" + strings.ToLower(rand.Text()[:16])
	return &Sandbox{Ref: engine.SandboxRef{ID: id, Dir: r.Path(id)}, Engine: engineName, Role: role, State: SandboxCreated}
}

// RegisterSandbox stores an entry for a sandbox before the sandbox exists, so that a crash leaves nothing that
// recovery cannot find.
func (r *Run) RegisterSandbox(engineName string, role SandboxRole) (*Sandbox, error) {
	r.Mutex.Lock()
	defer r.Mutex.Unlock()
	if reserved := r.reserved; reserved != nil && reserved.Role == role && reserved.Engine == engineName {
		r.reserved = nil
		return reserved, nil
	}
	sandbox := r.newSandbox(engineName, role)
	r.Sandboxes = append(r.Sandboxes, sandbox)
	if err := r.Save(); err != nil {
		r.Sandboxes = r.Sandboxes[:len(r.Sandboxes)-1]
		return nil, err
	}
	return sandbox, nil
}

// DropReservation deletes the entry that Store.Create reserved, if it was never used.
func (r *Run) DropReservation() {
	r.Sandboxes = slices.DeleteFunc(r.Sandboxes, func(sandbox *Sandbox) bool { return sandbox == r.reserved })
	r.reserved = nil
}

// Transition moves sandbox to next. With save, it also saves the record, and a failed save undoes the transition.
func (r *Run) Transition(sandbox *Sandbox, next SandboxState, save bool) error {
	r.Mutex.Lock()
	defer r.Mutex.Unlock()
	return r.transitionLocked(sandbox, next, save)
}

// transitionLocked is the only function that changes the state of a sandbox.
func (r *Run) transitionLocked(sandbox *Sandbox, next SandboxState, save bool) error {
	previous := sandbox.State
	if !slices.Contains(transitions[previous], next) {
		return &TransitionError{SandboxID: sandbox.Ref.ID, From: previous, To: next}
	}
	sandbox.State = next
	if !save {
		return nil
	}
	err := r.Save()
	if err != nil {
		sandbox.State = previous
	}
	return err
}

// CommitChanges makes changes the run's changeset and moves sandbox to SandboxCollected, both or neither.
func (r *Run) CommitChanges(sandbox *Sandbox, changes *changeset.Changes) error {
	r.Mutex.Lock()
	defer r.Mutex.Unlock()
	previous := r.Changes
	// If there were no changes and are none, a crash before the next save loses nothing.
	save := r.HasChanges() || !changes.IsEmpty()
	r.Changes = changes
	err := r.transitionLocked(sandbox, SandboxCollected, save)
	if err != nil {
		r.Changes = previous
	}
	return err
}
