package merge

import (
	"context"

	"github.com/cordon/cordon/internal/changeset"
)

// PrepareExport returns changes in a form that another clone can import. If changes.SquashOnly
// is set, it drops the commits of HEAD and rewrites the others onto the real history.
func PrepareExport(
	ctx context.Context, store *changeset.ObjectStore, changes changeset.Changes,
) (changeset.Changes, error) {
	if changes.SquashOnly == "" {
		return changes, nil
	}
	m, err := newMerger(ctx, store)
	if err != nil {
		return changes, err
	}
	defer m.blobs.Close()
	branches, err := m.listUnsquashableBranches(ctx, &changes)
	if err != nil {
		return changes, err
	}
	branches, stashes, err := newRewriter(m, m.repo, &changes).rewriteRefs(ctx, branches, changes.Stashes, nil)
	if err != nil {
		return changes, err
	}
	for i, branch := range branches {
		if branch.Name == changes.Base.Branch {
			branches[i] = renameBranch(branch)
		}
	}
	changeset.SortRefs(branches)
	if changes.Head != changes.Base {
		changes.Staged = selectIndexOnly(changes.Staged)
	}
	if operation := changes.Unfinished; operation != nil { // its state files refer to the dropped commits
		changes.Unfinished = &changeset.Operation{Command: operation.Command, Unmerged: operation.Unmerged}
	}
	changes.Refs = branches
	changes.Stashes = stashes
	changes.Head = changes.Base
	changes.SquashOnly = ""
	changes.SyntheticBase = ""
	return changes, nil
}
