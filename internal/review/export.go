package review

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/cordon/cordon/internal/bundle"
	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/internal/workspace/merge"
	"github.com/cordon/cordon/sandbox/api"
)

// acquireWithChanges locks run id, which must still have its changeset.
func (r *Reviewer) acquireWithChanges(id int) (*store.Run, error) {
	run, err := r.Tree.Store.Acquire(id, fsutil.Exclusive)
	if err != nil {
		return nil, err
	}
	if err := checkChangesRetained(run.Record); err != nil {
		run.Release()
		return nil, err
	}
	return run, nil
}

// Export writes the result, changes and audit log of run id to w, as a bundle.
func (r *Reviewer) Export(ctx context.Context, id int, w io.Writer) error {
	run, err := r.acquireWithChanges(id)
	if err != nil {
		return err
	}
	defer run.Release()
	lock, err := r.Tree.Objects.Lock(fsutil.Shared)
	if err != nil {
		return fmt.Errorf("lock the object store: %w", err)
	}
	defer lock.Close()
	changes, err := merge.PrepareExport(ctx, r.Tree.Objects, *cmp.Or(run.Changes, &changeset.Changes{}))
	if err != nil {
		return err
	}
	files := bundle.Files{Audit: run.Path(store.AuditFile), Commits: run.Path("export.pack")}
	defer os.Remove(files.Commits)
	return bundle.Write(ctx, w, bundle.Manifest{Result: run.Result, Changes: changes}, r.Tree.Objects, files)
}

// WriteAttestationInputs writes what a receipt for run id hashes: its patch and its audit log. It fails if the
// audit log is incomplete.
func (r *Reviewer) WriteAttestationInputs(id int, patch, audit io.Writer) (*api.Result, error) {
	run, err := r.acquireWithChanges(id)
	if err != nil {
		return nil, err
	}
	defer run.Release()
	if run.Result.AuditError != "" {
		return nil, api.NewInvalidArgumentError(
			fmt.Sprintf("the audit log of run %d is incomplete: %s", id, run.Result.AuditError),
			"A receipt needs every event. Make room in the state directory, and run the task again.")
	}
	if _, err := store.CopyFile(patch, run.Path(store.PatchFile), 0); err != nil {
		return nil, err
	}
	return &run.Result, r.WriteAudit(id, audit)
}
