package merge

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/textutil"
)

// planHistory plans the new values of the branches and HEAD. If the checkout will
// not be on the run's final branch, it removes the committed files from c.
func (s *session) planHistory(ctx context.Context, c *changeset.Changes) error {
	if !c.HasHistory() {
		return nil
	}
	if err := s.host.loadRefs(ctx); err != nil {
		return err
	}
	plan := s.outcome.Plan
	plan.Base, plan.Head = s.host.head, s.host.head
	refs, finalHead, err := s.resolveDetachedHead(ctx, c)
	if err != nil {
		return err
	}
	for _, ref := range refs {
		if err := s.planRef(ctx, ref); err != nil {
			return err
		}
	}
	finalBranch := changeset.ShortenBranchName(finalHead.Branch)
	if s.canSwitchTo(finalHead, c.Base) {
		plan.Head = finalHead
		s.addNote("Your checkout is now on %s, where the run ended.", finalBranch)
	}
	if command := s.host.findOperationInProgress(); command != "" && plan.Head != plan.Base {
		return newConflictError("a git "+command+" is in progress in your checkout",
			fmt.Sprintf("Finish or abort it and merge again, or use `%s`.", s.formatBranchCommand()))
	}
	s.outcome.Branch, err = s.findReceivingBranch(ctx, finalHead.Branch)
	if err != nil {
		return err
	}
	if plan.Head.Branch == finalHead.Branch {
		return nil
	}
	s.addNote("The run ended on %s. Your checkout stays where it is, and gets only what the run left uncommitted.",
		cmp.Or(finalBranch, "another commit"))
	c.Files, err = s.listUncommittedFiles(ctx, c)
	return err
}

// findReceivingBranch returns the short name of a branch to which the plan adds commits, or "" if there is none.
// It prefers finalRefName. A new branch that points to an existing commit receives none.
func (s *session) findReceivingBranch(ctx context.Context, finalRefName string) (string, error) {
	refs := slices.Clone(s.outcome.Plan.Refs)
	if index := slices.IndexFunc(refs, func(ref changeset.Ref) bool { return ref.Name == finalRefName }); index > 0 {
		refs[0], refs[index] = refs[index], refs[0]
	}
	for _, ref := range refs {
		if ref.Old != "" {
			return changeset.ShortenBranchName(ref.Name), nil
		}
		newCommit, err := s.host.repoWithStore.Output(ctx, nil, "rev-list", "-1", string(ref.New), "--not", "--all", "--")
		if err != nil {
			return "", err
		}
		if len(newCommit) > 0 {
			return changeset.ShortenBranchName(ref.Name), nil
		}
	}
	return "", nil
}

// resolveDetachedHead returns the refs to update and the run's final HEAD. A detached HEAD that
// descends from c.Base updates the checkout's HEAD. Any other is kept as a new branch.
func (s *session) resolveDetachedHead(
	ctx context.Context, c *changeset.Changes,
) ([]changeset.Ref, changeset.Head, error) {
	if c.Head.Branch != "" {
		return c.Refs, c.Head, nil
	}
	head := changeset.Head{Branch: s.host.head.Branch, Commit: c.Head.Commit}
	if c.Head.Commit == c.Base.Commit || c.Head.Commit == "" {
		return c.Refs, head, nil
	}
	isDescendant, err := isAncestor(ctx, s.host.repoWithStore, c.Base.Commit, c.Head.Commit)
	if err != nil {
		return nil, head, err
	}
	isBranchUpdated := slices.ContainsFunc(c.Refs, func(ref changeset.Ref) bool { return ref.Name == head.Branch })
	ref := changeset.Ref{Name: head.Branch, Old: c.Base.Commit, New: c.Head.Commit}
	if isBranchUpdated || (!isDescendant && (c.Base.Branch != "" || head.Branch != "")) {
		ref = changeset.Ref{Name: changeset.FormatDetachedBranch(c.Head.Commit), New: c.Head.Commit}
		s.addNote("The run ended on no branch. Its last commit is kept as %s.", changeset.ShortenBranchName(ref.Name))
	}
	return append(slices.Clone(c.Refs), ref), head, nil
}

// planRef plans the update of a branch, or of a detached HEAD if ref.Name is empty.
func (s *session) planRef(ctx context.Context, ref changeset.Ref) error {
	repo := s.host.repoWithStore
	current := s.host.resolveRef(ref.Name)
	name := formatBranch(ref.Name)
	// The run may rewrite the commits that the merge of an ancestor added.
	isCurrentTip := func(tip changeset.Ref) bool { return tip.Name == ref.Name && tip.New == current }
	for _, ancestor := range s.selectSameSnapshot(s.request.MergedAncestors) {
		if slices.ContainsFunc(ancestor.ListTips(), isCurrentTip) {
			ref.Old = current
		}
	}
	isRewritten, err := restoresDroppedCommit(ctx, repo, current, ref)
	if err != nil {
		return err
	}
	if isRewritten {
		s.outcome.Conflicts = []Conflict{{".", name + " has been rewritten"}}
		return newConflictError(
			fmt.Sprintf("the run's commits build on %s, which is no longer on %s", ref.Old.Short(), textutil.EscapeLine(name)),
			fmt.Sprintf("Bring the changes without the commits with `%s`, or keep those with `%s`.",
				s.formatCommand("merge", "--squash"), s.formatBranchCommand()))
	}
	target, conflicts, err := mergeRef(ctx, repo, current, ref)
	if len(conflicts) > 0 {
		return s.reportConflicts(conflicts)
	}
	if err != nil || target == current {
		return err
	}
	if err := s.checkBranchWritable(ref.Name); err != nil {
		return err
	}
	isFastForward, err := isAncestor(ctx, repo, current, target)
	if err != nil {
		return err
	}
	if !isFastForward {
		s.addNote("The run rewrote the history of %s, which was at %s.", name, current.Short())
	}
	plan := s.outcome.Plan
	if ref.Name == s.host.head.Branch {
		plan.Head.Commit = target
	}
	if ref.Name != "" {
		plan.Refs = append(plan.Refs, changeset.Ref{Name: ref.Name, Old: current, New: target})
	}
	return nil
}

// checkBranchWritable returns an error if the branch refName cannot be created or updated.
func (s *session) checkBranchWritable(refName string) error {
	var reason string
	if dir := s.host.findOtherWorkTree(refName); dir != "" {
		reason = "is checked out in " + dir
	}
	if s.host.isBeingRebased(refName) {
		reason = "has a git rebase in progress"
	}
	for other := range s.host.branches {
		if strings.HasPrefix(other, refName+"/") || strings.HasPrefix(refName, other+"/") {
			reason = "cannot exist beside your branch " + changeset.ShortenBranchName(other)
		}
	}
	if reason == "" {
		return nil
	}
	return newConflictError(textutil.EscapeLine("the branch "+changeset.ShortenBranchName(refName)+" "+reason),
		fmt.Sprintf("Put the work on another branch with `%s`.", s.formatBranchCommand()))
}

// canSwitchTo reports whether the checkout should switch to the branch of finalHead: the user has
// not moved HEAD away from base, and after the merge that branch is at finalHead.Commit.
func (s *session) canSwitchTo(finalHead, base changeset.Head) bool {
	head := s.host.head
	isUnmoved := head == base ||
		slices.ContainsFunc(s.request.MergedAncestors, func(ancestor AncestorChanges) bool { return head == ancestor.Head })
	tip := s.host.resolveRef(finalHead.Branch)
	for _, ref := range s.outcome.Plan.Refs {
		if ref.Name == finalHead.Branch {
			tip = ref.New
		}
	}
	return finalHead.Branch != head.Branch && isUnmoved && tip == finalHead.Commit &&
		s.host.findOtherWorkTree(finalHead.Branch) == ""
}

// listUncommittedFiles returns the files of c whose final version is not in the run's last commit.
func (s *session) listUncommittedFiles(ctx context.Context, c *changeset.Changes) ([]changeset.File, error) {
	committedFiles, err := s.diffCommits(ctx, c.Base.Commit, c.Head.Commit)
	if err != nil {
		return nil, err
	}
	filter, err := s.newCleanFilter(ctx, committedFiles, conversionAttributes...)
	if err != nil {
		return nil, err
	}
	var uncommitted []changeset.File
	for _, file := range c.Files {
		committed, isCommitted := changeset.FindFile(committedFiles, file.Path)
		final := file.New
		if isCommitted && final != committed.New {
			final, err = filter.cleanEntry(ctx, file.Path, final)
			if err != nil {
				return nil, err
			}
		}
		if !isCommitted || final != committed.New {
			uncommitted = append(uncommitted, file)
		}
	}
	return uncommitted, nil
}
