package collect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"

	"github.com/cordon/cordon/internal/layer"
	"github.com/cordon/cordon/internal/workspace/gitdir"
)

// ListDisposable returns the regular files of request.Layer that ReadChanges would leave out because git ignores
// them. Deleting them does not change the collected changes. It writes only under tempDir, which it removes.
func ListDisposable(ctx context.Context, request Request, tempDir string) ([]string, error) {
	c := newCollector(request)
	c.tempDir = tempDir
	defer c.removeTempDir()
	if err := c.markIndexTracked(ctx); err != nil {
		return nil, fmt.Errorf("list tracked files: %w", err)
	}
	matcher := c.newIgnoreMatcher(ctx)
	defer matcher.close()
	var disposable []string
	isIgnoredDir := map[string]bool{}
	err := request.Layer.Walk(ctx, func(entry layer.Entry) (err error) {
		if validatePath(entry.Path, false) != "" {
			return skipChildren(entry)
		}
		isIgnored := isIgnoredDir[path.Dir(entry.Path)]
		if !isIgnored {
			isIgnored, err = matcher.match(ctx, entry.Path, isDirectory(entry))
		}
		// The workload's ignore rules do not apply to a path of the snapshot.
		if err != nil || !isIgnored || c.manifest.Find(entry.Path) != nil {
			return err
		}
		if isDirectory(entry) {
			isIgnoredDir[entry.Path] = true
		}
		_, isExported := request.Files.Export.Match(entry.Path)
		if entry.Kind == layer.File && !isExported && !c.isTracked[entry.Path] && path.Base(entry.Path) != ignoreFileName {
			disposable = append(disposable, entry.Path)
		}
		return nil
	})
	return disposable, err
}

// markIndexTracked marks the paths in the layer's index, and those that markAbsentFilesTracked marks.
func (c *collector) markIndexTracked(ctx context.Context) error {
	if err := c.markAbsentFilesTracked(ctx); err != nil || !c.manifest.Git.Present {
		return err
	}
	source, err := c.request.Layer.Open(ctx, ".git/index")
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer source.Close()
	repo := c.getSnapshotRepo()
	repo.Index = filepath.Join(c.tempDir, "index")
	if _, err := writeFile(repo.Index, io.LimitReader(source, maxIndexSize)); err != nil {
		return err
	}
	index, err := gitdir.ListIndex(ctx, repo)
	for _, name := range index.Paths {
		c.markTracked(name)
	}
	return err
}
