// Package review works on ended runs: it shows, merges, exports, imports and discards their changes, and collects
// garbage. It starts no sandbox. Callers pass only runs whose changes are all collected.
package review

import (
	"fmt"

	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/internal/worktree"
	"github.com/cordon/cordon/sandbox/api"
)

// Reviewer reviews the runs of one work tree. It is safe for concurrent use.
type Reviewer struct {
	Tree   *worktree.Tree
	Notify func(message string)
	// Confirm asks the user a question. If it is nil, the answer is no.
	Confirm func(question string) bool
}

// NewNotEndedError returns the error for an operation that needs run id to have ended.
func NewNotEndedError(id int) error {
	return api.NewInvalidArgumentError(fmt.Sprintf("run %d has not ended", id),
		fmt.Sprintf("Wait for it with `cordon wait %d`, or end it with `cordon stop %[1]d`.", id))
}

// checkChangesRetained fails if garbage collection has freed the changeset of record.
func checkChangesRetained(record *store.Record) error {
	if record.Changes != nil || len(record.Result.Changes) == 0 {
		return nil
	}
	return api.NewInvalidArgumentError(fmt.Sprintf("gc has freed the changes of run %d", record.Result.ID),
		"Its patch may still be in .cordon/results.")
}
