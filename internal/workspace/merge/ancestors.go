package merge

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/changeset"
)

// AncestorChanges is the changeset of a run that a later run includes.
type AncestorChanges struct {
	*changeset.Changes
	// Run is the ID of the run, and From lists the IDs of all its ancestors.
	Run  int
	From []int
	// Paths lists the paths that Changes.Files was restricted to. Empty means all paths.
	Paths []string
}

func (a AncestorChanges) isDescendantOf(other AncestorChanges) bool {
	return slices.Contains(a.From, other.Run)
}

// overlayAncestorFiles returns the union of the files of runs. For each path, the last run takes precedence.
func overlayAncestorFiles(runs []AncestorChanges) []changeset.File {
	layers := make([][]changeset.File, len(runs))
	for i, run := range runs {
		layers[i] = run.Files
	}
	return overlayFiles(layers...)
}

// fileEdit is one run's change to one file.
type fileEdit struct {
	run  AncestorChanges
	file changeset.File
}

// combineAncestors returns the cumulative file changes of runs, which are ordered oldest first.
// A run supersedes the changes of its ancestors, and is merged with those of other runs.
func (m *merger) combineAncestors(ctx context.Context, runs []AncestorChanges) (files []changeset.File, err error) {
	files = overlayAncestorFiles(runs)
	for i := range files {
		files[i].New, err = m.mergeEdits(ctx, listEdits(runs, files[i].Path))
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

// listEdits returns the edits of runs to path. A run that omits a file that its ancestor changed has reverted it.
func listEdits(runs []AncestorChanges, path changeset.Path) (edits []fileEdit) {
	for _, run := range runs {
		if file, ok := changeset.FindFile(run.Files, path); ok {
			edits = append(edits, fileEdit{run, file})
			continue
		}
		i := slices.IndexFunc(edits, func(edit fileEdit) bool {
			return edit.run.Snapshot == run.Snapshot && run.isDescendantOf(edit.run)
		})
		if i >= 0 && (len(run.Paths) == 0 || slices.ContainsFunc(run.Paths, path.IsWithin)) {
			original := edits[i].file.Old
			edits = append(edits, fileEdit{run, changeset.File{Path: path, Old: original, New: original}})
		}
	}
	return edits
}

// mergeEdits returns the version that results from edits, which must not be empty.
// On a conflict, the later edit takes precedence.
func (m *merger) mergeEdits(ctx context.Context, edits []fileEdit) (version changeset.TreeEntry, err error) {
	hasDescendantIn := func(candidates []fileEdit, edit fileEdit) bool {
		return slices.ContainsFunc(candidates, func(other fileEdit) bool { return other.run.isDescendantOf(edit.run) })
	}
	leaves := slices.DeleteFunc(slices.Clone(edits), func(edit fileEdit) bool { return hasDescendantIn(edits, edit) })
	version = leaves[0].file.New
	for i, leaf := range leaves[1:] {
		commonAncestors := slices.DeleteFunc(slices.Clone(edits), func(edit fileEdit) bool {
			return !leaf.run.isDescendantOf(edit.run) || !hasDescendantIn(leaves[:i+1], edit)
		})
		if len(commonAncestors) > 0 {
			leaf.file.Old, err = m.mergeEdits(ctx, commonAncestors)
			if err != nil {
				return version, err
			}
		}
		var conflict string
		version, conflict, err = m.mergeThreeWay(ctx, leaf.file, version)
		if err != nil {
			return version, err
		}
		if conflict != "" {
			version = leaf.file.New
		}
	}
	return version, nil
}

// listActiveMerges returns the earlier merges that are still in effect in the work tree. It omits
// one that the user has reverted completely, as by a stash or a branch switch, so that it is applied again.
func (s *session) listActiveMerges() (active []AncestorChanges, err error) {
	var revertedPaths []string
	for _, ancestor := range s.request.MergedAncestors {
		var reverted []string
		isActive := false
		for _, file := range ancestor.Files {
			current, err := s.tree.readEntry(s.merger, file)
			if err != nil {
				return nil, err
			}
			final, isInRun := changeset.FindFile(s.request.Changes.Files, file.Path)
			if current != file.Old {
				isActive = true
			} else if isInRun && final.New == file.New {
				reverted = append(reverted, string(file.Path))
			}
		}
		if isActive {
			active = append(active, ancestor)
			revertedPaths = append(revertedPaths, reverted...)
		}
	}
	if len(revertedPaths) > 0 {
		slices.Sort(revertedPaths)
		s.addNote("An earlier merge brought changes that have been undone since, and they stay undone: %s.",
			formatPaths(slices.Compact(revertedPaths)))
	}
	return active, nil
}

// selectSameSnapshot returns the elements of ancestors that are relative to the same snapshot as the run.
func (s *session) selectSameSnapshot(ancestors []AncestorChanges) []AncestorChanges {
	return slices.DeleteFunc(slices.Clone(ancestors), func(ancestor AncestorChanges) bool {
		return ancestor.Snapshot != s.request.Changes.Snapshot
	})
}

// listMergedAncestors returns the ancestors that were merged in full, excluding the run itself.
func (s *session) listMergedAncestors() []AncestorChanges {
	return slices.DeleteFunc(slices.Clone(s.request.MergedAncestors), func(ancestor AncestorChanges) bool {
		return strconv.Itoa(ancestor.Run) == s.request.Run || !slices.Contains(ancestor.Paths, ".")
	})
}

// HasOmittedGitState reports whether ancestor has stashes, staged content or side branches that descendant lacks
// because the changes were rebased onto another snapshot, as for a sandbox without history.
func HasOmittedGitState(ancestor, descendant *changeset.Changes) bool {
	if ancestor.Snapshot == descendant.Snapshot {
		return false
	}
	for _, staged := range selectIndexOnly(ancestor.Staged) {
		isKept := slices.ContainsFunc(descendant.Staged, func(other changeset.StagedFile) bool {
			return other.IndexOnly && other.Path == staged.Path
		})
		if staged.Final.Exists() && !isKept {
			return true
		}
	}
	// Stashes are matched by message, because a rebase may rewrite their commits.
	stashCounts := map[string]int{}
	for _, stash := range descendant.Stashes {
		stashCounts[stash.Message]++
	}
	for _, stash := range ancestor.Stashes {
		if stashCounts[stash.Message] == 0 {
			return true
		}
		stashCounts[stash.Message]--
	}
	return slices.ContainsFunc(ancestor.Refs, func(ref changeset.Ref) bool {
		isKept := slices.ContainsFunc(descendant.Refs, func(other changeset.Ref) bool {
			return other.Name == ref.Name || strings.HasPrefix(other.Name, formatRenamedPrefix(ref.Name))
		})
		return !isKept && ref.New != ancestor.Head.Commit
	})
}
