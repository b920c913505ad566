package merge

import (
	"context"
	"fmt"
	"slices"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

// computePlan fills in s.outcome, or returns the reason why the merge is refused.
func (s *session) computePlan(ctx context.Context) error {
	selected, err := s.selectChanges(ctx)
	if err != nil {
		return err
	}
	plan := &changeset.Changes{Directories: selected.Directories}
	s.outcome.Plan = plan
	err = s.planHistory(ctx, selected)
	if s.request.AllowConflicts && api.Explain(err).Reason == api.ReasonMergeConflict {
		s.outcome = Outcome{}
		s.request.Options.Squash = true
		s.addNote("The run's commits conflict with the current branches, so their changes are left uncommitted.")
		return s.computePlan(ctx)
	}
	if err != nil {
		return err
	}
	if err := s.planSideWork(ctx, selected); err != nil {
		return err
	}
	if err := s.planFiles(ctx, selected); err != nil {
		return err
	}
	if err := s.planIndex(ctx, selected); err != nil {
		return err
	}
	s.outcome.FileCount = len(plan.Files)
	expected := s.request.ExpectedPlan
	if expected != nil && (plan.Base != expected.Base || !slices.Equal(plan.Files, expected.Files)) {
		return newConflictError("the checkout changed while the checks ran", "Run the same command again.")
	}
	return s.checkSensitivePaths(ctx, plan.Files, selected)
}

// selectChanges returns a copy of request.Changes reduced to the part that request.Options selects.
func (s *session) selectChanges(ctx context.Context) (*changeset.Changes, error) {
	c := *s.request.Changes
	options := s.request.Options
	for _, path := range options.Only {
		if len(changeset.SelectFiles(c.Files, []string{path})) == 0 {
			return nil, api.NewInvalidArgumentError("the run changed nothing at "+textutil.EscapeLine(path),
				"See what it changed with `"+s.formatCommand("diff", "--stat")+"`.")
		}
	}
	c.Files = changeset.SelectFiles(c.Files, options.Only)
	if err := s.checkNoUnfinishedOperation(); err != nil {
		return nil, err
	}
	s.sideBranches = nil
	if s.host == nil {
		c.Head = c.Base
		c.Refs, c.Stashes, c.Staged = nil, nil, nil
		return &c, nil
	}
	if s.isPartialMerge() {
		s.deferSideWork(&c)
	}
	if options.Squash || len(options.Only) > 0 || (c.SquashOnly != "" && c.HasHistory()) {
		if err := s.squashHistory(ctx, &c); err != nil {
			return nil, err
		}
	}
	return &c, nil
}

func (s *session) isPartialMerge() bool {
	return s.request.Options.Branch != "" || len(s.request.Options.Only) > 0
}

// squashHistory removes the commits from c. Side branches are moved to s.sideBranches
// unless the user's options exclude them, in which case they remain pending.
func (s *session) squashHistory(ctx context.Context, c *changeset.Changes) (err error) {
	if c.Head != c.Base || s.request.Options.Squash {
		c.Staged = selectIndexOnly(c.Staged)
	}
	if c.SquashOnly != "" && c.Head != c.Base {
		s.addNote("The run's commits on %s were squashed: %s.", formatBranch(c.Head.Branch), c.SquashOnly)
	}
	if s.request.AllowConflicts || (!s.isPartialMerge() && !s.request.Options.Squash) {
		err = s.selectSideBranches(ctx, c)
	} else {
		err = s.deferSideBranches(ctx, c)
	}
	c.Head = c.Base
	c.Refs = nil
	return err
}

// checkNoUnfinishedOperation refuses a run that ended during a git operation, unless the options select files only.
func (s *session) checkNoUnfinishedOperation() error {
	operation := s.request.Changes.Unfinished
	if operation == nil {
		return nil
	}
	if s.request.Options.Squash || len(s.request.Options.Only) > 0 {
		s.addNote("The run ended with %s. Its files come as they were, conflict markers included.", operation.Describe())
		return nil
	}
	cause := "the run ended with " + operation.Describe()
	if len(operation.Unmerged) > 0 {
		cause += ":" + formatList(operation.ListUnmergedPaths())
	}
	return newConflictError(cause, fmt.Sprintf(
		"Finish it in a run that starts with `--from %s`, or cancel it with "+
			"`cordon run --from %[1]s -- %s`, and merge that run. `%s` takes the files as they are.",
		s.request.Run, operation.GetAbortCommand(), s.formatCommand("merge", "--squash")))
}
