package changeset

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/cordon/cordon/sandbox/api"
)

func TestDescribeReportsEachKindAndWritesAnApplicablePatch(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	runScript(t, root, "mkdir dir; echo old > dir/edited; echo deleted > deleted; echo renamed > source")
	store := Open(root, t.TempDir())
	changes := &Changes{Files: []File{
		{Path: ".envrc", New: writeEntry(t, store, "\x00binary")},
		{Path: "deleted", Old: writeEntry(t, store, "deleted\n")},
		{Path: "dir.txt", New: writeEntry(t, store, "renamed\n")},
		{Path: "dir/edited", Old: writeEntry(t, store, "old\n"), New: writeEntry(t, store, "one\ntwo\n")},
		{Path: "source", Old: writeEntry(t, store, "renamed\n")},
	}}
	var patch bytes.Buffer
	description, err := store.Describe(t.Context(), changes, &patch)
	requireNoError(t, err)
	expected := []api.Change{
		{Path: ".envrc", Kind: api.Added, Binary: true, Flagged: true, FlagReason: description.Changes[0].FlagReason},
		{Path: "deleted", Kind: api.Deleted, Deletions: 1},
		{Path: "dir.txt", OldPath: "source", Kind: api.Renamed},
		{Path: "dir/edited", Kind: api.Modified, Insertions: 2, Deletions: 1},
	}
	if !reflect.DeepEqual(description.Changes, expected) {
		t.Errorf("changes = %+v, expected %+v", description.Changes, expected)
	}
	requireNoError(t, os.WriteFile(root+"/patch", patch.Bytes(), 0o600))
	runScript(t, root, "git apply patch")
	for _, file := range changes.Files {
		if !file.New.MatchesFile(filepath.Join(root, string(file.Path))) {
			t.Errorf("the patch did not produce the final version of %s", file.Path)
		}
	}
}

func TestDescribeAndDiffIncludeCommitsStashesAndTheIndex(t *testing.T) {
	t.Parallel()
	store, changes := newRunWithGitState(t)
	description, err := store.Describe(t.Context(), changes, nil)
	requireNoError(t, err)
	expected := []api.Commit{
		{ID: string(changes.Head.Commit), Subject: "add a hook", Branch: "main", Flagged: []string{".envrc"}},
	}
	if !reflect.DeepEqual(description.Commits, expected) || len(description.Stashes) != 1 {
		t.Errorf("description = %+v, expected the commits %+v and one stash", description, expected)
	}
	for path, line := range map[string]string{
		"final": "+in the work tree", ".envrc": "+committed", "untracked": "+stashed", "staged": "+in the index",
	} {
		var diff strings.Builder
		requireNoError(t, store.Diff(t.Context(), changes, &diff, DiffOptions{Paths: []string{path}}))
		if !strings.Contains(diff.String(), line) || strings.Count(diff.String(), "diff --git") != 1 {
			t.Errorf("diff of %s, expected only %q:\n%s", path, line, diff.String())
		}
	}
}

// The lengths cover every remainder of a base 85 group, and several patch lines.
func TestStreamedBinaryPatchesApplyWithGit(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	store := Open(root, t.TempDir())
	random := rand.NewChaCha8([32]byte{2})
	var files []File
	for length := 0; length < 200; length += 7 {
		content := make([]byte, length)
		_, _ = random.Read(content)
		files = append(files, File{Path: Path(fmt.Sprintf("é \"%d", length)), New: writeEntry(t, store, string(content))})
	}
	var patch bytes.Buffer
	requireNoError(t, store.writeLargePatches(t.Context(), files, &patch))
	requireNoError(t, os.WriteFile(root+"/patch", patch.Bytes(), 0o600))
	runScript(t, root, "git apply patch")
	for _, file := range files {
		if !file.New.MatchesFile(filepath.Join(root, string(file.Path))) {
			t.Errorf("the patch did not produce %q", file.Path)
		}
	}
}

func TestPartitionBySizeExcludesRenamesAndModeChanges(t *testing.T) {
	t.Parallel()
	store := Open(t.TempDir(), t.TempDir())
	large, small := writeEntry(t, store, string(make([]byte, LargeFileThreshold+1))), writeEntry(t, store, "small")
	for name, test := range map[string]struct {
		files         []File
		expectedCount int
	}{
		"added":       {[]File{{Path: "a", New: large}, {Path: "b", New: small}}, 1},
		"truncated":   {[]File{{Path: "a", Old: large, New: small}}, 1},
		"renamed":     {[]File{{Path: "a", Old: large}, {Path: "b", New: large}}, 0},
		"mode change": {[]File{{Path: "a", Old: large, New: TreeEntry{Executable, large.ID}}}, 0},
	} {
		_, largeFiles, err := store.partitionBySize(t.Context(), test.files)
		if err != nil || len(largeFiles) != test.expectedCount {
			t.Errorf("%s: got %v, %v, expected %d large files", name, largeFiles, err, test.expectedCount)
		}
	}
}
