package gitdir

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/git"
	"github.com/cordon/cordon/internal/workspace/snapshot"
)

// Index lists the paths that a repository tracks.
type Index struct {
	// Paths is sorted, and includes Submodules. An unmerged path appears once for each stage.
	Paths, Submodules []string
}

// ListIndex reads the index of repo.
func ListIndex(ctx context.Context, repo git.Repo) (Index, error) {
	const gitlinkMode = "160000"
	output, err := repo.Output(ctx, nil, "ls-files", "-z", "--stage")
	if err != nil {
		return Index{}, err
	}
	index := Index{Paths: git.SplitNUL(output)}
	for i, record := range index.Paths {
		_, index.Paths[i], _ = strings.Cut(record, "\t")
		if strings.HasPrefix(record, gitlinkMode) {
			index.Submodules = append(index.Submodules, index.Paths[i])
		}
	}
	return index, nil
}

// copyIndex copies the host's index to b.staging. It preserves the modification
// time, from which git determines the entries that are racily clean.
func (b *builder) copyIndex() error {
	source, err := os.Open(b.paths.GitDir + "/index")
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	b.indexModTime = info.ModTime().UnixNano()
	destination, err := os.Create(b.staging.Index)
	if err != nil {
		return err
	}
	_, err = io.Copy(destination, source)
	return errors.Join(err, destination.Close(), os.Chtimes(b.staging.Index, time.Time{}, info.ModTime()))
}

// addIndex adds the copied index to the result: unsplit, without hidden
// paths, and with the skip-worktree bit on each path that has a filter.
func (b *builder) addIndex(ctx context.Context) error {
	visible, hidden, err := b.partitionIndex(ctx)
	if err != nil {
		return err
	}
	filtered, err := b.detectFilters(ctx, visible)
	if err != nil || b.indexModTime == 0 {
		return err
	}
	sharedIndexes, _ := fs.Glob(os.DirFS(b.paths.GitDir), "sharedindex.*")
	if len(sharedIndexes) > 0 || !b.request.Hide.IsEmpty() || b.result.Git.SyntheticCommit != "" {
		// Both extensions can contain the name of a hidden path.
		err := b.updateIndex(ctx, hidden, "--no-untracked-cache", "--clear-resolve-undo", "--force-remove")
		if err != nil {
			return err
		}
	}
	b.result.FilteredPaths = filtered
	if len(filtered) > 0 {
		if err := b.updateIndex(ctx, filtered, "--skip-worktree"); err != nil {
			return err
		}
	}
	content, err := os.ReadFile(b.staging.Index)
	if err != nil {
		return fmt.Errorf("read the copy of the git index: %w", err)
	}
	b.addFile(".git/index", content, b.indexModTime)
	return nil
}

// partitionIndex splits the tracked paths by Request.Hide. It returns
// nothing, and starts no process, if there is neither a pattern nor a filter.
func (b *builder) partitionIndex(ctx context.Context) (visible, hidden []string, err error) {
	if b.request.Hide.IsEmpty() && len(b.config.listFilterDrivers()) == 0 {
		return nil, nil, nil
	}
	index, err := ListIndex(ctx, b.staging)
	for _, name := range index.Paths {
		if b.isHidden(name) {
			hidden = append(hidden, name)
		} else {
			visible = append(visible, name)
		}
	}
	return visible, hidden, err
}

// updateIndex applies options to paths in the copied index. It uses an
// empty work tree, so that git finds no file on which to run a filter.
func (b *builder) updateIndex(ctx context.Context, paths []string, options ...string) error {
	repo := b.staging
	repo.GitDir = b.paths.GitDir
	repo.WorkTree = b.request.TempDir + "/empty"
	repo.Dir = repo.WorkTree
	if err := os.MkdirAll(repo.WorkTree, 0o700); err != nil {
		return fmt.Errorf("create an empty work tree: %w", err)
	}
	args := []string{
		"-c", "core.splitIndex=false", "-c", "index.sparse=false",
		"update-index", "--no-split-index", "--force-write-index",
	}
	return repo.Stream(ctx, FormatNulTerminated(paths), nil, slices.Concat(args, options, []string{"-z", "--stdin"})...)
}

// detectFilters sets Git.Filters, and returns the paths in tracked on which the host runs a filter.
func (b *builder) detectFilters(ctx context.Context, tracked []string) ([]string, error) {
	drivers := b.config.listFilterDrivers()
	if len(drivers) == 0 {
		return nil, nil
	}
	attributeFiles := []string{b.paths.CommonDir + "/info/attributes", b.getAttributesPath()}
	for _, name := range append([]string{".gitattributes"}, tracked...) {
		// Git follows no symlink here, and a merged run could have created one with any target.
		if path.Base(name) == ".gitattributes" && !snapshot.Lstat(b.request.Root+"/"+name).IsSymlink() {
			attributeFiles = append(attributeFiles, b.request.Root+"/"+name)
		}
	}
	for _, file := range attributeFiles {
		if bytes.Contains(b.readAndWatch(file), []byte("filter=")) {
			b.result.Git.Filters = drivers
		}
	}
	// An unmerged path is listed once for each stage, and cannot have the skip-worktree bit.
	var merged []string
	for i, name := range tracked {
		if (i == 0 || tracked[i-1] != name) && (i+1 == len(tracked) || tracked[i+1] != name) {
			merged = append(merged, name)
		}
	}
	return SelectFilteredPaths(ctx, b.staging, b.result.Git.Filters, merged)
}

// SelectFilteredPaths returns, in order, those of paths whose filter attribute is one of drivers.
func SelectFilteredPaths(ctx context.Context, repo git.Repo, drivers, paths []string) ([]string, error) {
	if len(drivers) == 0 || len(paths) == 0 {
		return nil, nil
	}
	output, err := repo.Output(ctx, FormatNulTerminated(paths), "check-attr", "-z", "--stdin", "filter")
	if err != nil {
		return nil, err
	}
	var filtered []string
	for record := range slices.Chunk(git.SplitNUL(output), 3) { // path, attribute, value
		if slices.Contains(drivers, record[2]) {
			filtered = append(filtered, record[0])
		}
	}
	return filtered, nil
}
