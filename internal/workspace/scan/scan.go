// Package scan selects the files of a work tree that go into a snapshot.
package scan

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/cordon/cordon/internal/git"
	"github.com/cordon/cordon/internal/workspace/snapshot"
	"github.com/cordon/cordon/policy"
)

// RulesVersion is part of a snapshot's cache key. Change it when Scan selects
// different files for the same Request, so that older snapshots are not reused.
const RulesVersion = "2"

const (
	ignoreFileName = ".gitignore"
	configDir      = ".cordon"
)

// Request holds the parameters of Scan.
type Request struct {
	// Root is the work tree.
	Root  string
	Files policy.Files
	// ExcludedDirs are relative paths that are omitted regardless of Files.
	ExcludedDirs []string
	// Dependencies enables the detection of dependency directories.
	Dependencies bool
	// FallbackRepo is a repository of Cordon's, with which git evaluates
	// the ignore files of a directory that has no usable repository.
	FallbackRepo git.Repo
}

// Result holds what Scan selected. The fields correspond to those of snapshot.Manifest.
type Result struct {
	// Entries is sorted by path.
	Entries, Watches   []snapshot.Entry
	NestedRepos, Notes []string
	DependencyDirs     []DependencyDir
}

// scanner holds the state of one scan.
type scanner struct {
	request Request
	result  Result
	// pendingRepos are the roots of the repositories that are yet to be scanned.
	pendingRepos []node
	// isOptionalDir has the directories that are selected only if a descendant is.
	isOptionalDir map[string]bool
	// secretFiles are the untracked files that were omitted because of their names.
	secretFiles []string
}

// node is a directory entry. Its path is relative to Request.Root, and "" for the root.
type node struct {
	path      string
	fileType  fs.FileMode
	isIgnored bool
}

func (n node) getFlags() snapshot.Flags {
	if n.isIgnored {
		return snapshot.Ignored
	}
	return 0
}

// listing is the result of snapshot.ReadDir.
type listing struct {
	entry    snapshot.Entry
	children []fs.DirEntry
	err      error
}

// Scan traverses the work tree. It reads an ignored directory only if a rule may select a path in it.
func Scan(ctx context.Context, request Request) (*Result, error) {
	s := &scanner{
		request:       request,
		pendingRepos:  []node{{fileType: fs.ModeDir}},
		isOptionalDir: map[string]bool{configDir: true},
	}
	for len(s.pendingRepos) > 0 {
		root := s.pendingRepos[0]
		s.pendingRepos = s.pendingRepos[1:]
		if err := s.scanRepository(ctx, root); err != nil {
			return nil, err
		}
	}
	snapshot.SortEntries(s.result.Entries)
	if err := s.statFiles(ctx); err != nil {
		return nil, err
	}
	s.pruneEntries()
	if len(s.secretFiles) > 0 {
		s.result.Notes = append(s.result.Notes, describeSecretFiles(s.secretFiles))
	}
	slices.Sort(s.result.NestedRepos)
	s.result.NestedRepos = slices.Compact(s.result.NestedRepos)
	return &s.result, nil
}

// scanRepository traverses the repository at root breadth-first, so that git is queried once for each level.
func (s *scanner) scanRepository(ctx context.Context, root node) error {
	repo, err := s.openRepository(ctx, root.path)
	if err != nil {
		return err
	}
	defer repo.matcher.Close()
	for level := []node{root}; len(level) > 0; {
		children, err := s.readLevel(ctx, level, root)
		if err != nil {
			return err
		}
		if err := repo.markIgnored(ctx, children); err != nil {
			return err
		}
		level = slices.DeleteFunc(children, func(child node) bool { return !s.visitNode(child, repo) })
	}
	return nil
}

// readLevel adds dirs, which belong to the repository at repoRoot, and returns their children.
func (s *scanner) readLevel(ctx context.Context, dirs []node, repoRoot node) ([]node, error) {
	const batchSize = 16
	listings := make([]listing, len(dirs))
	err := snapshot.ForEachParallel(ctx, len(dirs), batchSize, func(i int) error {
		l := &listings[i]
		l.entry, l.children, l.err = snapshot.ReadDir(path.Join(s.request.Root, dirs[i].path))
		return nil
	})
	if err != nil {
		return nil, err
	}
	var children []node
	for i, dir := range dirs {
		l := listings[i]
		switch {
		case l.err != nil:
			s.result.Watches = append(s.result.Watches, l.entry)
			if err := s.handleReadError(dir.path, l.err); err != nil {
				return nil, err
			}
		case dir != repoRoot && !dir.isIgnored && slices.ContainsFunc(l.children, isDotGit):
			s.pendingRepos = append(s.pendingRepos, dir)
			s.result.NestedRepos = append(s.result.NestedRepos, dir.path)
		default:
			s.addDirectory(dir, l.entry)
			children = s.appendChildren(children, dir, l.children)
		}
	}
	return children, nil
}

func isDotGit(entry fs.DirEntry) bool { return entry.Name() == ".git" }

// handleReadError returns nil if the scan can continue without dir.
func (s *scanner) handleReadError(dir string, err error) error {
	switch {
	case dir != "" && errors.Is(err, fs.ErrPermission):
		s.result.Notes = append(s.result.Notes, snapshot.FormatUnreadableNote(dir))
		return nil
	case dir != "" && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)):
		return nil
	}
	return fmt.Errorf("scan the work tree: %w", err)
}

func (s *scanner) addDirectory(dir node, entry snapshot.Entry) {
	if dir.path == "" {
		s.result.Watches = append(s.result.Watches, entry)
		return
	}
	entry.Path = dir.path
	entry.Flags |= dir.getFlags()
	s.result.Entries = append(s.result.Entries, entry)
}

// appendChildren appends to nodes the entries of dir, except special files, git directories and excluded paths.
func (s *scanner) appendChildren(nodes []node, dir node, entries []fs.DirEntry) []node {
	prefix := strings.TrimPrefix(dir.path+"/", "/")
	for _, entry := range entries {
		isSpecialFile := entry.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0
		if isSpecialFile || strings.EqualFold(entry.Name(), ".git") {
			continue
		}
		child := node{path: prefix + entry.Name(), fileType: entry.Type(), isIgnored: dir.isIgnored}
		if s.isExcluded(child.path) {
			s.watchIfIgnoreFile(child)
		} else {
			nodes = append(nodes, child)
		}
	}
	return nodes
}

func (s *scanner) isExcluded(name string) bool {
	_, isInExcludedDir := snapshot.FindEnclosingDir(s.request.ExcludedDirs, name)
	_, isHidden := s.request.Files.Hide.Match(name)
	return isInExcludedDir || isHidden
}

// watchIfIgnoreFile watches an omitted .gitignore, whose patterns still apply. Git does not follow a symlink to one.
func (s *scanner) watchIfIgnoreFile(n node) {
	if isIgnoreFile(n) {
		s.watchFile(path.Join(s.request.Root, n.path))
	}
}

func isIgnoreFile(n node) bool { return n.fileType.IsRegular() && path.Base(n.path) == ignoreFileName }

func (s *scanner) watchFile(absolutePath string) {
	s.result.Watches = append(s.result.Watches, snapshot.NewWatch(absolutePath))
}

// visitNode adds n if it is a selected file, and reports whether it is a directory to descend into.
// ListDisallowedPaths applies the same rules to an existing snapshot.
func (s *scanner) visitNode(n node, repo *repository) (descend bool) {
	_, isIncluded := s.request.Files.Include.Match(n.path)
	isDir := n.fileType.IsDir()
	isRequested := isIncluded || repo.tracksFile(n.path)
	n.isIgnored = n.isIgnored || s.isSelfIgnoringVirtualEnv(n)
	if !isRequested {
		isDependencyDir := s.tryAddDependencyDir(n)
		if isDependencyDir && !repo.tracksNode(n) {
			return false
		}
	}
	// A cache directory's .gitignore matches itself. Without it, the directory's content would count as changes.
	isNeededIgnoreFile := isIgnoreFile(n) && !s.isOptionalDir[path.Dir(n.path)]
	if n.isIgnored && !isIncluded && !isNeededIgnoreFile && !isInstructionPath(n.path) {
		s.watchIfIgnoreFile(n)
		descend = isDir && (repo.tracksNode(n) || s.request.Files.Include.MayMatchUnder(n.path) || isAgentDir(n.path))
		if descend {
			s.isOptionalDir[n.path] = true
		}
		return descend
	}
	if n.fileType.IsRegular() && !isRequested && policy.IsSecretFileName(n.path) {
		s.secretFiles = append(s.secretFiles, n.path)
		return false
	}
	if !isDir {
		s.result.Entries = append(s.result.Entries, snapshot.Entry{Path: n.path, Flags: n.getFlags()})
	}
	return isDir
}

// statFiles sets the stat data of files and symlinks. It remains zero for one that no longer exists.
func (s *scanner) statFiles(ctx context.Context) error {
	entries := s.result.Entries
	return snapshot.ForEachParallel(ctx, len(entries), snapshot.StatBatchSize, func(i int) error {
		entry := &entries[i]
		if entry.IsDir() {
			return nil
		}
		if stat := snapshot.Lstat(s.request.Root + "/" + entry.Path); stat.IsFile() || stat.IsSymlink() {
			entry.StatInfo = stat
		}
		return nil
	})
}

// pruneEntries removes the entries without stat data, and replaces each empty optional directory with a watch.
func (s *scanner) pruneEntries() {
	hasChildren := map[string]bool{}
	for i := range slices.Backward(s.result.Entries) {
		entry := &s.result.Entries[i]
		if entry.IsDir() && s.isOptionalDir[entry.Path] && !hasChildren[entry.Path] {
			watch := *entry
			watch.Path = s.request.Root + "/" + entry.Path
			s.result.Watches = append(s.result.Watches, watch)
			entry.StatInfo = snapshot.StatInfo{}
		}
		parent := entry.Path[:max(0, strings.LastIndexByte(entry.Path, '/'))]
		if entry.Mode != 0 && s.isOptionalDir[parent] {
			hasChildren[parent] = true
		}
	}
	s.result.Entries = slices.DeleteFunc(s.result.Entries, func(entry snapshot.Entry) bool { return entry.Mode == 0 })
}
