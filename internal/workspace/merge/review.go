package merge

import (
	"context"
	"fmt"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/sandbox/api"
)

// checkSensitivePaths adds the new commits of c to Outcome.CommitCount. Unless AllowFlagged is set, it refuses the
// merge if files, or a commit, stash or index entry of c, changes a path that is executed automatically.
func (s *session) checkSensitivePaths(ctx context.Context, files []changeset.File, c *changeset.Changes) (err error) {
	var commits []changeset.Commit
	if s.host != nil {
		commits, err = c.ListCommits(ctx, s.host.repoWithStore, s.host.listTips()...)
		if err != nil {
			return err
		}
	}
	s.outcome.CommitCount += len(commits)
	if s.request.Options.AllowFlagged {
		return nil
	}
	matcher, err := changeset.LoadSensitivePathMatcher(ctx, s.request.Root)
	if err != nil {
		return err
	}
	var flagged []string
	isListed := map[changeset.Path]bool{}
	checkPaths := func(location string, paths ...changeset.Path) {
		for _, path := range paths {
			reason := matcher.GetReason(path)
			if reason != "" && !isListed[path] {
				isListed[path] = true
				flagged = append(flagged, fmt.Sprintf("%s%s: %s", path, location, reason))
			}
		}
	}
	for _, file := range files {
		checkPaths("", file.Path)
	}
	for _, commit := range commits {
		checkPaths(" (in commit "+commit.ID.Short()+")", commit.Paths...)
	}
	for _, staged := range selectIndexOnly(c.Staged) {
		checkPaths(" (staged)", staged.Path)
	}
	for _, stash := range c.Stashes {
		paths, err := c.ListStashPaths(ctx, s.host.repoWithStore, stash, s.host.listTips()...)
		if err != nil {
			return err
		}
		checkPaths(" (in stash "+stash.Commit.Short()+")", paths...)
	}
	if len(flagged) == 0 {
		return nil
	}
	s.outcome.Flagged = flagged
	return api.NewError(api.ReasonNeedsReview,
		"nothing was merged, because the run changed files that are executed automatically:"+formatList(flagged),
		fmt.Sprintf("Read them with `%s`, then merge with --allow-flagged.", s.formatCommand("diff")))
}
