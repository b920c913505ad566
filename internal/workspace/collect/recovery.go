package collect

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/internal/workspace/gitdir"
)

// maxRecoveryCandidates limits the commits that are tested for reachability, which costs a git process each.
const maxRecoveryCandidates = 200

// addRecoveryBranches adds a branch to Changes.Refs for each commit that the workload kept other than on a branch.
func (g *gitImporter) addRecoveryBranches(ctx context.Context, finalRefs map[string]string, head changeset.Head) error {
	c := g.collector
	candidates, err := g.listRecoveryCandidates(ctx, finalRefs)
	if err != nil || len(candidates) == 0 {
		return err
	}
	if len(candidates) > maxRecoveryCandidates {
		c.reportLeftOut(".git/logs/HEAD",
			fmt.Sprintf("only %d detached commits and tags were checked for commits on no branch", maxRecoveryCandidates), "")
		candidates = candidates[:maxRecoveryCandidates]
	}
	reachable := slices.Concat(g.initialTips, g.changes.ListRootCommits())
	if head.Commit != "" {
		reachable = append(reachable, head.Commit)
	}
	for name, id := range finalRefs {
		if strings.HasPrefix(name, remotePrefix) && isValidID(id, g.format) {
			reachable = append(reachable, changeset.ID(id))
		}
	}
	for _, id := range candidates {
		input := gitdir.FormatRange([]changeset.ID{id}, reachable)
		output, err := g.quarantine.Output(ctx, input, "rev-list", "--ignore-missing", "--max-count=1", "--stdin")
		if reason, isRejected := findRejection(err); isRejected {
			c.reportRejectedCommits(".git/objects/"+string(id), reason)
			continue
		}
		if err != nil {
			return err
		}
		commit := changeset.ID(strings.TrimSpace(string(output))) // rev-list peels a tag
		branch := changeset.FormatDetachedBranch(commit)
		if _, exists := finalRefs[branch]; commit == "" || exists {
			continue
		}
		g.changes.Refs = append(g.changes.Refs, changeset.Ref{Name: branch, New: commit})
		reachable = append(reachable, commit)
		c.addNote(fmt.Sprintf("Commit %s was on no branch. It is collected as the branch %s.",
			commit.Short(), changeset.ShortenBranchName(branch)))
	}
	return nil
}

// listRecoveryCandidates returns the distinct objects that git references other than through a valid branch:
// the HEADs of linked worktrees, the detached HEADs that the workload switched away from, new tags, and
// branches whose names isValidBranch rejects. It reports each linked worktree.
func (g *gitImporter) listRecoveryCandidates(ctx context.Context, finalRefs map[string]string) ([]changeset.ID, error) {
	var ids []string
	for _, name := range g.entries.worktrees {
		head, err := g.readWorktreeFile(ctx, name, "HEAD")
		if err != nil {
			return nil, err
		}
		dotGitPath, err := g.readWorktreeFile(ctx, name, "gitdir")
		if err != nil {
			return nil, err
		}
		g.collector.reportWorktree(name, strings.TrimSuffix(dotGitPath, "/.git"))
		ids = append(ids, head)
	}
	reflog, err := g.readReflog(ctx, headRef)
	if err != nil {
		return nil, err
	}
	ids = append(ids, listAbandonedDetachedHeads(reflog)...)
	for _, name := range slices.Sorted(maps.Keys(finalRefs)) {
		hasInvalidName := strings.HasPrefix(name, changeset.BranchPrefix) && !isValidBranch(name)
		if (hasInvalidName || strings.HasPrefix(name, tagPrefix)) && finalRefs[name] != g.initialRefs[name] {
			ids = append(ids, finalRefs[name])
		}
	}
	// An ID that a ref or an earlier candidate has would only use up maxRecoveryCandidates.
	isListed := map[changeset.ID]bool{}
	for _, id := range slices.Concat(g.initialTips, g.changes.ListRootCommits()) {
		isListed[id] = true
	}
	var candidates []changeset.ID
	for _, text := range ids {
		if id := changeset.ID(text); isValidID(text, g.format) && !isListed[id] {
			isListed[id] = true
			candidates = append(candidates, id)
		}
	}
	return candidates, nil
}

// listAbandonedDetachedHeads returns, newest first, the detached commits that HEAD was switched away from.
// It omits one that was also the tip of a branch, which the workload may have rewritten or deleted on purpose.
func listAbandonedDetachedHeads(reflog []reflogEntry) (ids []string) {
	wasBranchTip := map[string]bool{}
	for _, entry := range slices.Backward(reflog) {
		source, isCheckout := strings.CutPrefix(entry.message, "checkout: moving from ")
		switch {
		case !isCheckout:
		case !strings.HasPrefix(source, entry.oldID):
			wasBranchTip[entry.oldID] = true
		case entry.oldID != entry.newID:
			ids = append(ids, entry.oldID)
		}
	}
	return slices.DeleteFunc(ids, func(id string) bool { return wasBranchTip[id] })
}

// readWorktreeFile returns the one line of a file in a linked worktree's git directory, or "" if it is absent.
func (g *gitImporter) readWorktreeFile(ctx context.Context, worktree, file string) (string, error) {
	name := "worktrees/" + worktree + "/" + file
	if !g.entries.hasFile[name] {
		return "", nil
	}
	data, err := g.collector.readLayerFile(ctx, ".git/"+name, maxPathLength)
	return strings.TrimSpace(string(data)), err
}

func (c *collector) reportWorktree(name, dir string) {
	gitDir := ".git/worktrees/" + name
	if fsutil.IsWithin(dir, c.request.Root) {
		c.reportLeftOut(gitDir,
			"the linked worktree "+textutil.EscapeLine(dir)+
				" is collected as a plain directory, without its index or ignored files",
			"Its commits are collected on their branch.")
		return
	}
	c.reportLeftOut(cmp.Or(dir, gitDir),
		"it is a linked worktree outside the workspace, so its uncommitted files are not collected",
		"Its commits and stashes are. Commit or stash there before the run ends.")
}
