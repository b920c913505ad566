package merge

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

// entriesByPath maps a path to its mode and blob ID. The zero entry denotes an absent file.
type entriesByPath map[changeset.Path]changeset.TreeEntry

// planFiles merges selected.Files with the work tree and stores the result in the plan.
func (s *session) planFiles(ctx context.Context, selected *changeset.Changes) error {
	onlyPaths := s.request.Options.Only
	activeMerges, err := s.listActiveMerges()
	if err != nil {
		return err
	}
	mergedFiles, err := s.merger.combineAncestors(ctx, activeMerges)
	if err != nil {
		return err
	}
	// A change that an ancestor's merge applied and this run reverted must be reverted in the checkout too.
	for _, file := range changeset.SelectFiles(overlayAncestorFiles(s.selectSameSnapshot(activeMerges)), onlyPaths) {
		if _, ok := changeset.FindFile(s.request.Changes.Files, file.Path); !ok {
			file.New = file.Old
			selected.Files = append(selected.Files, file)
		}
	}
	changeset.SortFiles(selected.Files)
	planned, conflicts, err := s.mergeWithWorkTree(ctx, subtractFiles(selected.Files, mergedFiles))
	if err != nil {
		return err
	}
	if len(conflicts) > 0 && !s.request.AllowConflicts {
		return s.reportConflicts(conflicts)
	}
	s.outcome.Plan.Files = planned
	s.outcome.Conflicts = conflicts
	if len(onlyPaths) == 0 {
		return nil
	}
	unselected := slices.DeleteFunc(subtractFiles(s.request.Changes.Files, mergedFiles), func(file changeset.File) bool {
		return slices.ContainsFunc(onlyPaths, file.Path.IsWithin)
	})
	planned, conflicts, err = s.mergeWithWorkTree(ctx, unselected)
	s.outcome.Partial = s.outcome.Partial || len(planned)+len(conflicts) > 0
	return err
}

// mergeWithWorkTree merges files with the work tree's versions, and returns the changes that produce the result.
func (s *session) mergeWithWorkTree(
	ctx context.Context, files []changeset.File,
) (planned []changeset.File, conflicts []Conflict, err error) {
	current, err := s.readWorkTreeEntries(files)
	if err != nil {
		return nil, nil, err
	}
	renamed, err := s.mergeRenames(ctx, files, current)
	if err != nil {
		return nil, nil, err
	}
	for _, file := range files {
		merged, isRenamed := renamed[file.Path]
		if !isRenamed {
			var conflict string
			merged, conflict, err = s.merger.mergeThreeWay(ctx, file, current[file.Path])
			if err != nil {
				return nil, nil, err
			}
			if conflict != "" {
				conflicts = append(conflicts, Conflict{file.Path, conflict})
			}
		}
		file.Old, file.New = current[file.Path], merged
		if file.Old != file.New {
			planned = append(planned, file)
		}
	}
	planned, blocked, err := s.partitionBlocked(planned)
	return planned, append(conflicts, blocked...), err
}

func (s *session) readWorkTreeEntries(files []changeset.File) (entriesByPath, error) {
	current := make(entriesByPath, len(files))
	deletedByFoldedPath := map[string]string{}
	for _, file := range files {
		entry, err := s.tree.readEntry(s.merger, file)
		if err != nil {
			return nil, err
		}
		current[file.Path] = entry
		if !file.New.Exists() && entry.Exists() {
			deletedByFoldedPath[textutil.FoldPath(string(file.Path))] = string(file.Path)
		}
	}
	// On a case-insensitive file system, the new path of a case-only rename resolves to the old file.
	for _, file := range files {
		name := string(file.Path)
		oldName, ok := deletedByFoldedPath[textutil.FoldPath(name)]
		isAdded := !file.Old.Exists() && current[file.Path].Exists()
		if ok && isAdded && os.SameFile(s.tree.statCache[oldName], s.tree.statCache[name]) {
			current[file.Path] = changeset.TreeEntry{}
			s.tree.statCache[name] = nil
		}
	}
	return current, nil
}

// mergeRenames merges the user's edits into files that the run renamed, and returns the entries for both paths.
func (s *session) mergeRenames(
	ctx context.Context, files []changeset.File, current entriesByPath,
) (entriesByPath, error) {
	isModifiedAndDeleted := func(file changeset.File) bool {
		return !file.New.Exists() && current[file.Path].Exists() && current[file.Path] != file.Old
	}
	if !slices.ContainsFunc(files, isModifiedAndDeleted) {
		return nil, nil
	}
	changes, err := s.merger.store.Summarize(ctx, files, nil)
	if err != nil {
		return nil, fmt.Errorf("detect renames: %w", err)
	}
	renamed := entriesByPath{}
	for _, change := range changes {
		source, _ := changeset.FindFile(files, changeset.Path(change.OldPath))
		target, _ := changeset.FindFile(files, changeset.Path(change.Path))
		if change.Kind != api.Renamed || !isModifiedAndDeleted(source) || current[target.Path].Exists() {
			continue
		}
		target.Old = source.Old
		merged, conflict, err := s.merger.mergeThreeWay(ctx, target, current[source.Path])
		if err != nil {
			return nil, err
		}
		if conflict == "" {
			renamed[source.Path] = changeset.TreeEntry{}
			renamed[target.Path] = merged
		}
	}
	return renamed, nil
}

// partitionBlocked splits planned into the files that can be written and those that an existing path blocks.
func (s *session) partitionBlocked(
	planned []changeset.File,
) (writable []changeset.File, blocked []Conflict, err error) {
	isRemoved := func(name string) bool {
		file, ok := changeset.FindFile(planned, changeset.Path(name))
		return ok && !file.New.Exists()
	}
	for _, file := range planned {
		var blockingPath string
		if changeset.Path(textutil.FoldPath(string(file.Path))).IsWithin(stagingDir) {
			blockingPath = "Cordon's staging directory " + stagingDir
		} else if file.New.Exists() {
			blockingPath, err = s.tree.findBlockingPath(string(file.Path), isRemoved)
			if err != nil {
				return nil, nil, err
			}
		}
		if blockingPath == "" {
			writable = append(writable, file)
		} else {
			blocked = append(blocked, newBlockedConflict(file.Path, blockingPath))
		}
	}
	return writable, blocked, nil
}

// overlayFiles returns the sorted union of layers. For a path in several layers, the last one takes precedence.
func overlayFiles(layers ...[]changeset.File) (files []changeset.File) {
	isListed := map[changeset.Path]bool{}
	for _, layer := range slices.Backward(layers) {
		for _, file := range layer {
			if !isListed[file.Path] {
				isListed[file.Path] = true
				files = append(files, file)
			}
		}
	}
	changeset.SortFiles(files)
	return files
}

// subtractFiles returns files relative to the state after applied, omitting those that then change nothing.
func subtractFiles(files, applied []changeset.File) (remaining []changeset.File) {
	for _, file := range files {
		if previous, ok := changeset.FindFile(applied, file.Path); ok {
			file.Old = previous.New
		}
		if file.Old != file.New {
			remaining = append(remaining, file)
		}
	}
	return remaining
}
