package merge

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/git"
	"github.com/cordon/cordon/internal/textutil"
)

// listSideBranches returns the side branches of c: those with commits that its final HEAD does not contain.
func listSideBranches(ctx context.Context, repo git.Repo, c *changeset.Changes) ([]changeset.Ref, error) {
	head := c.Head.Commit
	if c.Head == c.Base {
		head = cmp.Or(c.SyntheticBase, head)
	}
	var branches []changeset.Ref
	for _, ref := range c.Refs {
		isContained, err := isAncestor(ctx, repo, ref.New, head)
		if err != nil {
			return nil, err
		}
		if !isContained {
			branches = append(branches, ref)
		}
	}
	return branches, nil
}

// listCommittedOnlyFiles returns the files that the run committed on HEAD and that
// c.Files has no content for, because the run then deleted or restored them in the work tree.
func (m *merger) listCommittedOnlyFiles(
	ctx context.Context, repo git.Repo, c *changeset.Changes,
) ([]changeset.File, error) {
	isHeadTip := func(tip changeset.Ref) bool { return tip.Name == c.Head.Branch }
	if c.Head == c.Base || !slices.ContainsFunc(c.ListTips(), isHeadTip) {
		return nil, nil
	}
	committed, err := m.format.DiffCommits(ctx, repo, cmp.Or(c.SyntheticBase, c.Base.Commit), c.Head.Commit)
	return slices.DeleteFunc(committed, func(file changeset.File) bool {
		final, _ := changeset.FindFile(c.Files, file.Path)
		return final.New.Exists() || !file.New.Exists() || file.New.Mode == changeset.Gitlink
	}), err
}

// listUnsquashableBranches returns the branches whose content a squash of c would lose:
// its side branches, and its final HEAD if that has committed-only files.
func (m *merger) listUnsquashableBranches(ctx context.Context, c *changeset.Changes) ([]changeset.Ref, error) {
	branches, err := listSideBranches(ctx, m.repo, c)
	if err != nil {
		return nil, err
	}
	committedOnly, err := m.listCommittedOnlyFiles(ctx, m.repo, c)
	if len(committedOnly) > 0 {
		branches = append(branches, getHeadRef(c))
	}
	return branches, err
}

// getHeadRef returns the run's final HEAD as a branch.
func getHeadRef(c *changeset.Changes) changeset.Ref {
	return changeset.Ref{Name: cmp.Or(c.Head.Branch, changeset.FormatDetachedBranch(c.Head.Commit)), New: c.Head.Commit}
}

// selectSideBranches sets s.sideBranches to the branches that a squash of c would lose, and adds a note for the others.
func (s *session) selectSideBranches(ctx context.Context, c *changeset.Changes) (err error) {
	s.sideBranches, err = listSideBranches(ctx, s.host.repoWithStore, c)
	if err != nil {
		return err
	}
	committedOnly, err := s.merger.listCommittedOnlyFiles(ctx, s.host.repoWithStore, c)
	if err != nil {
		return err
	}
	for _, file := range committedOnly {
		current, err := s.tree.readEntry(s.merger, file)
		if err != nil {
			return err
		}
		if current.ID != file.New.ID {
			s.sideBranches = append(s.sideBranches, getHeadRef(c))
			break
		}
	}
	for _, ref := range c.Refs {
		if ref.Name != c.Head.Branch && !slices.Contains(s.sideBranches, ref) {
			s.addNote("The branch %s was not updated, because its commits are among the squashed ones.",
				changeset.ShortenBranchName(ref.Name))
		}
	}
	return nil
}

// deferSideBranches marks the merge as partial if c has side branches, which remain pending.
func (s *session) deferSideBranches(ctx context.Context, c *changeset.Changes) error {
	branches, err := listSideBranches(ctx, s.host.repoWithStore, c)
	for _, ref := range branches {
		s.outcome.Partial = true
		s.addNote("The run also made commits on %s, which only a plain merge brings.", changeset.ShortenBranchName(ref.Name))
	}
	return err
}

// deferSideWork removes the stashes and index entries from c, for a merge that leaves them pending.
func (s *session) deferSideWork(c *changeset.Changes) {
	if count := len(s.excludeMergedStashes(c.Stashes)); count > 0 {
		s.outcome.Partial = true
		s.addNote("The run also has %s, which only a plain merge brings.", textutil.FormatCount(count, "stashed change"))
	}
	var paths []string
	for _, staged := range selectIndexOnly(c.Staged) {
		if staged.Final.Exists() {
			paths = append(paths, string(staged.Path))
		}
	}
	if len(paths) > 0 {
		s.outcome.Partial = true
		s.addNote("The run also staged other versions of %s, which only a plain merge brings.", formatPaths(paths))
	}
	c.Stashes, c.Staged = nil, nil
}

// planSideWork plans c.Stashes and s.sideBranches, and updates c to the commits that the checkout will receive.
func (s *session) planSideWork(ctx context.Context, c *changeset.Changes) (err error) {
	c.Stashes = s.excludeMergedStashes(c.Stashes)
	if len(c.Stashes)+len(s.sideBranches) == 0 {
		return nil
	}
	if err := s.host.loadRefs(ctx); err != nil {
		return err
	}
	if c.SquashOnly != "" {
		rewriter := newRewriter(s.merger, s.host.repoWithStore, s.request.Changes)
		if s.isApplying {
			rewriter.applyFilters = s.applyFilterDrivers
		}
		s.sideBranches, c.Stashes, err = rewriter.rewriteRefs(ctx, s.sideBranches, c.Stashes, s.host.listTips())
		if err != nil {
			return err
		}
	}
	if len(s.sideBranches) > 0 {
		plan := s.outcome.Plan
		plan.Base, plan.Head = s.host.head, s.host.head
		for _, ref := range s.sideBranches {
			if err := s.planSideBranch(ctx, ref); err != nil {
				return err
			}
		}
		changeset.SortRefs(plan.Refs)
		c.Refs = plan.Refs
	}
	return s.planStashes(ctx, c.Stashes)
}

// planSideBranch creates or fast-forwards the branch ref.Name. If that branch
// has diverged or is checked out, it creates one with a unique name instead.
func (s *session) planSideBranch(ctx context.Context, ref changeset.Ref) error {
	ref.Old = s.host.resolveRef(ref.Name)
	isMerged, err := isAncestor(ctx, s.host.repoWithStore, ref.New, ref.Old)
	if err != nil || isMerged {
		return err
	}
	isFastForward, err := isAncestor(ctx, s.host.repoWithStore, ref.Old, ref.New)
	if err != nil {
		return err
	}
	originalName := changeset.ShortenBranchName(ref.Name)
	if !isFastForward || ref.Name == s.host.head.Branch || s.checkBranchWritable(ref.Name) != nil {
		ref = renameBranch(ref)
		if s.host.resolveRef(ref.Name) != "" {
			return nil // an earlier merge created it
		}
		if err := s.checkBranchWritable(ref.Name); err != nil {
			return err
		}
	}
	s.addNote("The run's commits on %s are on the branch %s.", originalName, changeset.ShortenBranchName(ref.Name))
	s.outcome.Plan.Refs = append(s.outcome.Plan.Refs, ref)
	return nil
}

// renameBranch returns a new branch at ref.New whose name is unique to that commit.
func renameBranch(ref changeset.Ref) changeset.Ref {
	return changeset.Ref{Name: formatRenamedPrefix(ref.Name) + ref.New.Short(), New: ref.New}
}

func formatRenamedPrefix(refName string) string {
	return changeset.BranchPrefix + "cordon/" + strings.ReplaceAll(changeset.ShortenBranchName(refName), "/", "-") + "-"
}
