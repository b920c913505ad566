package review

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/internal/workspace/merge"
	"github.com/cordon/cordon/sandbox/api"
)

// maxCommitSubjectLength bounds the default message of the commit that --branch creates.
const maxCommitSubjectLength = 72

// NewMergeRequest returns the request that merges record into the checkout, and the records of its ancestors.
func (r *Reviewer) NewMergeRequest(
	record *store.Record, options api.MergeOptions,
) (merge.Request, []*store.Record, error) {
	ancestors, err := r.Tree.Store.LoadWithChanges(record.Result.From)
	if err != nil {
		return merge.Request{}, nil, fmt.Errorf("load the ancestors of run %d: %w", record.Result.ID, err)
	}
	if options.Message == "" {
		options.Message = textutil.EscapeLine(textutil.Truncate(record.Summarize().Title, maxCommitSubjectLength))
	}
	request := merge.Request{
		Root:     r.Tree.Root,
		StateDir: r.Tree.Store.WorkspaceDir(),
		Run:      strconv.Itoa(record.Result.ID),
		Changes:  record.Changes,
		Options:  options,
	}
	for _, included := range append(slices.Clip(ancestors), record) {
		if len(included.MergedPaths) > 0 {
			request.MergedAncestors = append(request.MergedAncestors, NewAncestorChanges(included, included.MergedPaths))
		}
	}
	return request, ancestors, nil
}

// NewAncestorChanges returns the changes of record at paths, or all of them if paths is empty.
func NewAncestorChanges(record *store.Record, paths []string) merge.AncestorChanges {
	changes := *record.Changes
	changes.Files = changeset.SelectFiles(changes.Files, paths)
	if record.Result.Imported {
		changes.Snapshot = "" // that snapshot holds this clone's history, but the run did not start on it
	}
	return merge.AncestorChanges{Changes: &changes, Run: record.Result.ID, From: record.Result.From, Paths: paths}
}

// JoinCauseLines puts an error that lists one path per line on a single line, as the cause of a result must be.
func JoinCauseLines(err error) error {
	if err == nil {
		return nil
	}
	failure := api.Explain(err)
	failure.Cause = strings.NewReplacer(":\n  ", ": ", "\n  ", "; ").Replace(failure.Cause)
	return &failure
}
