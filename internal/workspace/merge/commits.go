package merge

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/git"
	"github.com/cordon/cordon/sandbox/api"
)

// Exit codes of git.
const (
	gitExitFatal = 128
	gitExitUsage = 129
)

// isAncestor reports whether ancestor is reachable from tip. The empty ID is an ancestor of every commit.
func isAncestor(ctx context.Context, repo git.Repo, ancestor, tip changeset.ID) (bool, error) {
	if ancestor == "" || ancestor == tip {
		return true, nil
	}
	if tip == "" {
		return false, nil
	}
	_, err := repo.OutputText(ctx, "merge-base", "--is-ancestor", string(ancestor), string(tip))
	if git.ExitedWith(err, 1) {
		return false, nil
	}
	return err == nil, err
}

// restoresDroppedCommit reports whether merging ref into a branch at current would
// restore a commit that the user has since removed by an amend, a reset or a rebase.
func restoresDroppedCommit(ctx context.Context, repo git.Repo, current changeset.ID, ref changeset.Ref) (bool, error) {
	isKept, err := isAncestor(ctx, repo, ref.Old, current)
	if err != nil || isKept || current == "" {
		return false, err
	}
	return isAncestor(ctx, repo, ref.Old, ref.New)
}

// mergeRef returns the new tip of a branch at current that receives the update
// ref. It creates a merge commit if the two have diverged.
func mergeRef(
	ctx context.Context, repo git.Repo, current changeset.ID, ref changeset.Ref,
) (changeset.ID, []Conflict, error) {
	if current == ref.Old || current == "" {
		return ref.New, nil, nil
	}
	isMerged, err := isAncestor(ctx, repo, ref.New, current)
	if err != nil || isMerged {
		return current, nil, err
	}
	isFastForward, err := isAncestor(ctx, repo, current, ref.New)
	if err != nil || isFastForward {
		return ref.New, nil, err
	}
	return createMergeCommit(ctx, repo, current, ref.New)
}

func createMergeCommit(
	ctx context.Context, repo git.Repo, ours, theirs changeset.ID,
) (changeset.ID, []Conflict, error) {
	output, err := repo.Output(ctx, nil, "merge-tree", "--write-tree", "--name-only", "--no-messages",
		"--allow-unrelated-histories", "-z", string(ours), string(theirs))
	fields := git.SplitNUL(output) // the tree ID, then the conflicted paths
	switch {
	case git.ExitedWith(err, gitExitUsage):
		return "", nil, api.NewMissingDependencyError(
			"the branch has diverged, and merging the run's commits into it needs git 2.38 or newer",
			"Upgrade git, or merge with --squash or --branch.")
	case git.ExitedWith(err, 1) && len(fields) == 1:
		return "", []Conflict{{".", "commits on both sides renamed the same directories"}}, nil
	case git.ExitedWith(err, 1) && len(fields) > 1:
		var conflicts []Conflict
		for _, path := range fields[1:] {
			conflicts = append(conflicts, Conflict{changeset.Path(path), "commits on both sides changed it"})
		}
		return "", conflicts, nil
	case err != nil:
		return "", nil, err
	}
	id, err := createCommit(ctx, repo, fields[0], "Merge commit '"+theirs.Short()+"' from a Cordon run", ours, theirs)
	return id, nil, err
}

// createCommit commits tree with the user's identity, or with Cordon's if git has none, as in CI.
// Empty parents are ignored.
func createCommit(
	ctx context.Context, repo git.Repo, tree, message string, parents ...changeset.ID,
) (changeset.ID, error) {
	for _, role := range []string{"GIT_AUTHOR", "GIT_COMMITTER"} {
		if _, err := repo.OutputText(ctx, "var", role+"_IDENT"); err != nil {
			repo.Env = append(slices.Clip(repo.Env), role+"_NAME=Cordon", role+"_EMAIL=cordon@localhost")
		}
	}
	args := []string{"commit-tree", tree}
	for _, parent := range parents {
		if parent != "" {
			args = append(args, "-p", string(parent))
		}
	}
	message = strings.ReplaceAll(strings.TrimSpace(message), "\x00", "") + "\n"
	output, err := repo.Output(ctx, strings.NewReader(message), args...)
	return changeset.ID(bytes.TrimSpace(output)), err
}

// buildTree writes the tree of the commit base with the New versions of files. It overwrites repo.Index.
func (m *merger) buildTree(
	ctx context.Context, repo git.Repo, base changeset.ID, files []changeset.File,
) (string, error) {
	_, err := repo.OutputText(ctx, "-c", "core.splitIndex=false", "read-tree", cmp.Or(string(base), "--empty"))
	if err != nil {
		return "", err
	}
	if err := m.updateIndex(ctx, repo, files); err != nil {
		return "", err
	}
	return repo.OutputText(ctx, "-c", "core.splitIndex=false", "write-tree", "--missing-ok")
}
