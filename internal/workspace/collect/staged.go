package collect

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/workspace/gitdir"
)

// classifyStaged sets IndexOnly in Changes.Staged by comparing each entry with the final
// work tree. It removes the entries that cannot be staged on the host.
func (c *collector) classifyStaged(ctx context.Context) error {
	changes := c.result.Changes
	if len(changes.Staged) == 0 {
		return nil
	}
	var paths []string
	for _, staged := range changes.Staged {
		paths = append(paths, string(staged.Path))
	}
	filtered, err := gitdir.SelectFilteredPaths(ctx, c.getSnapshotRepo(), c.manifest.Git.Filters, paths)
	if err != nil {
		return err
	}
	format, err := c.request.Store.Format(ctx)
	if err != nil {
		return err
	}
	blobs, err := c.request.Store.NewReader(ctx)
	if err != nil {
		return err
	}
	defer blobs.Close()
	emptyBlob, _ := format.HashBlob(strings.NewReader(""), 0)
	var remaining []changeset.StagedFile
	for _, staged := range changes.Staged {
		if staged.Final != staged.Committed {
			isInWorkTree, err := c.isInWorkTree(staged, format, blobs)
			if err != nil {
				return err
			}
			staged.IndexOnly = !isInWorkTree
		}
		staged.DropsInitial, err = c.saveDroppedInitial(ctx, staged, format, blobs)
		if err != nil {
			return err
		}
		_, isFiltered := slices.BinarySearch(filtered, string(staged.Path))
		switch {
		case staged.IndexOnly && staged.Final.ID == emptyBlob && !staged.Committed.Exists():
			// `git add --intent-to-add` writes such an entry, and it has no content.
		case isFiltered && staged.Final.Exists() && staged.Final != staged.Committed:
			c.reportStaged(staged.Path, "its git filter does not run in the sandbox")
		default:
			remaining = append(remaining, staged)
		}
	}
	changes.Staged = remaining
	return nil
}

// saveDroppedInitial reports whether the run removed content that existed only as staged.Initial.
// If so, it copies that blob to the store, because git prunes it from the user's repository after a merge.
func (c *collector) saveDroppedInitial(
	ctx context.Context, staged changeset.StagedFile, format changeset.ObjectFormat, blobs *changeset.Reader,
) (bool, error) {
	changes := c.result.Changes
	file, _ := changeset.FindFile(changes.Files, staged.Path)
	if !staged.Initial.Exists() || staged.Initial.Mode == changeset.Gitlink ||
		slices.Contains([]changeset.ID{staged.Final.ID, staged.Committed.ID, file.Old.ID}, staged.Initial.ID) {
		return false, nil
	}
	isInWorkTree, err := c.isInWorkTree(changeset.StagedFile{Path: staged.Path, Final: staged.Initial}, format, blobs)
	if err != nil || isInWorkTree {
		return false, err
	}
	repo := c.getSnapshotRepo()
	if base := cmp.Or(changes.SyntheticBase, changes.Base.Commit); base != "" {
		query := strings.NewReader(string(base) + ":" + string(staged.Path) + "\x00")
		inBase, err := repo.Output(ctx, query, "cat-file", "-z", "--batch-check")
		if err != nil || bytes.HasPrefix(inBase, []byte(staged.Initial.ID+" ")) {
			return false, err
		}
	}
	snapshotBlobs := changeset.NewReader(ctx, repo)
	defer snapshotBlobs.Close()
	content, size, err := snapshotBlobs.Open(staged.Initial.ID)
	if err != nil || size == 0 { // `git add --intent-to-add` writes an empty blob
		return false, err
	}
	_, err = c.request.Store.WriteBlob(content, size)
	return true, err
}

// isInWorkTree reports whether the final work tree has the content of staged.Final.
func (c *collector) isInWorkTree(
	staged changeset.StagedFile, format changeset.ObjectFormat, blobs *changeset.Reader,
) (bool, error) {
	file, isChanged := changeset.FindFile(c.result.Changes.Files, staged.Path)
	original := c.manifest.Find(string(staged.Path))
	exists := file.New.Exists() || (!isChanged && original != nil && !original.IsDir())
	switch {
	case !exists || !staged.Final.Exists():
		return exists == staged.Final.Exists(), nil
	case file.New.ID == staged.Final.ID:
		return true, nil
	case isChanged:
		content, size, err := blobs.Open(file.New.ID)
		if err != nil {
			return false, err
		}
		return hasBlobID(content, size, format, staged.Final.ID)
	}
	content, size, err := c.openOriginal(original)
	if err != nil {
		return false, err
	}
	defer content.Close()
	return hasBlobID(content, size, format, staged.Final.ID)
}

// hasBlobID reports whether content hashes to expected, either as it is or after conversion from CRLF to LF.
func hasBlobID(content io.Reader, size int64, format changeset.ObjectFormat, expected changeset.ID) (bool, error) {
	var data bytes.Buffer
	if size <= changeset.LargeFileThreshold {
		content = io.TeeReader(content, &data)
	}
	id, err := format.HashBlob(content, size)
	if err != nil || id == expected || !bytes.Contains(data.Bytes(), []byte("\r\n")) {
		return id == expected, err
	}
	converted := bytes.ReplaceAll(data.Bytes(), []byte("\r\n"), []byte("\n"))
	id, err = format.HashBlob(bytes.NewReader(converted), int64(len(converted)))
	return id == expected, err
}
