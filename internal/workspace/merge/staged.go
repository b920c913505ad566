package merge

import (
	"context"
	"maps"
	"slices"

	"github.com/cordon/cordon/internal/changeset"
)

// indexState is the state of one path in the checkout.
type indexState struct {
	entry changeset.TreeEntry
	// oldHead and newHead are the committed versions before and after the merge.
	oldHead, newHead changeset.TreeEntry
	// isInherited means that the merge of an ancestor run staged entry.
	isInherited bool
	// isUnmerged means that the user has an unresolved conflict at the path. entry is then zero.
	isUnmerged bool
}

// selectIndexOnly returns the elements of staged that have IndexOnly set.
func selectIndexOnly(staged []changeset.StagedFile) []changeset.StagedFile {
	return slices.DeleteFunc(slices.Clone(staged), func(file changeset.StagedFile) bool { return !file.IndexOnly })
}

// resolveStaged returns the index entry that applies staged to a checkout in state.
// It returns false if that would overwrite what the user has staged or committed since.
func resolveStaged(staged changeset.StagedFile, state indexState, isSquashed bool) (changeset.TreeEntry, bool) {
	// A run may resolve a conflict that it inherited, for which Initial is zero. For a new path, Initial is zero too,
	// and without a work tree file to merge nothing shows that the run saw the conflict.
	if state.isUnmerged && staged.IndexOnly && !staged.Committed.Exists() {
		return state.entry, false
	}
	isUnmodified := state.entry == staged.Initial || state.isInherited
	if staged.Final == staged.Committed {
		return state.newHead, isUnmodified
	}
	isWritable := isUnmodified || state.entry == state.oldHead || state.entry == staged.Final
	isSameHead := state.newHead == staged.Committed || (isSquashed && isUnmodified)
	return staged.Final, isWritable && isSameHead
}

// planIndex plans the index entries that the run staged or unstaged.
func (s *session) planIndex(ctx context.Context, c *changeset.Changes) error {
	inherited := entriesByPath{}
	for _, ancestor := range s.selectSameSnapshot(s.listMergedAncestors()) {
		for _, staged := range ancestor.Staged {
			inherited[staged.Path] = staged.Final
		}
	}
	stagedByRun := map[changeset.Path]changeset.StagedFile{}
	for _, staged := range c.Staged {
		stagedByRun[staged.Path] = staged
	}
	if s.host == nil || len(s.request.Options.Only) > 0 || len(inherited)+len(stagedByRun) == 0 {
		return nil
	}
	paths := slices.AppendSeq(slices.Collect(maps.Keys(inherited)), maps.Keys(stagedByRun))
	slices.Sort(paths)
	paths = slices.Compact(paths)
	states, err := s.readIndexStates(ctx, paths, inherited)
	if err != nil {
		return err
	}
	var blockedPaths []string
	for _, path := range paths {
		state := states[path]
		staged, isStagedByRun := stagedByRun[path]
		target, isResolved := state.newHead, state.isInherited
		if isStagedByRun {
			target, isResolved = resolveStaged(staged, state, c.Head != s.request.Changes.Head)
		}
		if isResolved {
			s.planIndexEntry(path, state, target, staged.IndexOnly)
		} else if staged.IndexOnly && staged.Final.Exists() && state.entry != staged.Final {
			blockedPaths = append(blockedPaths, string(path))
		}
	}
	if len(blockedPaths) > 0 {
		s.outcome.Partial = true
		s.addNote("What the run staged in %s stays pending, because your index or HEAD has changed there. `%s` shows it.",
			formatPaths(blockedPaths), s.formatCommand("diff"))
	}
	return nil
}

// planIndexEntry plans to set the index entry at path to target.
func (s *session) planIndexEntry(path changeset.Path, state indexState, target changeset.TreeEntry, isIndexOnly bool) {
	if state.entry == target && state.oldHead == state.newHead {
		return
	}
	isRetained := slices.Contains([]changeset.TreeEntry{{}, state.oldHead, state.newHead, target}, state.entry)
	if !state.isInherited && !isRetained {
		s.replacedEntries = append(s.replacedEntries, changeset.File{Path: path, Old: state.entry})
	}
	s.outcome.Plan.Staged = append(s.outcome.Plan.Staged, changeset.StagedFile{
		Path: path, Initial: state.entry, Final: target, Committed: state.newHead, IndexOnly: isIndexOnly,
	})
}

// readIndexStates returns the state of each of the sorted paths. inherited has the entries that ancestors staged.
func (s *session) readIndexStates(
	ctx context.Context, paths []changeset.Path, inherited entriesByPath,
) (map[changeset.Path]indexState, error) {
	headFiles, err := s.listHeadFiles(ctx)
	if err != nil {
		return nil, err
	}
	committed, err := s.diffCommits(ctx, s.outcome.Plan.Base.Commit, s.outcome.Plan.Head.Commit)
	if err != nil {
		return nil, err
	}
	files := make([]changeset.File, len(paths))
	for i, path := range paths {
		files[i].Path = path
	}
	entries, err := readIndexEntries(ctx, s.host.repoWithStore, files)
	if err != nil {
		return nil, err
	}
	states := map[changeset.Path]indexState{}
	for _, path := range paths {
		inHead, _ := changeset.FindFile(headFiles, path)
		state := indexState{oldHead: inHead.New, newHead: inHead.New, isUnmerged: entries[path].isUnmerged}
		if file, ok := changeset.FindFile(committed, path); ok {
			state.newHead = file.New
		}
		if !state.isUnmerged {
			state.entry = entries[path].version
			version, isStagedByAncestor := inherited[path]
			state.isInherited = isStagedByAncestor && version == state.entry && state.entry != state.oldHead
		}
		states[path] = state
	}
	return states, nil
}

// listHeadFiles returns all files in the checkout's HEAD commit, as New versions.
func (s *session) listHeadFiles(ctx context.Context) ([]changeset.File, error) {
	if err := s.host.loadRefs(ctx); err != nil {
		return nil, err
	}
	return s.diffCommits(ctx, "", s.host.head.Commit)
}
