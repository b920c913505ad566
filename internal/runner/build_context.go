package runner

import (
	"cmp"
	"context"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/images"
	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/git"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

// contextFilter keeps the files that a sandbox may not read out of a build context, from which `COPY . .` would
// bring them in through the image.
type contextFilter struct {
	root  string
	rules policy.Files
	// maskedPaths are withheld outside the workspace too.
	maskedPaths []string
	// trackedFiles has the sorted index of each repository that has been read, by its directory.
	trackedFiles map[string][]string
}

// newContextFilter returns the filter for rules. secretFiles are the host files that secrets are read from.
func (c *Config) newContextFilter(ctx context.Context, rules policy.Files, secretFiles []string) images.ContextFilter {
	filter := &contextFilter{
		root:         cmp.Or(c.Tree.Root, c.Tree.WorkingDir),
		rules:        rules,
		maskedPaths:  slices.Concat(c.Tree.ListPrivateDirs(), secretFiles),
		trackedFiles: map[string][]string{},
	}
	return func(path string, entry fs.DirEntry) bool { return filter.isWithheld(ctx, path, entry.Type()) }
}

// loadContextFilter returns the filter of a run without flags, so that such a run finds the built image in the cache.
func (c *Config) loadContextFilter(ctx context.Context) (images.ContextFilter, error) {
	files, err := c.Policies.ReadFiles()
	if err != nil {
		return nil, err
	}
	rules, err := files.Build(&api.Request{}, policy.Grants{})
	if err != nil {
		return nil, err
	}
	if !rules.Files.Include.IsEmpty() { // the only rule that lets more into a build
		if err := files.RequireTrust(false); err != nil {
			return nil, err
		}
	}
	secretFiles := hideSecretFiles(rules, c.Tree.Root)
	return c.newContextFilter(ctx, rules.Files, secretFiles), nil
}

func (f *contextFilter) isWithheld(ctx context.Context, path string, fileType fs.FileMode) bool {
	if slices.ContainsFunc(f.maskedPaths, func(masked string) bool { return fsutil.IsWithin(path, masked) }) {
		return true
	}
	name, isInWorkspace := fsutil.RelativeWithin(path, f.root)
	// A git directory has the history of hidden files, stashes, and the credentials of remotes.
	if slices.Contains(strings.Split(name, "/"), ".git") {
		return true
	}
	if !isInWorkspace || name == "." {
		return false
	}
	if _, isHidden := f.rules.Hide.Match(name); isHidden {
		return true
	}
	_, isIncluded := f.rules.Include.Match(name)
	return fileType.IsRegular() && !isIncluded && policy.IsSecretFileName(name) && !f.isTracked(ctx, path)
}

// isTracked reports whether path, in the workspace, is in the index of the innermost repository that contains it.
func (f *contextFilter) isTracked(ctx context.Context, path string) bool {
	dir := filepath.Dir(path)
	for !changeset.IsGitWorkTree(dir) {
		if dir == f.root {
			return false
		}
		dir = filepath.Dir(dir)
	}
	tracked, isRead := f.trackedFiles[dir]
	if !isRead {
		output, _ := git.Repo{Dir: dir}.Output(ctx, nil, "ls-files", "-z") // after a failure, files count as untracked
		tracked = git.SplitNUL(output)
		f.trackedFiles[dir] = tracked
	}
	name, _ := fsutil.RelativeWithin(path, dir)
	_, found := slices.BinarySearch(tracked, name)
	return found
}
