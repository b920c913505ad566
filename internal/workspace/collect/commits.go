package collect

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/git"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/internal/workspace/gitdir"
	"github.com/cordon/cordon/internal/workspace/snapshot"
)

const (
	maxCommitCount = 10_000
	// maxValidationCount limits the validations that are spent on isolating the invalid refs.
	maxValidationCount = 256
)

// findRejectedRefs validates updates, and returns and reports the rejected ones.
// It bisects a rejected group, so that an invalid ref does not affect the others.
func (g *gitImporter) findRejectedRefs(ctx context.Context, updates []changeset.Ref) ([]changeset.Ref, error) {
	err := g.validateRefs(ctx, updates)
	reason, isRejected := findRejection(err)
	if !isRejected {
		return nil, err
	}
	if len(updates) == 1 || g.validationCount >= maxValidationCount {
		for _, update := range updates {
			g.collector.reportRejectedCommits(".git/"+update.Name, reason)
		}
		return updates, nil
	}
	var rejected []changeset.Ref
	for half := range slices.Chunk(updates, (len(updates)+1)/2) {
		refs, err := g.findRejectedRefs(ctx, half)
		if err != nil {
			return nil, err
		}
		rejected = append(rejected, refs...)
	}
	return rejected, nil
}

// validateRefs validates the objects and the changed paths of updates. On success, it moves the objects to g.accepted.
func (g *gitImporter) validateRefs(ctx context.Context, updates []changeset.Ref) error {
	g.validationCount++
	var tips []changeset.ID
	var commitPairs []string
	for _, update := range updates {
		if update.New == "" {
			continue
		}
		tips = append(tips, update.New)
		if update.Old != "" {
			// A ref that moves to an existing commit changes paths without any new commit.
			commitPairs = append(commitPairs, string(update.New+" "+update.Old))
		}
	}
	if len(tips) == 0 {
		return nil
	}
	verified, err := g.verifyObjects(ctx, tips)
	if err != nil {
		return err
	}
	output, err := verified.Output(ctx, gitdir.FormatRange(tips, g.initialTips), "rev-list", "--stdin")
	if err != nil {
		return err
	}
	commits := strings.Fields(string(output))
	if len(commits) > maxCommitCount {
		return rejectionError(fmt.Sprintf("there are more than %d", maxCommitCount))
	}
	paths, err := listChangedPaths(ctx, verified, append(commits, commitPairs...))
	if err != nil {
		return err
	}
	for _, name := range paths {
		g.collector.markTracked(name)
	}
	if err := g.validateCommittedPaths(paths); err != nil {
		return err
	}
	if err := g.updateSquashOnly(ctx, paths); err != nil {
		return err
	}
	_, err = movePacks(verified, g.accepted)
	return err
}

// listChangedPaths returns the sorted, distinct paths that commits change.
// It has a limit, because a few small trees can describe billions of paths.
func listChangedPaths(ctx context.Context, repo git.Repo, commits []string) (paths []string, err error) {
	const maxTotalLength = 64 << 20
	totalLength := 0
	err = gitdir.WalkChangedPaths(ctx, repo, gitdir.FormatLines("", commits), "-m", func(name string) error {
		paths = append(paths, name)
		totalLength += len(name)
		if totalLength > maxTotalLength || len(paths) > maxNewEntries {
			return rejectionError("they change too many paths")
		}
		return nil
	})
	slices.Sort(paths)
	return slices.Compact(paths), err
}

func (g *gitImporter) validateCommittedPaths(paths []string) error {
	c := g.collector
	for _, name := range paths {
		reason := validatePath(name, false)
		if denial, isDenied := findDenial(c.request.Files, name, false); isDenied {
			c.reportDenial(denial)
			reason = denial.Why
		} else if isReservedPath(c.request.ExcludedDirs, name, false) {
			reason = reservedPathReason
		}
		if reason != "" {
			return rejectionError(fmt.Sprintf("they change %s, and %s", formatPath(name), reason))
		}
	}
	return nil
}

// updateSquashOnly sets Changes.SquashOnly if the host's git would have committed one of paths differently.
func (g *gitImporter) updateSquashOnly(ctx context.Context, paths []string) error {
	c := g.collector
	for _, name := range paths {
		if repoRoot, isNested := snapshot.FindEnclosingDir(c.manifest.NestedRepos, name); isNested && repoRoot != name {
			g.changes.SquashOnly = "a commit has files of the nested repository " + textutil.EscapeLine(repoRoot)
		}
	}
	filtered, err := gitdir.SelectFilteredPaths(ctx, c.getSnapshotRepo(), c.manifest.Git.Filters, paths)
	if len(filtered) > 0 {
		g.changes.SquashOnly = "a commit has " + textutil.EscapeLine(filtered[0]) +
			" without its git filter, which does not run in the sandbox"
	}
	return err
}
