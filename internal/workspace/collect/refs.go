package collect

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/layer"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/internal/workspace/gitdir"
)

const (
	maxPackedRefsSize = 64 << 20
	tagPrefix         = "refs/tags/"
	remotePrefix      = "refs/remotes/"
)

// readFinalRefs returns the unvalidated content of each ref at the end of the run. A loose ref overrides a packed one.
func (g *gitImporter) readFinalRefs(ctx context.Context) (map[string]string, error) {
	refs := map[string]string{}
	switch g.entries.packedRefsKind {
	case layer.File:
		data, err := g.collector.readLayerFile(ctx, ".git/packed-refs", maxPackedRefsSize)
		if err != nil {
			return nil, err
		}
		refs = gitdir.ParsePackedRefs(data)
	case 0:
		maps.Copy(refs, g.initialRefs)
	}
	for _, name := range g.entries.looseRefs {
		if strings.HasSuffix(name, ".lock") {
			continue
		}
		data, err := g.collector.readLayerFile(ctx, ".git/"+name, maxRefFileSize)
		if err != nil {
			return nil, err
		}
		refs[name] = strings.TrimSpace(string(data))
	}
	return refs, nil
}

// listMovedBranches returns the created and moved branches. It reports the other changed refs, which are not collected.
func (g *gitImporter) listMovedBranches(finalRefs map[string]string) (branches []changeset.Ref) {
	c := g.collector
	for _, name := range slices.Sorted(maps.Keys(finalRefs)) {
		oldID, newID := g.initialRefs[name], finalRefs[name]
		tag, isTag := strings.CutPrefix(name, tagPrefix)
		switch {
		case newID == oldID || strings.HasPrefix(name, remotePrefix) || name == changeset.StashRef:
		case isTag:
			c.reportLeftOut(".git/"+name, "tags are not collected, but the commits that they point to are",
				"After the merge, create it with `git tag "+textutil.QuoteShell(tag)+" COMMIT`.")
		case !strings.HasPrefix(name, changeset.BranchPrefix):
			c.reportLeftOut(".git/"+name, "only branches and stashes are collected, not notes or other refs", "")
		case !isValidBranch(name) || !isValidID(newID, g.format):
			c.reportLeftOut(".git/"+name, "it is not a valid branch", "")
		default:
			branches = append(branches, changeset.Ref{Name: name, Old: changeset.ID(oldID), New: changeset.ID(newID)})
		}
	}
	return branches
}

func (g *gitImporter) reportDeletedRefs(finalRefs map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(g.initialRefs)) {
		if _, exists := finalRefs[name]; exists {
			continue
		}
		if branch, isBranch := strings.CutPrefix(name, changeset.BranchPrefix); isBranch {
			g.collector.reportLeftOut(".git/"+name,
				"the run deleted or renamed the branch "+branch+", and a merge deletes no ref",
				"Delete it with `git branch -D "+textutil.QuoteShell(branch)+"`.")
		} else if tag, isTag := strings.CutPrefix(name, tagPrefix); isTag {
			g.collector.reportLeftOut(".git/"+name, "the run deleted the tag "+tag+", and a merge deletes no ref",
				"Delete it with `git tag -d "+textutil.QuoteShell(tag)+"`.")
		}
	}
}

// readFinalHead returns HEAD at the end of the run, or a rejectionError if it is invalid.
func (g *gitImporter) readFinalHead(ctx context.Context, finalRefs map[string]string) (changeset.Head, error) {
	switch g.entries.headKind {
	case 0:
		return parseHead(gitdir.FormatHead(g.initialHead), finalRefs, g.format)
	case layer.File:
		content, err := g.collector.readLayerFile(ctx, ".git/HEAD", maxRefFileSize)
		if err != nil {
			return changeset.Head{}, err
		}
		return parseHead(content, finalRefs, g.format)
	}
	return changeset.Head{}, rejectionError("HEAD is not a file")
}

func parseHead(content []byte, refs map[string]string, format changeset.ObjectFormat) (changeset.Head, error) {
	text := strings.TrimSpace(string(content))
	if isValidID(text, format) {
		return changeset.Head{Commit: changeset.ID(text)}, nil
	}
	branch, isSymbolic := strings.CutPrefix(text, "ref: ")
	id := refs[branch] // empty for an unborn branch
	if !isSymbolic || !isValidBranch(branch) || (id != "" && !isValidID(id, format)) {
		return changeset.Head{}, rejectionError("HEAD names no valid branch or commit")
	}
	return changeset.Head{Branch: branch, Commit: changeset.ID(id)}, nil
}

func isValidID(id string, format changeset.ObjectFormat) bool {
	return len(id) == len(format.ZeroID()) && isHex(id) && id != string(format.ZeroID())
}

// isValidBranch reports whether the full ref name satisfies git-check-ref-format's
// rules for a branch, and is valid UTF-8, which result files require.
func isValidBranch(name string) bool {
	const maxNameLength = 250
	shortName, isBranch := strings.CutPrefix(name, changeset.BranchPrefix)
	if !isBranch || len(name) > maxNameLength || shortName == "HEAD" || shortName == "@" {
		return false
	}
	isForbiddenRune := func(r rune) bool { return r <= ' ' || strings.ContainsRune("~^:?*[\\\x7f\ufffd", r) }
	if strings.HasPrefix(shortName, "-") || strings.HasSuffix(name, ".") || strings.Contains(name, "..") ||
		strings.Contains(name, "@{") || strings.ContainsFunc(name, isForbiddenRune) {
		return false
	}
	return !slices.ContainsFunc(strings.Split(shortName, "/"), func(component string) bool {
		return component == "" || component[0] == '.' || strings.HasSuffix(component, ".lock")
	})
}
