package collect

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/git"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/internal/workspace/snapshot"
)

const (
	maxIndexSize   = 256 << 20
	maxStagedCount = 200_000

	blobTooLargeReason = "it is too large"
)

// gitIndex is the content of an index file.
type gitIndex struct {
	// merged has the entries of stage 0.
	merged       map[changeset.Path]changeset.TreeEntry
	skipWorktree map[changeset.Path]bool
	unmerged     []changeset.UnmergedEntry
}

func readIndex(ctx context.Context, repo git.Repo) (*gitIndex, error) {
	output, err := repo.Output(ctx, nil, "ls-files", "-z", "--stage", "-t")
	if err != nil {
		return nil, err
	}
	index := &gitIndex{merged: map[changeset.Path]changeset.TreeEntry{}, skipWorktree: map[changeset.Path]bool{}}
	for _, record := range git.SplitNUL(output) {
		header, text, _ := strings.Cut(record, "\t")
		fields := strings.Fields(header) // status tag, mode, id, stage
		if len(fields) != 4 {
			return nil, rejectionError("an entry is malformed")
		}
		name := changeset.Path(text)
		entry := changeset.ParseTreeEntry(fields[1], fields[2])
		if stage, _ := strconv.Atoi(fields[3]); stage != 0 {
			index.unmerged = append(index.unmerged, changeset.UnmergedEntry{Path: name, Stage: stage, Version: entry})
			continue
		}
		index.merged[name] = entry
		if fields[0] == "S" {
			index.skipWorktree[name] = true
		}
	}
	return index, nil
}

// readFinalIndex parses a copy of the layer's index. Sparse directory entries
// are expanded in g.accepted, which has only validated trees.
func (g *gitImporter) readFinalIndex(ctx context.Context) (*gitIndex, error) {
	for _, file := range g.entries.indexFiles {
		if file.Size > maxIndexSize {
			return nil, rejectionError(fmt.Sprintf("it is larger than %d MiB", maxIndexSize>>20))
		}
		if err := g.copyGitFile(ctx, file, g.accepted); err != nil {
			return nil, err
		}
	}
	return readIndex(ctx, g.accepted)
}

// importIndex records the staged, unmerged and sparse entries of the layer's index.
func (g *gitImporter) importIndex(ctx context.Context) error {
	c := g.collector
	if g.entries.hasFile["info/sparse-checkout"] {
		c.reportLeftOut(".git/info/sparse-checkout",
			"sparse-checkout patterns are not collected, and the files that they exclude are not deleted",
			"Run `git sparse-checkout set` in your checkout to get the same subset.")
	}
	if !g.entries.hasFile["index"] {
		return nil
	}
	final, err := g.readFinalIndex(ctx)
	if reason, isRejected := findRejection(err); isRejected {
		c.reportLeftOut(".git/index", "staged changes are not collected, because "+string(reason), "")
		return nil
	}
	if err != nil {
		return err
	}
	initial, err := readIndex(ctx, c.getSnapshotRepo())
	if err != nil {
		return err
	}
	g.blobs = changeset.NewReader(ctx, g.quarantine)
	defer func() { g.blobs.Close() }() // copyBlob may replace it
	if err := g.importUnmerged(ctx, initial, final); err != nil {
		return err
	}
	if err := g.importSparse(ctx, initial, final); err != nil {
		return err
	}
	return g.importStaged(ctx, initial, final)
}

// importUnmerged records the conflicts that the workload caused. Those of the user's own index are not the run's.
func (g *gitImporter) importUnmerged(ctx context.Context, initial, final *gitIndex) error {
	isInherited := map[changeset.UnmergedEntry]bool{}
	for _, entry := range initial.unmerged {
		isInherited[entry] = true
	}
	for _, entry := range final.unmerged {
		if isInherited[entry] {
			continue
		}
		if g.changes.Unfinished == nil {
			g.changes.Unfinished = &changeset.Operation{}
		}
		isImported, err := g.importIndexEntry(ctx, entry.Path, entry.Version)
		if err != nil {
			return err
		}
		if isImported {
			g.collector.markTracked(string(entry.Path)) // the work tree's file may hold a partial resolution
			g.changes.Unfinished.Unmerged = append(g.changes.Unfinished.Unmerged, entry)
		}
	}
	return nil
}

// importSparse sets the collector's sparsePaths.
func (g *gitImporter) importSparse(ctx context.Context, initial, final *gitIndex) error {
	c := g.collector
	c.sparsePaths = map[string]changeset.TreeEntry{}
	isHostSparse := c.manifest.Find(".git/info/sparse-checkout") != nil
	for _, name := range slices.Sorted(maps.Keys(final.skipWorktree)) {
		if initial.skipWorktree[name] || (isHostSparse && c.manifest.Find(string(name)) == nil) {
			continue
		}
		c.sparsePaths[string(name)] = changeset.TreeEntry{}
		entry := final.merged[name]
		if entry == initial.merged[name] {
			continue
		}
		isImported, err := g.importIndexEntry(ctx, name, entry)
		if err != nil {
			return err
		}
		if isImported {
			c.sparsePaths[string(name)] = entry
		}
	}
	return nil
}

// importStaged sets Changes.Staged to the entries of final that do not follow from the run's commits.
func (g *gitImporter) importStaged(ctx context.Context, initial, final *gitIndex) error {
	c := g.collector
	finalCommit := g.changes.Head.Commit
	if g.changes.Head == g.changes.Base {
		finalCommit = g.initialHead.Commit
	}
	if g.isHeadRejected || (finalCommit == g.initialHead.Commit && maps.Equal(initial.merged, final.merged)) {
		return nil
	}
	committed, err := g.format.DiffCommits(ctx, g.accepted, g.initialHead.Commit, finalCommit)
	if err != nil {
		return err
	}
	paths := diffIndexes(initial, final, committed)
	if len(paths) == 0 {
		return nil
	}
	if len(paths) > maxStagedCount {
		c.reportLeftOut(".git/index",
			fmt.Sprintf("more than %d paths are staged, so they are collected as unstaged", maxStagedCount), "")
		return nil
	}
	headFiles, err := g.format.DiffCommits(ctx, g.accepted, "", finalCommit)
	if err != nil {
		return err
	}
	for _, name := range paths {
		headFile, _ := changeset.FindFile(headFiles, name)
		staged := changeset.StagedFile{
			Path: name, Initial: initial.merged[name], Final: final.merged[name], Committed: headFile.New,
		}
		isImported := c.validateIndexEntry(name, staged.Final) == ""
		if staged.Final != staged.Committed {
			isImported, err = g.importIndexEntry(ctx, name, staged.Final)
			if err != nil {
				return err
			}
		}
		if isImported {
			c.markTracked(string(name))
			g.changes.Staged = append(g.changes.Staged, staged)
		}
	}
	return nil
}

// diffIndexes returns the sorted paths at which applying committed to initial does not give final.
func diffIndexes(initial, final *gitIndex, committed []changeset.File) []changeset.Path {
	expected := maps.Clone(initial.merged)
	differences := map[changeset.Path]struct{}{}
	for _, file := range committed {
		expected[file.Path] = file.New
		if initial.merged[file.Path] != file.Old {
			differences[file.Path] = struct{}{}
		}
	}
	for _, entries := range []map[changeset.Path]changeset.TreeEntry{expected, final.merged} {
		for name := range entries {
			if expected[name] != final.merged[name] {
				differences[name] = struct{}{}
			}
		}
	}
	for _, entry := range final.unmerged {
		delete(differences, entry.Path)
	}
	return slices.Sorted(maps.Keys(differences))
}

// validateIndexEntry returns the reason for which entry may not be collected at entryPath, or "".
func (c *collector) validateIndexEntry(entryPath changeset.Path, entry changeset.TreeEntry) string {
	name := string(entryPath)
	isSymlink := entry.Mode == changeset.Symlink
	if reason := validatePath(name, isSymlink); reason != "" {
		return reason
	}
	if denial, isDenied := findDenial(c.request.Files, name, isSymlink); isDenied {
		return denial.Why
	}
	if isReservedPath(c.request.ExcludedDirs, name, isSymlink) {
		return reservedPathReason
	}
	if _, isNested := snapshot.FindEnclosingDir(c.manifest.NestedRepos, name); isNested || !isBlobOrAbsent(entry) {
		return "it is a submodule or belongs to one"
	}
	return ""
}

func isBlobOrAbsent(entry changeset.TreeEntry) bool {
	return entry == changeset.TreeEntry{} || entry.IsRegular() || entry.Mode == changeset.Symlink
}

// importIndexEntry copies the blob of entry to the store, or reports why the entry is left out.
func (g *gitImporter) importIndexEntry(
	ctx context.Context, name changeset.Path, entry changeset.TreeEntry,
) (isImported bool, err error) {
	reason := g.collector.validateIndexEntry(name, entry)
	if reason == "" && entry.Exists() {
		reason, err = g.copyBlob(ctx, entry.ID)
		if err != nil {
			return false, fmt.Errorf("import the index entry %q: %w", name, err)
		}
	}
	if reason != "" {
		g.collector.reportStaged(name, reason)
	}
	return reason == "", nil
}

func (c *collector) reportStaged(name changeset.Path, reason string) {
	c.reportLeftOut(textutil.Truncate(string(name), maxPathLength),
		"its staged version is not collected, because "+reason, "")
}

// copyBlob copies a blob from g.quarantine to the store, or returns the reason for which it is invalid.
func (g *gitImporter) copyBlob(ctx context.Context, id changeset.ID) (reason string, err error) {
	reason, err = g.streamBlob(id)
	if err == nil && reason != blobTooLargeReason {
		return reason, nil
	}
	// The batch process may have exited, or have a large object pending.
	g.blobs.Close()
	g.blobs = changeset.NewReader(ctx, g.quarantine)
	if err == nil {
		return reason, nil
	}
	// It exits on a corrupt object. A separate process tells whether that was the cause.
	catFileErr := g.quarantine.Stream(ctx, nil, nil, "cat-file", "blob", string(id))
	if _, isRejected := findRejection(catFileErr); isRejected {
		return "its object is corrupt", nil
	}
	return "", err
}

func (g *gitImporter) streamBlob(id changeset.ID) (reason string, err error) {
	content, size, err := g.blobs.Open(id)
	if errors.Is(err, changeset.ErrNoObject) {
		return "its object is missing", nil
	}
	if err != nil {
		return "", err
	}
	if size > maxFileSize || g.indexBlobSize+size > maxTotalSize {
		return blobTooLargeReason, nil
	}
	g.indexBlobSize += size
	storedID, err := g.collector.request.Store.WriteBlob(content, size)
	if err == nil && storedID != id {
		return "its object is corrupt", nil
	}
	return "", err
}
