package review

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/internal/workspace/merge"
	"github.com/cordon/cordon/sandbox/api"
)

// Diff writes the changes of record to w as a unified diff. For a pending run, it leaves out what an earlier merge
// of the run or of an ancestor has brought.
func (r *Reviewer) Diff(ctx context.Context, record *store.Record, w io.Writer, options changeset.DiffOptions) error {
	if record.Changes == nil {
		return checkChangesRetained(record)
	}
	lock, err := r.Tree.Objects.Lock(fsutil.Shared) // keeps gc from deleting the blobs of a merge preview
	if err != nil {
		return fmt.Errorf("lock the object store: %w", err)
	}
	defer lock.Close()
	remainder, err := r.findUnmergedRemainder(ctx, record)
	if err != nil {
		return err
	}
	if remainder == nil {
		return r.Tree.Objects.Diff(ctx, record.Changes, w, options)
	}
	return r.Tree.Objects.DiffFiles(ctx, remainder.history, remainder.files, w, options)
}

// ListChanges returns the files that Diff shows.
func (r *Reviewer) ListChanges(ctx context.Context, record *store.Record) ([]api.Change, error) {
	lock, err := r.Tree.Objects.Lock(fsutil.Shared)
	if err != nil {
		return nil, fmt.Errorf("lock the object store: %w", err)
	}
	defer lock.Close()
	remainder, err := r.findUnmergedRemainder(ctx, record)
	if err != nil {
		return nil, err
	}
	if remainder == nil {
		return record.Result.Changes, nil
	}
	description, err := r.Tree.Objects.Describe(ctx, &changeset.Changes{Files: remainder.files}, nil)
	if err != nil {
		return nil, fmt.Errorf("describe the unmerged changes of run %d: %w", record.Result.ID, err)
	}
	return description.Changes, nil
}

// unmergedRemainder is what a merge would still bring of a partly merged run.
type unmergedRemainder struct {
	// files are relative to the current checkout.
	files []changeset.File
	// history is the run's changes without the commits and stashes that are already merged.
	history *changeset.Changes
}

// findUnmergedRemainder returns nil unless record is pending and a part of its changes has been merged.
// The caller holds the object store's lock.
func (r *Reviewer) findUnmergedRemainder(ctx context.Context, record *store.Record) (*unmergedRemainder, error) {
	if record.Result.Review != api.ReviewPending || record.Changes == nil {
		return nil, nil
	}
	// Without Squash, the plan omits files that are committed on a branch that is not checked out.
	request, ancestors, err := r.NewMergeRequest(record, api.MergeOptions{AllowFlagged: true, Squash: true})
	if err != nil || len(request.MergedAncestors) == 0 {
		return nil, err
	}
	request.AllowConflicts = true
	outcome, err := merge.Preview(ctx, r.Tree.Objects, request)
	if err != nil {
		r.Notify(fmt.Sprintf("showing all changes of run %d, including merged ones: %v", record.Result.ID, err))
		return nil, ctx.Err()
	}
	files := outcome.Plan.Files
	for _, conflict := range outcome.Conflicts {
		r.Notify("a merge would conflict in " + conflict.String() + "; showing the run's own change there")
		files = slices.DeleteFunc(files, func(file changeset.File) bool { return file.Path == conflict.Path })
		if file, found := changeset.FindFile(record.Changes.Files, conflict.Path); found {
			files = append(files, file)
		}
	}
	changeset.SortFiles(files)
	return &unmergedRemainder{files: files, history: skipMergedHistory(record.Changes, ancestors)}, nil
}

// skipMergedHistory returns a copy of changes without the commits and stashes that a merged ancestor brought.
func skipMergedHistory(changes *changeset.Changes, ancestors []*store.Record) *changeset.Changes {
	remaining := *changes
	remaining.Refs = slices.Clone(changes.Refs)
	remaining.Stashes = slices.Clone(changes.Stashes)
	for _, ancestor := range ancestors {
		if !ancestor.IsMergedIntoCheckout() || ancestor.Changes.Snapshot != changes.Snapshot {
			continue
		}
		remaining.Stashes = slices.DeleteFunc(remaining.Stashes, func(stash changeset.Stash) bool {
			return slices.Contains(ancestor.Changes.Stashes, stash)
		})
		for i, ref := range remaining.Refs {
			for _, merged := range ancestor.Changes.Refs {
				if merged.Name == ref.Name {
					remaining.Refs[i].Old = merged.New
				}
			}
		}
	}
	return &remaining
}
