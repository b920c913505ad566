package merge

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/git"
	"github.com/cordon/cordon/internal/textutil"
)

// oursLabel follows the marker that opens a conflict.
const oursLabel = "checkout"

// HasConflictMarkers reports whether content contains a conflict that Request.AllowConflicts wrote.
func HasConflictMarkers(content io.Reader) bool {
	lines := bufio.NewScanner(content)
	lines.Buffer(nil, changeset.LargeFileThreshold)
	for lines.Scan() {
		if lines.Text() == "<<<<<<< "+oursLabel {
			return true
		}
	}
	return false
}

// merger merges file versions and writes the results to the object store. The caller closes blobs.
type merger struct {
	store  *changeset.ObjectStore
	repo   git.Repo
	format changeset.ObjectFormat
	blobs  *changeset.Reader
	// writesMarkers makes a line conflict produce a blob with conflict markers.
	writesMarkers bool
}

func newMerger(ctx context.Context, store *changeset.ObjectStore) (*merger, error) {
	format, err := store.Format(ctx)
	if err != nil {
		return nil, err
	}
	repo, err := store.Repo(ctx)
	if err != nil {
		return nil, err
	}
	return &merger{store: store, repo: repo, format: format, blobs: changeset.NewReader(ctx, repo)}, nil
}

// mergeTrivially resolves a three-way merge in which the sides are equal or
// at most one differs from base. Otherwise it returns theirs and false.
func mergeTrivially[T comparable](base, ours, theirs T) (T, bool) {
	if theirs == base {
		return ours, true
	}
	return theirs, ours == base || ours == theirs
}

// mergeThreeWay applies the change from file.Old to file.New to ours. On a conflict, it
// returns the reason in conflict, and in merged a version that has content.
func (m *merger) mergeThreeWay(
	ctx context.Context, file changeset.File, ours changeset.TreeEntry,
) (merged changeset.TreeEntry, conflict string, err error) {
	merged, isTrivial := mergeTrivially(file.Old, ours, file.New)
	switch {
	case isTrivial:
		return merged, "", nil
	case !file.New.Exists():
		return ours, "the run deleted it, but it has been changed since", nil
	case !ours.Exists():
		return file.New, "the run changed it, but it has been deleted since", nil
	case !ours.IsRegular() || !file.New.IsRegular() || file.Old.Mode == changeset.Symlink:
		return file.New, "both sides changed it, and one as a symlink", nil
	}
	merged.Mode, _ = mergeTrivially(file.Old.Mode, ours.Mode, file.New.Mode)
	merged.ID, isTrivial = mergeTrivially(file.Old.ID, ours.ID, file.New.ID)
	if isTrivial {
		return merged, "", nil
	}
	merged.ID, conflict, err = m.mergeLines(ctx, file, ours.ID)
	if err != nil {
		return merged, "", fmt.Errorf("merge %s: %w", textutil.EscapeLine(string(file.Path)), err)
	}
	if !file.Old.Exists() {
		conflict = "the run created it, but a different file is there already"
	}
	return merged, conflict, nil
}

// mergeLines merges the raw content with `git merge-file`, to which no attribute applies.
func (m *merger) mergeLines(
	ctx context.Context, file changeset.File, ours changeset.ID,
) (id changeset.ID, conflict string, err error) {
	large, err := m.store.FindLargeBlobs(ctx, ours, file.Old.ID, file.New.ID)
	if err != nil {
		return "", "", err
	}
	if len(large) > 0 {
		return file.New.ID, "both sides changed it, and it is too large to merge by lines", nil
	}
	merged, err := m.runMergeFile(ctx, ours, file.Old.ID, file.New.ID)
	gitError, isGitError := errors.AsType[*git.Error](err)
	switch {
	case isGitError && strings.Contains(gitError.Stderr, "Cannot merge binary"):
		return file.New.ID, "both sides changed this binary file", nil
	case isGitError && gitError.Code > 0 && gitError.Code < gitExitFatal: // the exit code is the conflict count
		conflict = "both sides changed the same lines"
	case err != nil:
		return "", "", err
	}
	if conflict != "" && !m.writesMarkers {
		return file.New.ID, conflict, nil
	}
	id, err = m.store.WriteBlob(bytes.NewReader(merged), int64(len(merged)))
	return id, conflict, err
}

// runMergeFile returns the output of `git merge-file` for three blobs. An empty ID denotes empty content.
func (m *merger) runMergeFile(ctx context.Context, ours, base, theirs changeset.ID) ([]byte, error) {
	tempDir, err := os.MkdirTemp("", "cordon-merge-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(tempDir)
	args := []string{"merge-file", "--stdout", "-L", oursLabel, "-L", "start", "-L", "run"}
	for i, id := range []changeset.ID{ours, base, theirs} {
		var content []byte
		if id != "" {
			content, err = m.blobs.ReadAll(id)
			if err != nil {
				return nil, err
			}
		}
		inputPath := filepath.Join(tempDir, strconv.Itoa(i))
		if err := os.WriteFile(inputPath, content, 0o600); err != nil {
			return nil, err
		}
		args = append(args, inputPath)
	}
	return m.repo.Output(ctx, nil, args...)
}
