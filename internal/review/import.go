package review

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/bundle"
	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/internal/workspace"
	"github.com/cordon/cordon/internal/worktree"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

const importedNote = "This run was imported. Its changes were checked here; " +
	"the rest of this report is what the file says."

// Import stores the bundle in source as a pending run. Its changes are validated as a sandbox's are, under rules.
func (r *Reviewer) Import(ctx context.Context, source io.Reader, rules policy.Files) (*api.Result, error) {
	reader, err := bundle.Open(source)
	if err != nil {
		return nil, err
	}
	// The run starts as discarded, so that after a crash recovery does not offer half of it for merging.
	run, err := r.Tree.Store.Create(&store.Record{Result: api.Result{
		Schema: api.ResultSchema, State: api.StateRunning, Review: api.ReviewDiscarded, Started: reader.Result.Started,
	}}, "")
	if err != nil {
		return nil, err
	}
	defer run.Release()
	// The snapshot retains the history that the run's commits build on. No sandbox starts on it.
	options := workspace.Options{StateDirs: r.Tree.ListPrivateDirs()}
	snapshot, err := r.Tree.Workspace.Prepare(ctx, worktree.GetLeaseName(run.Result.ID), options)
	if err != nil {
		return nil, errors.Join(err, run.Abandon())
	}
	if err := r.importChanges(ctx, run, snapshot, reader, rules); err != nil {
		return nil, errors.Join(err, snapshot.Release(false), run.Abandon())
	}
	run.Finalized = true
	return &run.Result, errors.Join(snapshot.Release(run.HasChanges()), r.Tree.SaveResult(run))
}

// importChanges validates the content of reader against snapshot, and saves it in run.
func (r *Reviewer) importChanges(
	ctx context.Context, run *store.Run, snapshot *workspace.ActiveSnapshot, reader *bundle.Reader, rules policy.Files,
) error {
	lock, err := r.Tree.Objects.Lock(fsutil.Shared)
	if err != nil {
		return fmt.Errorf("lock the object store: %w", err)
	}
	defer lock.Close()
	commitsDir := run.Path("commits")
	if err := os.Mkdir(commitsDir, 0o700); err != nil {
		return err
	}
	defer os.RemoveAll(commitsDir)

	files := bundle.Files{Audit: run.Path(store.AuditFile), Commits: filepath.Join(commitsDir, workspace.ImportedPackPath)}
	if err := reader.Unpack(r.Tree.Objects.WriteBlob, files); err != nil {
		return err
	}
	if err := snapshot.ImportChanges(ctx, &reader.Changes, rules, commitsDir); err != nil {
		return err
	}
	if err := r.Tree.Objects.Flush(); err != nil {
		return fmt.Errorf("flush the object store: %w", err)
	}
	run.Changes = &reader.Changes
	run.Result = sanitizeImportedResult(reader.Result, run.Result.ID, run.Changes)
	if err := r.Tree.DescribeChanges(ctx, run); err != nil {
		return err
	}
	return run.Save()
}

// sanitizeImportedResult returns result as run id, without the fields by which another clone could mislead a merge.
func sanitizeImportedResult(result api.Result, id int, changes *changeset.Changes) api.Result {
	outcome := result.Err()
	if outcome != nil && strings.Trim(string(result.Reason), "abcdefghijklmnopqrstuvwxyz_") != "" {
		outcome = errors.New(result.Cause)
	}
	if api.ValidateName(result.Name) != nil {
		result.Name = ""
	}
	result.Schema = api.ResultSchema
	result.ID = id
	result.Imported = true
	result.Review = api.ReviewNone
	result.BaseCommit = string(changes.Base.Commit)
	result.Changes, result.Commits, result.Stashes = nil, nil, nil
	result.From, result.Ports, result.Overlaps = nil, nil, nil
	result.Conflicts = false
	result.Notes = slices.Insert(result.Notes, 0, importedNote)
	store.SetOutcome(&result, outcome)
	return result
}
