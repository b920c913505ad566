package merge

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"slices"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/sandbox/api"
)

// Combine merges the changesets of two runs on the same snapshot.
// commonAncestors lists the runs that both started from, oldest first.
func Combine(
	ctx context.Context, store *changeset.ObjectStore, ours, theirs *changeset.Changes, commonAncestors []AncestorChanges,
) (*changeset.Changes, error) {
	if operation := cmp.Or(ours.Unfinished, theirs.Unfinished); operation != nil {
		return nil, api.NewError(api.ReasonMergeConflict, "one of the runs to start from ended with "+operation.Describe(),
			"Finish it in a run that starts from that run alone.")
	}
	m, err := newMerger(ctx, store)
	if err != nil {
		return nil, err
	}
	defer m.blobs.Close()
	commonFiles, err := m.combineAncestors(ctx, commonAncestors)
	if err != nil {
		return nil, err
	}
	files, conflicts, err := m.combineFiles(ctx, commonFiles, ours.Files, theirs.Files)
	if err != nil {
		return nil, err
	}
	conflicts = append(conflicts, listStagedConflicts(ours.Staged, theirs.Staged)...)
	if len(conflicts) > 0 {
		return nil, api.NewError(api.ReasonMergeConflict,
			"the runs to start from conflict with each other:"+formatList(conflicts),
			"Start from one of them, or make one build on the other.")
	}
	combined := &changeset.Changes{
		Snapshot:      ours.Snapshot,
		Base:          ours.Base,
		Files:         files,
		Directories:   map[changeset.Path]fs.FileMode{},
		SquashOnly:    cmp.Or(ours.SquashOnly, theirs.SquashOnly),
		SyntheticBase: cmp.Or(ours.SyntheticBase, theirs.SyntheticBase),
		Stashes:       slices.Concat(ours.Stashes, subtractStashes(theirs.Stashes, ours.Stashes)),
	}
	maps.Copy(combined.Directories, ours.Directories)
	maps.Copy(combined.Directories, theirs.Directories)
	if err := m.combineHistory(ctx, combined, ours, theirs); err != nil {
		return nil, err
	}
	combined.Staged = combineStaged(combined.Head, ours, theirs)
	return combined, nil
}

func (m *merger) combineFiles(
	ctx context.Context, common, ours, theirs []changeset.File,
) (files []changeset.File, conflicts []Conflict, err error) {
	for _, file := range overlayFiles(common, ours, theirs) {
		getVersion := func(side []changeset.File) changeset.TreeEntry {
			if changed, ok := changeset.FindFile(side, file.Path); ok {
				return changed.New
			}
			return file.Old
		}
		theirChange := changeset.File{Path: file.Path, Old: getVersion(common), New: getVersion(theirs)}
		var conflict string
		file.New, conflict, err = m.mergeThreeWay(ctx, theirChange, getVersion(ours))
		if err != nil {
			return nil, nil, err
		}
		if conflict != "" {
			conflicts = append(conflicts, Conflict{file.Path, conflict})
		}
		if file.New != file.Old {
			files = append(files, file)
		}
	}
	for _, file := range files {
		for _, dir := range listParents(string(file.Path)) {
			parent, _ := changeset.FindFile(files, changeset.Path(dir))
			if parent.New.Exists() && file.New.Exists() {
				conflicts = append(conflicts, newBlockedConflict(file.Path, dir))
			}
		}
	}
	return files, conflicts, nil
}

// combineHistory sets combined.Head and combined.Refs. If the commits conflict
// although the final files do not, it squashes those of each run's HEAD.
func (m *merger) combineHistory(ctx context.Context, combined, ours, theirs *changeset.Changes) error {
	tips := ours.ListTips()
	for _, ref := range theirs.ListTips() {
		i := slices.IndexFunc(tips, func(tip changeset.Ref) bool { return tip.Name == ref.Name })
		if i < 0 {
			tips = append(tips, ref)
			continue
		}
		target, conflicts, err := mergeRef(ctx, m.repo, tips[i].New, ref)
		if err != nil {
			return err
		}
		if len(conflicts) > 0 {
			combined.Head = combined.Base
			combined.Refs, err = m.combineSideBranches(ctx, ours, theirs)
			return err
		}
		tips[i].New = target
	}
	combined.Head = ours.Head
	if ours.Head == ours.Base {
		combined.Head = theirs.Head
	}
	for _, tip := range tips {
		switch tip.Name {
		case combined.Head.Branch:
			combined.Head.Commit = tip.New
		case "": // a detached HEAD that is not the combined HEAD needs a branch to stay reachable
			tip = changeset.Ref{Name: changeset.FormatDetachedBranch(tip.New), New: tip.New}
		}
		isListed := slices.ContainsFunc(combined.Refs, func(ref changeset.Ref) bool { return ref.Name == tip.Name })
		if tip.Name != "" && !isListed {
			combined.Refs = append(combined.Refs, tip)
		}
	}
	return nil
}

// combineSideBranches returns the branches with content that the final files of parents do not represent.
func (m *merger) combineSideBranches(ctx context.Context, parents ...*changeset.Changes) ([]changeset.Ref, error) {
	var refs []changeset.Ref
	for _, parent := range parents {
		branches, err := m.listUnsquashableBranches(ctx, parent)
		if err != nil {
			return nil, err
		}
		for _, branch := range branches {
			hasConflict := slices.ContainsFunc(refs, func(ref changeset.Ref) bool {
				return ref.Name == branch.Name && ref.New != branch.New
			})
			if hasConflict || branch.Name == parent.Base.Branch {
				branch = renameBranch(branch)
			}
			refs = append(refs, branch)
		}
	}
	changeset.SortRefs(refs)
	return slices.CompactFunc(refs, func(a, b changeset.Ref) bool { return a.Name == b.Name }), nil
}

// listStagedConflicts returns the paths at which both sides have different content that exists only in their index.
func listStagedConflicts(ours, theirs []changeset.StagedFile) (conflicts []Conflict) {
	ourEntries := entriesByPath{}
	for _, staged := range selectIndexOnly(ours) {
		ourEntries[staged.Path] = staged.Final
	}
	for _, staged := range selectIndexOnly(theirs) {
		if entry := ourEntries[staged.Path]; entry.Exists() && staged.Final.Exists() && entry.ID != staged.Final.ID {
			conflicts = append(conflicts, Conflict{staged.Path, "both sides staged different content"})
		}
	}
	return conflicts
}

// combineStaged returns the index entries of parents that have the only copy
// of their content or are relative to head. All other changes become unstaged.
func combineStaged(head changeset.Head, parents ...*changeset.Changes) []changeset.StagedFile {
	var onlyCopies, others []changeset.StagedFile
	for _, parent := range parents {
		for _, staged := range parent.Staged {
			if staged.IndexOnly && staged.Final.Exists() {
				onlyCopies = append(onlyCopies, staged)
			} else if staged.IndexOnly || parent.Head == head {
				others = append(others, staged)
			}
		}
	}
	combined := slices.Concat(onlyCopies, others) // the first entry for a path is kept
	slices.SortStableFunc(combined, func(a, b changeset.StagedFile) int { return cmp.Compare(a.Path, b.Path) })
	return slices.CompactFunc(combined, func(a, b changeset.StagedFile) bool { return a.Path == b.Path })
}
