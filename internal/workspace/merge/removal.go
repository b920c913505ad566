package merge

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/textutil"
)

// warnAboutRemovals sets Outcome.Warning if the plan deletes or reverts content that the user has not committed.
func (s *session) warnAboutRemovals(ctx context.Context) error {
	files, entries, err := s.listRemovedContent(ctx)
	if err != nil || len(files)+len(entries) == 0 {
		return err
	}
	var paths, hints []string
	for _, file := range files {
		paths = append(paths, string(file.Path))
	}
	for _, entry := range entries {
		paths = append(paths, string(entry.Path)+" (staged as blob "+entry.Old.ID.Short()+")")
	}
	if len(files) > 0 {
		tree, err := s.saveOldVersions(ctx, files)
		if err != nil {
			return fmt.Errorf("save the uncommitted content that the merge removes: %w", err)
		}
		hints = append(hints, "`git show "+tree.Short()+":PATH` prints a file as it was.")
	}
	if len(entries) > 0 {
		hints = append(hints, "`git show BLOB` prints what was staged.")
	}
	if len(s.outcome.Plan.Stashes) > 0 {
		hints = append(hints, "See also `git stash list`.")
	}
	s.addNote("The merge removed uncommitted content from %s: %s. %s",
		textutil.FormatCount(len(paths), "file"), formatPaths(paths), strings.Join(hints, " "))
	s.outcome.Warning = s.outcome.Notes[len(s.outcome.Notes)-1]
	return nil
}

// saveOldVersions writes a tree with the unfiltered Old versions of files to the checkout's repository.
func (s *session) saveOldVersions(ctx context.Context, files []changeset.File) (changeset.ID, error) {
	tempDir, err := os.MkdirTemp("", "cordon-merge-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(tempDir)
	repo := s.merger.repo
	repo.Index = filepath.Join(tempDir, "index")
	var entries strings.Builder
	for _, file := range files {
		fmt.Fprintf(&entries, "%o %s\t%s\x00", uint32(file.Old.Mode), file.Old.ID, file.Path)
	}
	err = repo.Stream(ctx, strings.NewReader(entries.String()), nil, "update-index", "-z", "--index-info")
	if err != nil {
		return "", err
	}
	tree, err := repo.Output(ctx, nil, "write-tree", "--missing-ok")
	if err != nil {
		return "", err
	}
	pack, err := os.Create(filepath.Join(tempDir, "pack"))
	if err != nil {
		return "", err
	}
	defer pack.Close()
	err = s.host.repoWithStore.Stream(ctx, bytes.NewReader(tree), pack, "pack-objects", "-q", "--revs", "--stdout")
	if err != nil {
		return "", err
	}
	if _, err := pack.Seek(0, io.SeekStart); err != nil {
		return "", err
	}
	return changeset.ID(bytes.TrimSpace(tree)), s.host.repo.Stream(ctx, pack, nil, "unpack-objects", "-q")
}

// listRemovedContent returns the work tree files and index entries whose uncommitted content the plan removes.
func (s *session) listRemovedContent(ctx context.Context) (files, entries []changeset.File, err error) {
	planned := s.outcome.Plan.Files
	replaced := slices.DeleteFunc(slices.Clone(planned), func(file changeset.File) bool { return !file.Old.Exists() })
	if s.host == nil || len(replaced)+len(s.replacedEntries) == 0 {
		return nil, nil, nil
	}
	headFiles, err := s.listHeadFiles(ctx)
	if err != nil {
		return nil, nil, err
	}
	uncommitted := slices.DeleteFunc(replaced, func(file changeset.File) bool {
		inHead, _ := changeset.FindFile(headFiles, file.Path)
		// An ignored file or a submodule's file has no version in HEAD to compare with.
		return inHead.New.ID == file.Old.ID || (file.Uncommittable && file.New.Exists())
	})
	if len(uncommitted)+len(s.replacedEntries) == 0 {
		return nil, nil, nil
	}
	filter, err := s.newCleanFilter(ctx, slices.Concat(uncommitted, s.replacedEntries), conversionAttributes...)
	if err != nil {
		return nil, nil, err
	}
	isRetained := map[changeset.ID]bool{} // content that the merge only moves
	for _, file := range planned {
		isRetained[file.New.ID] = true
	}
	for _, file := range uncommitted {
		inHead, _ := changeset.FindFile(headFiles, file.Path)
		isRemoved, err := s.isEditRemoved(ctx, filter, file, inHead.New)
		if err != nil {
			return nil, nil, err
		}
		if isRemoved && !isRetained[file.Old.ID] {
			files = append(files, file)
		}
	}
	for _, file := range s.replacedEntries {
		current, err := s.tree.readEntry(s.merger, changeset.File{Path: file.Path})
		if err != nil {
			return nil, nil, err
		}
		current, err = filter.cleanEntry(ctx, file.Path, current)
		if err != nil {
			return nil, nil, err
		}
		if current.ID != file.Old.ID {
			entries = append(entries, file)
		}
	}
	return files, entries, nil
}

// isEditRemoved reports whether file.New lacks any of the changes from committed to file.Old.
// Lines that the run edited further count as kept.
func (s *session) isEditRemoved(
	ctx context.Context, filter *cleanFilter, file changeset.File, committed changeset.TreeEntry,
) (bool, error) {
	cleaned, err := filter.cleanFile(ctx, file, committed)
	switch {
	case err != nil || cleaned.Old.ID == committed.ID || cleaned.Old.ID == cleaned.New.ID:
		return false, err
	case !cleaned.New.Exists() || cleaned.New.ID == committed.ID:
		return true, nil
	case !committed.IsRegular() || filter.isFiltered[file.Path]:
		// There are no committed lines to compare with, so each line of file.Old counts as uncommitted.
		return s.merger.hasDroppedLines(ctx, file, "")
	}
	userEdit := changeset.File{Path: file.Path, Old: committed, New: cleaned.Old}
	reapplied, conflict, err := s.merger.mergeThreeWay(ctx, userEdit, cleaned.New)
	if err != nil || conflict == "" {
		return reapplied.ID != cleaned.New.ID, err
	}
	return s.merger.hasDroppedLines(ctx, cleaned, committed.ID)
}
