package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"syscall"
	"time"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/internal/workspace"
	"github.com/cordon/cordon/internal/workspace/merge"
	"github.com/cordon/cordon/internal/worktree"
	"github.com/cordon/cordon/sandbox/api"
)

const (
	// recoveryTimeout bounds the recovery that precedes every command, so that an unresponsive engine cannot block
	// `cordon list`. A command that needs the run's changes collects them without a timeout.
	recoveryTimeout = 10 * time.Second
	// recoveryBackoff is how long a Runner waits before it repeats a failed recovery that no command needs.
	recoveryBackoff = time.Minute

	lostSandboxNote = "The sandbox no longer existed when the run was recovered. Any changes made in it are lost."
	collectedNote   = "The changes were collected after the run had ended."
)

var errRecoveryTimeout = api.NewError(api.ReasonSandboxFailed,
	fmt.Sprintf("recovery did not finish within %v", recoveryTimeout),
	"`cordon diff RUN` and `cordon merge RUN` wait for as long as it takes.")

// recoveryFailures holds the last failed recovery of each run.
type recoveryFailures struct {
	mutex sync.Mutex
	byRun map[int]recoveryFailure
}

type recoveryFailure struct {
	err  error
	time time.Time
}

func (f *recoveryFailures) add(id int, err error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.byRun == nil {
		f.byRun = map[int]recoveryFailure{}
	}
	f.byRun[id] = recoveryFailure{err: err, time: time.Now()}
}

// findSince returns the error of run id's last recovery if that failed after since, and otherwise nil.
func (f *recoveryFailures) findSince(id int, since time.Time) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if failure := f.byRun[id]; failure.time.After(since) {
		return failure.err
	}
	return nil
}

// Recover finalizes the runs whose supervisor has died, and rolls back an interrupted merge.
func (r *Runner) Recover(ctx context.Context) error {
	_, err := r.ListSummaries(ctx, func(api.RunSummary) bool { return false })
	return err
}

// recoverRuns finalizes those of the runs in ids that have no supervisor, and reports whether there was one.
// A failure goes to Notify, since it must not stop the current command.
func (r *Runner) recoverRuns(ctx context.Context, ids []int) (found bool) {
	tree := r.config.Tree
	if err := merge.Recover(context.WithoutCancel(ctx), tree.Root, tree.Store.WorkspaceDir()); err != nil {
		r.config.Notify("could not roll back an unfinished merge: " + err.Error())
	}
	if len(ids) == 0 {
		return false
	}
	ctx, cancel := context.WithTimeoutCause(ctx, recoveryTimeout, errRecoveryTimeout)
	defer cancel()
	for _, id := range ids {
		if r.recoveryFailures.findSince(id, time.Now().Add(-recoveryBackoff)) != nil {
			continue
		}
		err := r.recoverRun(ctx, id, fsutil.NoWait)
		if errors.Is(err, fsutil.ErrLocked) {
			continue
		}
		found = true
		if err != nil {
			r.recoveryFailures.add(id, err)
			r.config.Notify(fmt.Sprintf("run %d is not recovered yet: %v", id, err))
		}
	}
	return found
}

// recoverRun locks run id with mode and finalizes it. A run that no longer exists needs no recovery.
func (r *Runner) recoverRun(ctx context.Context, id int, mode fsutil.LockMode) error {
	record, err := r.config.Tree.Store.Acquire(id, mode)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer record.Release()
	if record.Finalized {
		return record.Save() // only the index was out of date
	}
	if err := r.Finalize(ctx, record); err != nil {
		return err
	}
	r.config.Notify(fmt.Sprintf("recovered run %d; `cordon show %[1]d` has its result", id))
	return nil
}

// Finalize does what the supervisor of record left undone: it collects and removes the sandboxes, and writes the
// result. Cancelling ctx stops the first two; the result then says that the changes are not collected.
func (r *Runner) Finalize(ctx context.Context, record *store.Run) error {
	outcome := record.Result.Err()
	if !record.Result.State.Ended() {
		const cause = "its cordon process was killed, or the machine stopped"
		outcome = &api.Error{Reason: api.ReasonInterrupted, Signal: syscall.SIGKILL, Cause: cause}
		record.Result.Attempts = max(record.Result.Attempts, 1)
	}
	auditLog := record.OpenAuditLog()
	if err := auditLog.Replay(); err != nil {
		record.AddNotes("The audit log could not be read in full: " + err.Error())
	}
	snapshot, recoverErr := r.reopenSnapshot(ctx, record)
	if recoverErr == nil {
		sandboxes := &lifecycle{config: r.config, record: record, auditLog: auditLog, snapshot: snapshot}
		recoverErr = sandboxes.recoverSandboxes(ctx)
	}
	if recoverErr != nil && ctx.Err() != nil {
		recoverErr = context.Cause(ctx)
	}
	_, err := r.writeOutcome(context.WithoutCancel(ctx), finalization{
		record: record, auditLog: auditLog, snapshot: snapshot, outcome: outcome,
	})
	if recoverErr != nil || record.Finalized {
		return recoverErr // for a finalized run, err is its own outcome
	}
	return err
}

// reopenSnapshot returns the snapshot that record has leased. It returns nil if there is none, or if an unreadable
// one is not needed.
func (r *Runner) reopenSnapshot(ctx context.Context, record *store.Run) (*workspace.ActiveSnapshot, error) {
	snapshot, err := r.config.Tree.Workspace.Reopen(ctx, worktree.GetLeaseName(record.Result.ID))
	switch {
	case err == nil:
		record.Result.BaseCommit = string(snapshot.Base.Commit)
		return snapshot, nil
	case errors.Is(err, fs.ErrNotExist) || !record.HasUncollectedWork():
		return nil, nil
	default:
		return nil, fmt.Errorf("reopen the snapshot: %w", err)
	}
}

// recoverSandboxes takes each sandbox from its stored state to store.SandboxRemoved.
func (l *lifecycle) recoverSandboxes(ctx context.Context) error {
	var errs []error
	for _, sandbox := range l.record.Sandboxes {
		if sandbox.State != store.SandboxRemoved {
			errs = append(errs, l.recoverSandbox(ctx, sandbox))
		}
	}
	return errors.Join(errs...)
}

func (l *lifecycle) recoverSandbox(ctx context.Context, sandbox *store.Sandbox) error {
	// The guest ends its workload when the supervisor's stream closes.
	if sandbox.State == store.SandboxStarted {
		if err := l.record.Transition(sandbox, store.SandboxExited, false); err != nil {
			return err
		}
	}
	neverStarted := l.snapshot == nil && sandbox.State == store.SandboxCreated
	if l.record.IsDirty(sandbox) && !neverStarted {
		err := l.collectFromEngine(ctx, sandbox, l.commitChanges)
		switch {
		case errors.Is(err, engine.ErrSandboxNotFound): // the only error for which work is given up
			if sandbox.State != store.SandboxCreated {
				l.record.AddNotes(lostSandboxNote)
			}
		case err != nil:
			return err
		case l.record.Result.Uncollected:
			l.record.AddNotes(collectedNote)
		}
	}
	return l.removeSandbox(ctx, sandbox)
}
