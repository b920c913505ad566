package merge

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/git"
)

// rewriter recreates a sandbox's commits as the host would have made them: on the real
// base instead of a synthetic one, and with clean filters applied. It is deterministic.
type rewriter struct {
	merger *merger
	target git.Repo
	// rewritten maps the sandbox's commits to their replacements.
	rewritten map[changeset.ID]changeset.ID
	base      changeset.ID
	// applyFilters, if set, replaces the New version of each file that has a filter.
	applyFilters func(context.Context, []changeset.File) error
}

func newRewriter(m *merger, target git.Repo, c *changeset.Changes) *rewriter {
	r := &rewriter{merger: m, target: target, base: c.Base.Commit, rewritten: map[changeset.ID]changeset.ID{}}
	if c.SyntheticBase != "" {
		r.rewritten[c.SyntheticBase] = c.Base.Commit
	}
	return r
}

func (r *rewriter) translateID(id changeset.ID) changeset.ID { return cmp.Or(r.rewritten[id], id) }

// rewriteRefs returns branches and stashes with rewritten commits. Commits reachable from known are not rewritten.
func (r *rewriter) rewriteRefs(
	ctx context.Context, branches []changeset.Ref, stashes []changeset.Stash, known []changeset.ID,
) ([]changeset.Ref, []changeset.Stash, error) {
	selected := changeset.Changes{Base: changeset.Head{Commit: r.base}, Refs: branches, Stashes: stashes}
	if len(selected.ListRootCommits()) == 0 {
		return nil, nil, nil
	}
	output, err := r.target.Output(ctx, strings.NewReader(selected.FormatPackInput(known...)),
		"rev-list", "--topo-order", "--reverse", "--parents", "--stdin")
	if err != nil {
		return nil, nil, err
	}
	tempDir, err := os.MkdirTemp("", "cordon-merge-")
	if err != nil {
		return nil, nil, err
	}
	defer os.RemoveAll(tempDir)
	r.target.Index = filepath.Join(tempDir, "index")
	for line := range strings.Lines(string(output)) {
		ids := append(strings.Fields(line), "")
		commit, firstParent := changeset.ID(ids[0]), changeset.ID(ids[1])
		if r.rewritten[commit] != "" {
			continue
		}
		r.rewritten[commit], err = r.rewriteCommit(ctx, commit, firstParent)
		if err != nil {
			return nil, nil, fmt.Errorf("rewrite commit %s: %w", commit.Short(), err)
		}
	}
	branches, stashes = slices.Clone(branches), slices.Clone(stashes)
	for i, branch := range branches {
		branches[i].Old, branches[i].New = r.translateID(branch.Old), r.translateID(branch.New)
	}
	for i, stash := range stashes {
		stashes[i].Commit = r.translateID(stash.Commit)
	}
	return branches, stashes, nil
}

// rewriteCommit keeps the commit's author, committer and message, and drops a signature that no longer matches.
func (r *rewriter) rewriteCommit(ctx context.Context, commit, firstParent changeset.ID) (changeset.ID, error) {
	tree, err := r.rewriteTree(ctx, commit, firstParent)
	if err != nil {
		return "", err
	}
	original, err := r.merger.blobs.ReadAll(commit)
	if err != nil {
		return "", err
	}
	header, message, _ := strings.Cut(string(original), "\n\n")
	var replacement strings.Builder
	isChanged := false
	for line := range strings.SplitSeq(header, "\n") {
		key, oldValue, _ := strings.Cut(line, " ")
		value := oldValue
		switch key {
		case "tree":
			value = tree
		case "parent":
			value = string(r.translateID(changeset.ID(value)))
		case "author", "committer", "encoding":
		default:
			continue
		}
		isChanged = isChanged || value != oldValue
		replacement.WriteString(key + " " + value + "\n")
	}
	if !isChanged {
		return commit, nil
	}
	replacement.WriteString("\n" + message)
	output, err := r.target.Output(ctx, strings.NewReader(replacement.String()),
		"hash-object", "-w", "-t", "commit", "--stdin")
	return changeset.ID(bytes.TrimSpace(output)), err
}

// rewriteTree applies the commit's changes to the tree of its rewritten first parent.
func (r *rewriter) rewriteTree(ctx context.Context, commit, firstParent changeset.ID) (string, error) {
	files, err := r.merger.format.DiffCommits(ctx, r.target, firstParent, commit)
	if err != nil {
		return "", err
	}
	if r.applyFilters != nil {
		if err := r.applyFilters(ctx, files); err != nil {
			return "", err
		}
	}
	return r.merger.buildTree(ctx, r.target, r.translateID(firstParent), files)
}
