package scan

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/git"
	"github.com/cordon/cordon/internal/workspace/gitdir"
	"github.com/cordon/cordon/internal/workspace/ignore"
)

// repository determines which paths the top-level or a nested repository tracks and ignores.
type repository struct {
	// prefix is the repository's root with a trailing slash, or "" for the top-level one.
	prefix string
	// trackedPaths is sorted, and relative to prefix.
	trackedPaths []string
	matcher      *ignore.Matcher
}

// openRepository reads the index of the repository at root, which is relative to Request.Root.
func (s *scanner) openRepository(ctx context.Context, root string) (*repository, error) {
	dir := path.Join(s.request.Root, root)
	result := &repository{prefix: strings.TrimPrefix(root+"/", "/")}
	repo := git.Repo{Dir: dir}
	if root != "" {
		repo = newNestedRepo(dir)
		paths := gitdir.Locate(dir)
		s.watchFile(paths.GitDir + "/index")
		s.watchFile(paths.CommonDir + "/info/exclude")
	}
	if changeset.IsGitWorkTree(dir) {
		index, err := gitdir.ListIndex(ctx, repo)
		if err != nil && (root == "" || ctx.Err() != nil) {
			return nil, gitdir.TranslateError(s.request.Root, err)
		}
		if err == nil {
			for _, submodule := range index.Submodules {
				s.result.NestedRepos = append(s.result.NestedRepos, result.prefix+submodule)
			}
			result.trackedPaths = index.Paths
			result.matcher = ignore.New(repo)
			return result, nil
		}
	}
	// The ignore files of an unpacked archive or of a corrupt nested repository also protect secrets.
	result.matcher = ignore.New(git.Repo{Dir: dir, GitDir: s.request.FallbackRepo.GitDir, WorkTree: dir, Isolated: true})
	return result, nil
}

// newNestedRepo sets GitDir, so that git does not fall back to the enclosing repository.
func newNestedRepo(dir string) git.Repo {
	return git.Repo{Dir: dir, GitDir: dir + "/.git", WorkTree: dir}
}

func (r *repository) tracksFile(name string) bool {
	_, found := slices.BinarySearch(r.trackedPaths, name[len(r.prefix):])
	return found
}

// tracksNode reports whether n or a descendant of it is in the index.
func (r *repository) tracksNode(n node) bool {
	if r.tracksFile(n.path) {
		return true
	}
	dirPrefix := n.path[len(r.prefix):] + "/"
	i, _ := slices.BinarySearch(r.trackedPaths, dirPrefix)
	return n.fileType.IsDir() && i < len(r.trackedPaths) && strings.HasPrefix(r.trackedPaths[i], dirPrefix)
}

// markIgnored sets isIgnored in nodes. It queries git only about untracked
// ones, so that a work tree without any starts no process.
func (r *repository) markIgnored(ctx context.Context, nodes []node) error {
	var queried []*node
	var paths []string
	for i := range nodes {
		n := &nodes[i]
		if r.tracksNode(*n) && (!n.fileType.IsDir() || !hasDependencyDirName(n.path)) {
			n.isIgnored = false
		} else if !n.isIgnored {
			queried = append(queried, n)
			paths = append(paths, n.path[len(r.prefix):])
		}
	}
	matches, err := r.matcher.Match(ctx, paths...)
	for i, isIgnored := range matches {
		queried[i].isIgnored = isIgnored
	}
	return err
}
