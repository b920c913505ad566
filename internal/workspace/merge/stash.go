package merge

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/git"
)

// listStashes returns the commits of the user's stashes, newest first.
func (c *checkout) listStashes(ctx context.Context) ([]string, error) {
	if _, err := c.repo.OutputText(ctx, "rev-parse", "--verify", "--quiet", changeset.StashRef); git.ExitedWith(err, 1) {
		return nil, nil
	}
	output, err := c.repo.OutputText(ctx, "rev-list", "--walk-reflogs", changeset.StashRef, "--")
	return strings.Fields(output), err
}

// pushStashes adds stashes, oldest first, to the top of the user's stash list.
func (c *checkout) pushStashes(lock *os.File, stashes []changeset.Stash) error {
	for _, stash := range stashes {
		message := cmp.Or(stash.Message, "Stash from a Cordon run") // git rejects an empty message
		err := c.runUninterruptible(lock, "", "update-ref", "--no-deref", "--create-reflog", "-m", message,
			changeset.StashRef, string(stash.Commit))
		if err != nil {
			return err
		}
	}
	return nil
}

// dropStashes reverses pushStashes. It is idempotent.
func (c *checkout) dropStashes(ctx context.Context, lock *os.File, stashes []changeset.Stash) error {
	for _, stash := range slices.Backward(stashes) {
		existing, err := c.listStashes(ctx)
		if err != nil {
			return err
		}
		index := slices.Index(existing, string(stash.Commit))
		if index < 0 {
			continue
		}
		if err := c.runUninterruptible(lock, "", "stash", "drop", "--quiet", fmt.Sprintf("stash@{%d}", index)); err != nil {
			return err
		}
	}
	return nil
}

// subtractStashes returns the elements of stashes that are not in excluded.
func subtractStashes(stashes, excluded []changeset.Stash) []changeset.Stash {
	return slices.DeleteFunc(slices.Clone(stashes), func(stash changeset.Stash) bool {
		return slices.Contains(excluded, stash)
	})
}

// excludeMergedStashes omits the stashes that an ancestor's merge added, even if the user has since popped them.
func (s *session) excludeMergedStashes(stashes []changeset.Stash) []changeset.Stash {
	for _, ancestor := range s.listMergedAncestors() {
		stashes = subtractStashes(stashes, ancestor.Stashes)
	}
	return stashes
}

// planStashes plans the elements of stashes that the user's stash list lacks.
func (s *session) planStashes(ctx context.Context, stashes []changeset.Stash) error {
	if len(stashes) == 0 {
		return nil
	}
	existing, err := s.host.listStashes(ctx)
	if err != nil {
		return err
	}
	plan := s.outcome.Plan
	plan.Stashes = slices.DeleteFunc(slices.Clone(stashes), func(stash changeset.Stash) bool {
		return slices.Contains(existing, string(stash.Commit))
	})
	for i, stash := range slices.Backward(plan.Stashes) {
		s.addNote("The run's stash is now stash@{%d}: %s", len(plan.Stashes)-1-i, stash.Message)
	}
	return nil
}
