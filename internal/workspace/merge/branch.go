package merge

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

// mergeToBranch creates the branch Options.Branch from the run's commits, plus one commit for
// its uncommitted changes. The branch starts at the run's base, so it cannot conflict.
func (s *session) mergeToBranch(ctx context.Context, lock *os.File) error {
	refName := changeset.BranchPrefix + s.request.Options.Branch
	if err := s.validateBranchName(ctx, refName); err != nil {
		return err
	}
	c, err := s.selectChanges(ctx)
	if err != nil {
		return err
	}
	s.outcome.Branch = s.request.Options.Branch
	s.outcome.Partial = s.outcome.Partial || len(c.Files) < len(s.request.Changes.Files)
	c.Files = s.selectCommittableFiles(c.Files)
	s.outcome.FileCount = len(c.Files)
	if err := s.deferSideBranches(ctx, c); err != nil {
		return err
	}
	c.Refs = nil
	c.Head = changeset.Head{Commit: cmp.Or(c.Head.Commit, c.Base.Commit)}
	if err := s.checkSensitivePaths(ctx, c.Files, c); err != nil {
		return err
	}
	tip, err := s.commitRemainingFiles(ctx, c)
	if err != nil {
		return err
	}
	if existing := s.host.resolveRef(refName); existing != "" {
		return s.checkExistingBranch(ctx, existing, tip, c)
	}
	plan := &changeset.Changes{Refs: []changeset.Ref{{Name: refName, New: tip}}}
	if err := s.host.fetchObjects(ctx, plan); err != nil {
		return err
	}
	return s.host.updateRefs(lock, plan.Refs, s.formatCommand("merge"))
}

// checkExistingBranch accepts a branch at existing only if it has the tree of tip and contains the commits of c.
func (s *session) checkExistingBranch(ctx context.Context, existing, tip changeset.ID, c *changeset.Changes) error {
	differences, err := s.diffCommits(ctx, existing, tip)
	if err != nil {
		return err
	}
	hasCommits, err := isAncestor(ctx, s.host.repoWithStore, c.Head.Commit, existing)
	if err != nil || (len(differences) == 0 && (hasCommits || c.Head.Commit == c.Base.Commit)) {
		return err
	}
	return api.NewInvalidArgumentError(
		"the branch "+textutil.EscapeLine(s.request.Options.Branch)+" exists already, with other content",
		"Give --branch a new name.")
}

func (s *session) validateBranchName(ctx context.Context, refName string) error {
	if s.host == nil {
		return api.NewInvalidArgumentError("--branch needs a git repository, and this directory is not one",
			"Merge without --branch, or apply the run's patch by hand.")
	}
	name := s.request.Options.Branch
	_, err := s.host.repo.OutputText(ctx, "check-ref-format", refName)
	if err != nil || name == "HEAD" || strings.HasPrefix(name, "-") {
		return api.NewInvalidArgumentError(fmt.Sprintf("invalid --branch %q: git does not allow that branch name", name),
			"Give --branch a name such as fix/login.")
	}
	if err := s.host.loadRefs(ctx); err != nil {
		return err
	}
	if refName == s.host.head.Branch {
		return api.NewInvalidArgumentError(
			"--branch does not modify your checkout, but "+textutil.EscapeLine(name)+" is checked out",
			"Give --branch a new name, or merge without it.")
	}
	return s.checkBranchWritable(refName)
}

// selectCommittableFiles omits the uncommittable files, which remain pending.
func (s *session) selectCommittableFiles(files []changeset.File) (committable []changeset.File) {
	var omitted []string
	for _, file := range files {
		if file.Uncommittable {
			omitted = append(omitted, string(file.Path))
		} else {
			committable = append(committable, file)
		}
	}
	if len(omitted) > 0 {
		s.outcome.Partial = true
		s.addNote("Ignored files and those of submodules cannot go on a branch: %s. Bring them with `%s`.",
			formatPaths(omitted), s.formatCommand("merge", "--only PATH"))
	}
	return committable
}

// commitRemainingFiles commits the final files of c on top of c.Head, if they differ from it, and returns the tip.
func (s *session) commitRemainingFiles(ctx context.Context, c *changeset.Changes) (changeset.ID, error) {
	remaining, err := s.listRemainingFiles(ctx, c)
	if err != nil {
		return "", err
	}
	if len(remaining) == 0 && c.Head.Commit != "" {
		return c.Head.Commit, nil
	}
	tempDir, err := os.MkdirTemp("", "cordon-merge-")
	if err != nil {
		return "", fmt.Errorf("create temporary index: %w", err)
	}
	defer os.RemoveAll(tempDir)
	repo := s.host.repoWithStore
	repo.Index = filepath.Join(tempDir, "index")
	tree, err := s.merger.buildTree(ctx, repo, c.Head.Commit, remaining)
	if err != nil {
		return "", err
	}
	s.outcome.CommitCount++
	message := cmp.Or(strings.TrimSpace(s.request.Options.Message), "Add the changes of a Cordon run")
	return createCommit(ctx, repo, tree, message, c.Head.Commit)
}

// listRemainingFiles returns the changes of c that its last commit lacks. The snapshot included the user's
// uncommitted edits, so the run's change is reapplied to the committed version where that has no conflict.
func (s *session) listRemainingFiles(ctx context.Context, c *changeset.Changes) ([]changeset.File, error) {
	baseFiles, err := s.diffCommits(ctx, "", c.Base.Commit)
	if err != nil {
		return nil, err
	}
	committedFiles, err := s.diffCommits(ctx, c.Base.Commit, c.Head.Commit)
	if err != nil {
		return nil, err
	}
	filter, err := s.newCleanFilter(ctx, c.Files, conversionAttributes...)
	if err != nil {
		return nil, err
	}
	var remaining []changeset.File
	var pathsWithUserEdits []string
	for _, file := range c.Files {
		inBase, _ := changeset.FindFile(baseFiles, file.Path)
		file, err = filter.cleanFile(ctx, file, inBase.New)
		if err != nil {
			return nil, err
		}
		inHead, isCommitted := changeset.FindFile(committedFiles, file.Path)
		hasUserEdits := file.Old.ID != inBase.New.ID
		if !isCommitted {
			inHead = inBase
			reapplied, conflict, err := s.merger.mergeThreeWay(ctx, file, inBase.New)
			if err != nil {
				return nil, err
			}
			hasUserEdits = conflict != ""
			if !hasUserEdits {
				file.New = reapplied
			}
		}
		if file.New.Exists() && hasUserEdits {
			pathsWithUserEdits = append(pathsWithUserEdits, string(file.Path))
		}
		if file.New != inHead.New {
			remaining = append(remaining, file)
		}
	}
	for _, file := range committedFiles {
		if _, ok := changeset.FindFile(s.request.Changes.Files, file.Path); !ok {
			pathsWithUserEdits = append(pathsWithUserEdits, string(file.Path))
		}
	}
	if len(pathsWithUserEdits) > 0 {
		slices.Sort(pathsWithUserEdits)
		s.addNote("The branch also holds edits that are not in the run's diff, such as your own uncommitted ones, in %s.",
			formatPaths(pathsWithUserEdits))
	}
	return remaining, nil
}
