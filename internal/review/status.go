package review

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/sandbox/api"
)

// maxStatusCount is how many of the newest pending runs get a MergeStatus, so that listing stays fast.
const maxStatusCount = 20

// MergeStatus says what would complicate the merge of a pending run.
type MergeStatus struct {
	// Overlaps are the other pending runs that change some of the same files.
	Overlaps []int
	// Conflicts is true if the run no longer merges cleanly into the checkout.
	Conflicts bool
}

// GetMergeStatuses returns the status of the newest pending runs among summaries, by run ID.
func (r *Reviewer) GetMergeStatuses(ctx context.Context, summaries []api.RunSummary) map[int]MergeStatus {
	var pending []*store.Record
	for _, summary := range slices.Backward(summaries) {
		if summary.Review != api.ReviewPending || len(pending) == maxStatusCount {
			continue
		}
		// A run whose changes cannot be read gets no status. Commands that name it say why.
		record, err := r.Tree.Store.Load(summary.ID)
		if err == nil && record.Changes != nil && !record.HasUncollectedWork() {
			pending = append(pending, record)
		}
	}
	slices.Reverse(pending)
	statuses := map[int]MergeStatus{}
	for _, record := range pending {
		status := MergeStatus{Conflicts: r.hasConflicts(ctx, record)}
		for _, other := range pending {
			if haveOverlap(record, other) {
				status.Overlaps = append(status.Overlaps, other.Result.ID)
			}
		}
		statuses[record.Result.ID] = status
	}
	return statuses
}

// ListResults returns the result of each of summaries, with its merge status.
func (r *Reviewer) ListResults(ctx context.Context, summaries []api.RunSummary) []*api.Result {
	statuses := r.GetMergeStatuses(ctx, summaries)
	results := make([]*api.Result, 0, len(summaries))
	for _, summary := range summaries {
		record, err := r.Tree.Store.Load(summary.ID)
		switch {
		case errors.Is(err, fs.ErrNotExist): // gc has just removed it
		case err != nil:
			results = append(results, newUnreadableResult(summary, err))
		default:
			record.Result.Overlaps = statuses[summary.ID].Overlaps
			record.Result.Conflicts = statuses[summary.ID].Conflicts
			results = append(results, &record.Result)
		}
	}
	return results
}

// newUnreadableResult returns what the index knows of a run whose record could not be read because of cause.
func newUnreadableResult(summary api.RunSummary, cause error) *api.Result {
	result := &api.Result{
		Schema: api.ResultSchema, ID: summary.ID, Name: summary.Name, Review: summary.Review, Started: summary.Started,
	}
	store.SetOutcome(result, cause)
	store.FillLists(result)
	return result
}

// haveOverlap reports whether a and b change the same file. A run does not overlap its ancestors, and a change
// that both inherit from a common ancestor does not count.
func haveOverlap(a, b *store.Record) bool {
	if slices.Contains(a.ListLineage(), b.Result.ID) || slices.Contains(b.ListLineage(), a.Result.ID) {
		return false
	}
	related := slices.ContainsFunc(a.Result.From, func(id int) bool { return slices.Contains(b.Result.From, id) })
	return slices.ContainsFunc(a.Changes.Files, func(file changeset.File) bool {
		other, found := changeset.FindFile(b.Changes.Files, file.Path)
		return found && (!related || other.New != file.New)
	})
}

// hasConflicts previews the merge of record, but only if one of its files has changed in the checkout.
func (r *Reviewer) hasConflicts(ctx context.Context, record *store.Record) bool {
	checkoutChanged := slices.ContainsFunc(record.Changes.Files, func(file changeset.File) bool {
		return !file.Old.MatchesFile(filepath.Join(r.Tree.Root, string(file.Path)))
	})
	if !checkoutChanged {
		return false
	}
	_, err := r.PreviewMerge(ctx, record, &api.MergeOptions{AllowFlagged: true})
	return api.Explain(err).Reason == api.ReasonMergeConflict
}
