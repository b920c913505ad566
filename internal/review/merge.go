package review

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/internal/workspace/merge"
	"github.com/cordon/cordon/sandbox/api"
)

// MergeResult says what a merge did.
type MergeResult struct {
	Run int `json:"run"`
	// Review is still pending after a merge that brought only a part.
	Review api.Review `json:"review"`
	// AlreadyMerged is true if an earlier merge had brought the run, so that this one did nothing.
	AlreadyMerged bool     `json:"already,omitempty"`
	Files         int      `json:"files"`
	Commits       int      `json:"commits"`
	Branch        string   `json:"branch,omitempty"`
	Notes         []string `json:"notes,omitempty"`
	// Warning names the uncommitted content that the merge removed. It is also one of Notes.
	Warning string `json:"warning,omitempty"`
}

// Merge brings the changes of run id into the checkout, all or nothing. If expected is not nil, the merge fails
// unless it would write exactly that, as PreviewMerge returned it.
func (r *Reviewer) Merge(
	ctx context.Context, id int, options api.MergeOptions, expected *changeset.Changes,
) (*MergeResult, error) {
	run, err := r.Tree.Store.Acquire(id, fsutil.Exclusive)
	if err != nil {
		return nil, err
	}
	defer run.Release()
	switch state := run.Result.Review; state {
	case api.ReviewDiscarded:
		return nil, api.NewInvalidArgumentError(fmt.Sprintf("run %d was discarded", id), "Run the task again.")
	case api.ReviewNone, api.ReviewMerged:
		return &MergeResult{Run: id, Review: state, AlreadyMerged: state == api.ReviewMerged, Branch: run.MergedTo}, nil
	}
	result, err := r.MergeLocked(ctx, run, options, expected)
	if result == nil {
		return nil, err
	}
	err = errors.Join(err, r.Tree.SaveResult(run))
	if err != nil {
		return result, fmt.Errorf("run %d was merged, but that could not be recorded: %w", id, err)
	}
	return result, nil
}

// MergeLocked is Merge for a pending run whose lock the caller holds. It saves the records of the run's ancestors,
// and changes the run's own only in memory. The result is nil if nothing was merged.
func (r *Reviewer) MergeLocked(
	ctx context.Context, run *store.Run, options api.MergeOptions, expected *changeset.Changes,
) (*MergeResult, error) {
	tree, found := r.Tree.Relocate()
	if !found {
		return nil, api.NewError(api.ReasonMergeConflict,
			"nothing was merged, because the work tree at "+r.Tree.Root+" was removed or replaced",
			"The run stays pending. `cordon list --all` shows it.")
	}
	r = &Reviewer{Tree: tree, Notify: r.Notify, Confirm: r.Confirm}

	// Runs are locked from newer to older, so two merges cannot deadlock.
	var ancestors []*store.Run
	for _, id := range slices.Backward(run.Result.From) {
		ancestor, err := r.Tree.Store.Acquire(id, fsutil.Exclusive)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("lock run %d: %w", id, err)
		}
		defer ancestor.Release()
		ancestors = append(ancestors, ancestor)
	}
	request, _, err := r.NewMergeRequest(run.Record, options)
	if err != nil {
		return nil, err
	}
	request.ExpectedPlan = expected
	outcome, err := r.executeWithConfirmation(ctx, merge.Apply, &request)
	if err != nil {
		return nil, err
	}
	markMerged(run.Record, options, outcome.Partial)
	ancestorNotes, err := r.markAncestorsMerged(run, ancestors, options, outcome.Partial)
	return &MergeResult{
		Run:     run.Result.ID,
		Review:  run.Result.Review,
		Files:   outcome.FileCount,
		Commits: outcome.CommitCount,
		Branch:  outcome.Branch,
		Notes:   slices.Concat(outcome.Notes, ancestorNotes, listLeftOutRefs(&run.Result)),
		Warning: outcome.Warning,
	}, err
}

// markAncestorsMerged records that merging run has brought the changes of its ancestors into the checkout.
func (r *Reviewer) markAncestorsMerged(
	run *store.Run, ancestors []*store.Run, options api.MergeOptions, partial bool,
) (notes []string, err error) {
	if options.Branch != "" {
		return nil, nil
	}
	for _, ancestor := range ancestors {
		if ancestor.Changes == nil || slices.Contains(ancestor.MergedPaths, ".") {
			continue
		}
		hasMoreWork := merge.HasOmittedGitState(ancestor.Changes, run.Changes)
		if hasMoreWork {
			notes = append(notes, fmt.Sprintf("Run %d stays pending, because it has branches, stashes or staged "+
				"content that this run lacks. Bring them with `cordon merge %[1]d`.", ancestor.Result.ID))
		}
		markMerged(ancestor.Record, options, partial || hasMoreWork)
		err = errors.Join(err, r.Tree.SaveResult(ancestor))
	}
	return notes, err
}

// markMerged records a merge with options in record. After a partial merge, the run stays pending.
func markMerged(record *store.Record, options api.MergeOptions, partial bool) {
	if !partial && record.Result.Review == api.ReviewPending {
		record.Result.Review = api.ReviewMerged
		record.MergedTo = options.Branch
	}
	switch {
	case options.Branch != "":
	case len(options.Only) > 0:
		record.MergedPaths = append(record.MergedPaths, options.Only...)
	default:
		record.MergedPaths = []string{"."}
	}
}

// listLeftOutRefs returns a note for each of the first few refs that the run changed and that no merge brings.
func listLeftOutRefs(result *api.Result) []string {
	const maxNoteCount = 10
	var notes []string
	for _, entry := range result.LeftOut {
		ref, isRef := strings.CutPrefix(entry.Path, ".git/refs/")
		if isRef && len(notes) < maxNoteCount {
			notes = append(notes, textutil.EscapeLine(strings.TrimSpace("Left out refs/"+ref+": "+entry.Why+". "+entry.Fix)))
		}
	}
	return notes
}

// PreviewMerge returns what merging record would write, or the error that would stop it. If the user accepts
// flagged files, it sets options.AllowFlagged.
func (r *Reviewer) PreviewMerge(
	ctx context.Context, record *store.Record, options *api.MergeOptions,
) (*changeset.Changes, error) {
	request, _, err := r.NewMergeRequest(record, *options)
	if err != nil {
		return nil, err
	}
	outcome, err := r.executeWithConfirmation(ctx, merge.Preview, &request)
	if err != nil {
		return nil, err
	}
	options.AllowFlagged = request.Options.AllowFlagged
	return outcome.Plan, nil
}

// mergeOperation is merge.Apply or merge.Preview.
type mergeOperation func(context.Context, *changeset.ObjectStore, merge.Request) (*merge.Outcome, error)

// execute calls operation with the object store locked, so that gc cannot delete the objects that it creates.
func (r *Reviewer) execute(
	ctx context.Context,
	operation mergeOperation,
	request merge.Request,
) (*merge.Outcome, error) {
	lock, err := r.Tree.Objects.Lock(fsutil.Shared)
	if err != nil {
		return nil, fmt.Errorf("lock the object store: %w", err)
	}
	defer lock.Close()
	return operation(ctx, r.Tree.Objects, request)
}

// executeWithConfirmation calls execute, and calls it again if the user accepts the flagged files that stopped it.
func (r *Reviewer) executeWithConfirmation(
	ctx context.Context, operation mergeOperation, request *merge.Request,
) (*merge.Outcome, error) {
	outcome, err := r.execute(ctx, operation, *request)
	if api.Explain(err).Reason != api.ReasonNeedsReview || r.Confirm == nil {
		return outcome, err
	}
	question := "the run changed files that are executed automatically:\n  " +
		strings.Join(outcome.Flagged, "\n  ") + "\nMerge it?"
	if !r.Confirm(question) {
		return outcome, err
	}
	request.Options.AllowFlagged = true
	return r.execute(ctx, operation, *request)
}

// SelectOnlyPending returns the number of the one pending run among summaries. It fails for none or several.
func SelectOnlyPending(summaries []api.RunSummary) (string, error) {
	var ids []string
	for _, summary := range summaries {
		if summary.Review == api.ReviewPending {
			ids = append(ids, strconv.Itoa(summary.ID))
		}
	}
	switch len(ids) {
	case 0:
		return "", api.NewInvalidArgumentError("no run is pending", "`cordon list` shows the runs.")
	case 1:
		return ids[0], nil
	default:
		return "", api.NewInvalidArgumentError(
			fmt.Sprintf("%d runs are pending: %s", len(ids), textutil.Truncate(strings.Join(ids, ", "), 80)),
			fmt.Sprintf("Name one, as in `cordon merge %s`.", ids[len(ids)-1]))
	}
}
