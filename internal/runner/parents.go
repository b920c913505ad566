package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/review"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/internal/workspace"
	"github.com/cordon/cordon/internal/workspace/merge"
	"github.com/cordon/cordon/sandbox/api"
)

// parentSet describes the runs in api.Request.From.
type parentSet struct {
	// mergedIDs are the parents that the checkout already contains. They are in no other field.
	mergedIDs []int
	// ancestorIDs are all runs whose changes are included, in ascending order.
	ancestorIDs []int
	// snapshotID is the snapshot that the parents share, or "" to start on the current tree.
	snapshotID string
	// changes is set if one parent's changes can be used as they are.
	changes *changeset.Changes
	// toCombine are the parents whose changes must first be rebased or combined, once there is a snapshot.
	toCombine []*store.Record
}

func (r *Runner) loadParents(ctx context.Context, request *api.Request) (*parentSet, error) {
	var records []*store.Record
	for _, name := range request.From {
		parent, err := r.LoadCollected(ctx, name)
		if err != nil {
			return nil, err
		}
		if parent.Result.Review == api.ReviewDiscarded {
			return nil, api.NewInvalidArgumentError(fmt.Sprintf("run %d was discarded", parent.Result.ID),
				"Start from another run, or from your checkout.")
		}
		records = append(records, parent)
	}
	return newParentSet(records, request.Rebase), nil
}

// newParentSet decides which snapshot a run on top of records starts on. With rebase, it is the current tree.
func newParentSet(records []*store.Record, rebase bool) *parentSet {
	parents := &parentSet{}
	var unmerged []*store.Record
	for _, record := range records {
		if record.IsMergedIntoCheckout() {
			parents.mergedIDs = append(parents.mergedIDs, record.Result.ID)
			continue
		}
		unmerged = append(unmerged, record)
		parents.ancestorIDs = append(parents.ancestorIDs, record.ListLineage()...)
	}
	slices.Sort(parents.ancestorIDs)
	parents.ancestorIDs = slices.Compact(parents.ancestorIDs)
	parents.toCombine = selectIndependentParents(unmerged)

	// Only the current tree has a merged parent's changes together with the user's later edits.
	if len(parents.toCombine) == 0 || rebase || len(parents.mergedIDs) > 0 {
		return parents
	}
	first := parents.toCombine[0].Changes
	hasOtherBase := func(parent *store.Record) bool {
		return parent.Result.Imported || parent.Changes.Snapshot != first.Snapshot
	}
	if slices.ContainsFunc(parents.toCombine, hasOtherBase) {
		return parents
	}
	parents.snapshotID = first.Snapshot
	if len(parents.toCombine) == 1 {
		parents.changes = first
		parents.toCombine = nil
	}
	return parents
}

// selectIndependentParents returns the parents that have changes, without those that another one includes.
func selectIndependentParents(parents []*store.Record) []*store.Record {
	included := map[int]bool{}
	for _, parent := range parents {
		for _, id := range parent.Result.From {
			included[id] = true
		}
	}
	var independent []*store.Record
	for _, parent := range parents {
		if !included[parent.Result.ID] && parent.HasChanges() {
			independent = append(independent, parent)
			included[parent.Result.ID] = true
		}
	}
	return independent
}

// inheritChanges makes the changes of the run's parents its own, and returns the conflicts that rebasing them on
// snapshot has left as markers.
func (r *run) inheritChanges(ctx context.Context, snapshot *workspace.ActiveSnapshot) ([]merge.Conflict, error) {
	parents, objects := r.job.parents, r.config.Tree.Objects
	for _, id := range parents.mergedIDs {
		r.record.AddNotes(fmt.Sprintf("Run %d is merged, so this run started on the current tree.", id))
	}
	if len(parents.toCombine) == 0 {
		return nil, nil
	}
	lock, err := objects.Lock(fsutil.Shared)
	if err != nil {
		return nil, fmt.Errorf("lock the object store: %w", err)
	}
	defer lock.Close()

	var combined *changeset.Changes
	var conflicts []merge.Conflict
	var combinedIDs []int
	for _, parent := range parents.toCombine {
		changes := parent.Changes
		if parents.snapshotID == "" {
			rebased, err := r.rebaseParent(ctx, snapshot, parent)
			if err != nil {
				return nil, err
			}
			changes = rebased.Plan
			conflicts = append(conflicts, rebased.Conflicts...)
		}
		if combined != nil {
			commonIDs := slices.DeleteFunc(parent.ListLineage(), func(id int) bool { return !slices.Contains(combinedIDs, id) })
			changes, err = r.combineChanges(ctx, combined, changes, commonIDs)
			if err != nil {
				return nil, review.JoinCauseLines(err)
			}
		}
		combined = changes
		combinedIDs = append(combinedIDs, parent.ListLineage()...)
	}
	if err := objects.Flush(); err != nil {
		return nil, fmt.Errorf("flush the object store: %w", err)
	}
	return conflicts, r.record.Update(func(record *store.Record) { record.Changes = combined })
}

// combineChanges merges two changesets on one snapshot, which both include the runs commonIDs.
func (r *run) combineChanges(
	ctx context.Context,
	ours, theirs *changeset.Changes,
	commonIDs []int,
) (*changeset.Changes, error) {
	records, err := r.config.Tree.Store.LoadWithChanges(commonIDs)
	if err != nil {
		return nil, err
	}
	var common []merge.AncestorChanges
	for _, record := range records {
		common = append(common, review.NewAncestorChanges(record, nil))
	}
	return merge.Combine(ctx, r.config.Tree.Objects, ours, theirs, common)
}

// rebaseParent returns the changes of parent as they would merge into snapshot.
func (r *run) rebaseParent(
	ctx context.Context, snapshot *workspace.ActiveSnapshot, parent *store.Record,
) (*merge.Outcome, error) {
	request, ancestors, err := r.config.Reviewer.NewMergeRequest(parent, *cmp.Or(r.job.mergeCheck, &api.MergeOptions{}))
	if err != nil {
		return nil, err
	}
	request.AllowConflicts = r.job.request.Rebase
	base := merge.Snapshot{ID: snapshot.ID, Dir: snapshot.LowerDirs[0].Dir, Base: snapshot.Base}
	outcome, err := merge.Rebase(ctx, r.config.Tree.Objects, request, base)
	if err != nil {
		return nil, review.JoinCauseLines(
			fmt.Errorf("run %d cannot be rebased on the current tree: %w", parent.Result.ID, err),
		)
	}
	r.record.Mutate(func(record *store.Record) {
		result := &record.Result
		// An ancestor that is merged is now a part of the snapshot.
		for _, ancestor := range ancestors {
			if ancestor.IsMergedIntoCheckout() {
				result.From = slices.DeleteFunc(slices.Clone(result.From), func(id int) bool { return id == ancestor.Result.ID })
			}
		}
		result.AddNotes(fmt.Sprintf("The changes of run %d were rebased on the current tree.", parent.Result.ID))
		result.AddNotes(outcome.Notes...)
		for _, conflict := range outcome.Conflicts {
			result.AddNotes("There was a conflict in " + conflict.String() + ".")
		}
	})
	return outcome, nil
}
