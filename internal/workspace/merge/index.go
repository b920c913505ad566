package merge

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/git"
)

// indexTempSuffix is appended to the path of an index while it is being copied.
const indexTempSuffix = ".cordon"

type indexEntry struct {
	version                    changeset.TreeEntry
	isSkipWorkTree, isUnmerged bool
}

// prepareIndex saves the current index in journalDir and writes the merged one there, if they differ. It must precede
// every write to the work tree, because writing an index can run filters that the run may have modified.
func (s *session) prepareIndex(ctx context.Context, journalDir string) (isChanged bool, err error) {
	plan := s.outcome.Plan
	committed, err := s.diffCommits(ctx, plan.Base.Commit, plan.Head.Commit)
	if err != nil || len(committed)+len(plan.Staged) == 0 {
		return false, err
	}
	var staged []changeset.File
	for _, file := range plan.Staged {
		staged = append(staged, changeset.File{Path: file.Path, New: file.Final})
	}
	updates := overlayFiles(committed, staged)
	for _, name := range []string{oldIndexName, newIndexName} {
		if err := copyIndex(s.host.getIndexPath(), filepath.Join(journalDir, name)); err != nil {
			return false, fmt.Errorf("copy index: %w", err)
		}
	}
	repo := s.host.repoWithStore
	repo.Index = filepath.Join(journalDir, newIndexName)
	entries, err := readIndexEntries(ctx, repo, updates)
	if err != nil {
		return false, err
	}
	sparseSetting, _ := repo.OutputText(ctx, "config", "--type=bool", "core.sparseCheckout") // exits 1 if unset
	var skippedPaths strings.Builder
	for i, file := range updates {
		entry := entries[file.Path]
		if _, isPlanned := changeset.FindFile(staged, file.Path); !isPlanned {
			if entry.isUnmerged {
				return false, s.reportConflicts([]Conflict{{file.Path, "git has an unresolved conflict in it"}})
			}
			updates[i].New, err = s.mergeIndexEntry(ctx, file, entry.version)
			if err != nil {
				return false, err
			}
		}
		isOutsideSparseCheckout := sparseSetting == "true" && !entry.version.Exists() && s.isAbsentAfterMerge(file.Path)
		if updates[i].New.Exists() && (entry.isSkipWorkTree || isOutsideSparseCheckout) {
			skippedPaths.WriteString(string(file.Path) + "\x00")
		}
	}
	if err := s.merger.updateIndex(ctx, repo, updates); err != nil {
		return false, err
	}
	if skippedPaths.Len() > 0 {
		err := repo.Stream(ctx, strings.NewReader(skippedPaths.String()), nil,
			"-c", "core.splitIndex=false", "update-index", "--skip-worktree", "-z", "--stdin")
		if err != nil {
			return false, err
		}
	}
	return true, fsutil.Sync(repo.Index)
}

func (s *session) isAbsentAfterMerge(path changeset.Path) bool {
	if file, ok := changeset.FindFile(s.outcome.Plan.Files, path); ok {
		return !file.New.Exists()
	}
	info, _ := s.tree.statCached(string(path))
	return info == nil
}

// mergeIndexEntry applies the change committed to entry, the user's index entry, preserving what the user has staged.
func (s *session) mergeIndexEntry(
	ctx context.Context, committed changeset.File, entry changeset.TreeEntry,
) (changeset.TreeEntry, error) {
	if merged, ok := mergeTrivially(committed.Old, entry, committed.New); ok {
		return merged, nil
	}
	runChange, isInRun := changeset.FindFile(s.request.Changes.Files, committed.Path)
	isBasedOnEntry := isInRun && runChange.Old == entry
	if isBasedOnEntry && runChange.New == committed.New {
		return committed.New, nil
	}
	merged, conflict, err := s.merger.mergeThreeWay(ctx, committed, entry)
	switch {
	case err != nil:
		return merged, err
	case conflict == "":
		return merged, s.host.copyBlob(ctx, s.merger.blobs, merged.ID)
	case isBasedOnEntry:
		return committed.New, nil
	}
	s.addNote("What you had staged in %s is still staged, though the run committed another version.", committed.Path)
	return entry, nil
}

// copyBlob copies the blob id, which no commit references, into the user's repository.
func (c *checkout) copyBlob(ctx context.Context, blobs *changeset.Reader, id changeset.ID) error {
	content, _, err := blobs.Open(id)
	if err != nil {
		return err
	}
	return c.repo.Stream(ctx, content, nil, "hash-object", "-w", "--no-filters", "--stdin")
}

// readIndexEntries returns the entries of repo's index at the paths of files, which must be sorted.
func readIndexEntries(
	ctx context.Context, repo git.Repo, files []changeset.File,
) (map[changeset.Path]indexEntry, error) {
	output, err := repo.Output(ctx, nil, "ls-files", "--stage", "-t", "-z")
	if err != nil {
		return nil, err
	}
	entries := map[changeset.Path]indexEntry{}
	for _, record := range git.SplitNUL(output) {
		metadata, path, _ := strings.Cut(record, "\t")
		if _, ok := changeset.FindFile(files, changeset.Path(path)); ok {
			fields := strings.Fields(metadata) // tag, mode, object ID, stage
			entries[changeset.Path(path)] = indexEntry{
				version:        changeset.ParseTreeEntry(fields[1], fields[2]),
				isSkipWorkTree: fields[0] == "S",
				isUnmerged:     fields[3] != "0",
			}
		}
	}
	return entries, nil
}

// updateIndex writes the New versions of files to repo's index.
func (m *merger) updateIndex(ctx context.Context, repo git.Repo, files []changeset.File) error {
	var removals, additions strings.Builder
	for _, file := range files {
		if file.New.Exists() {
			fmt.Fprintf(&additions, "%o %s\t%s\x00", file.New.Mode, file.New.ID, file.Path)
		} else {
			fmt.Fprintf(&removals, "0 %s\t%s\x00", m.format.ZeroID(), file.Path)
		}
	}
	return repo.Stream(ctx, strings.NewReader(removals.String()+additions.String()), nil,
		"-c", "core.splitIndex=false", "update-index", "-z", "--index-info")
}

// copyIndex atomically replaces target with source, or removes target if source does not exist.
// It preserves the mtime, because git trusts an entry's stat data only if it is older than the index.
func copyIndex(source, target string) error {
	info, err := os.Stat(source)
	if errors.Is(err, fs.ErrNotExist) {
		return os.RemoveAll(target)
	}
	if err != nil {
		return err
	}
	data, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	tempPath := target + indexTempSuffix
	defer os.Remove(tempPath)
	if err := os.WriteFile(tempPath, data, info.Mode()); err != nil {
		return err
	}
	if err := errors.Join(os.Chtimes(tempPath, info.ModTime(), info.ModTime()), fsutil.Sync(tempPath)); err != nil {
		return err
	}
	return os.Rename(tempPath, target)
}
