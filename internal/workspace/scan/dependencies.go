package scan

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/cordon/cordon/internal/workspace/gitdir"
	"github.com/cordon/cordon/internal/workspace/snapshot"
)

// dependenciesVersion is part of the cache key of a dependency tree. Change
// it when the same directories give a different tree, so that older ones are not reused.
const dependenciesVersion = 2

// virtualEnvMarker is the file that identifies a Python virtual environment.
const virtualEnvMarker = "pyvenv.cfg"

// DependencyDir is a directory of installed packages, such as node_modules.
type DependencyDir struct {
	Path string
	// Digest changes with each installation.
	Digest uint64
}

func hasDependencyDirName(name string) bool {
	base := path.Base(name)
	return base == "node_modules" || base == ".venv" || base == "venv"
}

// isToolCache reports whether tools write an entry called name in a dependency directory between installations.
func isToolCache(name string) bool {
	return name == ".cache" || name == "__pycache__" || name == ".tmp" || strings.HasPrefix(name, ".vite")
}

// isSelfIgnoringVirtualEnv reports whether n is a virtual environment
// with a .gitignore inside, as uv and Python 3.13 create it.
func (s *scanner) isSelfIgnoringVirtualEnv(n node) bool {
	if !n.fileType.IsDir() || !hasDependencyDirName(n.path) {
		return false
	}
	prefix := s.request.Root + "/" + n.path + "/"
	return snapshot.Lstat(prefix+virtualEnvMarker).IsFile() && snapshot.Lstat(prefix+ignoreFileName).IsFile()
}

// tryAddDependencyDir adds n to Result.DependencyDirs if it is a dependency directory, and reports whether it did.
func (s *scanner) tryAddDependencyDir(n node) bool {
	if !s.request.Dependencies || !hasDependencyDirName(n.path) {
		return false
	}
	isIgnoredDir := n.fileType.IsDir() && n.isIgnored
	if !isIgnoredDir && !s.isSymlinkToMainWorkTree(n) {
		return false
	}
	dir := s.request.Root + "/" + n.path
	isPython := path.Base(n.path) != "node_modules"
	stateFiles := []string{".", ".package-lock.json", ".modules.yaml", ".yarn-state.yml", ".yarn-integrity"}
	if isPython {
		stateFiles = []string{".", virtualEnvMarker}
	}
	for _, name := range stateFiles {
		if !snapshot.Lstat(dir + "/" + name).IsSymlink() {
			s.watchFile(dir + "/" + name)
		}
	}
	if isPython && !snapshot.Lstat(dir+"/"+virtualEnvMarker).IsFile() {
		return false
	}
	digest := hashPackages(dir)
	sitePackagesDirs, _ := fs.Glob(os.DirFS(dir), "lib/*/site-packages")
	for _, name := range sitePackagesDirs {
		if snapshot.Lstat(dir + "/" + name).IsDir() {
			s.watchFile(dir + "/" + name)
			digest += hashPackages(dir + "/" + name)
		}
	}
	s.result.DependencyDirs = append(s.result.DependencyDirs, DependencyDir{Path: n.path, Digest: digest})
	return true
}

// isSymlinkToMainWorkTree reports whether n is a symlink from a linked work tree to the directory at the same
// path in the main one. No other symlink is followed, because a merged run could have pointed it at secrets.
func (s *scanner) isSymlinkToMainWorkTree(n node) bool {
	if n.fileType&fs.ModeSymlink == 0 {
		return false
	}
	commonDir, err := filepath.EvalSymlinks(gitdir.Locate(s.request.Root).CommonDir)
	if err != nil || path.Base(commonDir) != ".git" {
		return false
	}
	target, err := filepath.EvalSymlinks(s.request.Root + "/" + n.path)
	return err == nil && target == path.Join(path.Dir(commonDir), n.path) && snapshot.Lstat(target).IsDir()
}

// hashPackages hashes the stat data of the direct children of dir. That suffices, because a package
// manager recreates the directory of each package that it installs, and rewrites its state file.
func hashPackages(dir string) (digest uint64) {
	_, children, _ := snapshot.ReadDir(dir)
	for _, child := range children {
		if !isToolCache(child.Name()) {
			digest += xxhash.Sum64(fmt.Append(nil, child.Name(), snapshot.Lstat(dir+"/"+child.Name())))
		}
	}
	return digest
}

// ComputeDependenciesKey returns the cache key of the tree that holds dirs under request's rules, or "" for no dirs.
func ComputeDependenciesKey(request Request, dirs []DependencyDir) string {
	if len(dirs) == 0 {
		return ""
	}
	dirs = slices.SortedFunc(slices.Values(dirs), func(a, b DependencyDir) int { return strings.Compare(a.Path, b.Path) })
	inputs := fmt.Append(nil, dependenciesVersion, dirs, request.Files.Hide.ListGlobs(), request.ExcludedDirs)
	return fmt.Sprintf("%016x", xxhash.Sum64(inputs))
}

// ListDependencyFiles returns the sorted entries of dirs, of their descendants and of their ancestors.
func ListDependencyFiles(ctx context.Context, request Request, dirs []DependencyDir) ([]snapshot.Entry, error) {
	s := &scanner{request: request}
	var level []node
	for _, dir := range dirs {
		level = append(level, node{path: dir.Path, fileType: fs.ModeDir, isIgnored: true})
		for parent := path.Dir(dir.Path); parent != "."; parent = path.Dir(parent) {
			s.result.Entries = append(s.result.Entries, snapshot.NewGeneratedDir(parent))
		}
	}
	for len(level) > 0 {
		children, err := s.readLevel(ctx, level, node{})
		if err != nil {
			return nil, err
		}
		level = slices.DeleteFunc(children, func(child node) bool { return !s.visitDependencyNode(child) })
	}
	snapshot.SortEntries(s.result.Entries)
	s.result.Entries = slices.CompactFunc(s.result.Entries, func(a, b snapshot.Entry) bool { return a.Path == b.Path })
	if err := s.statFiles(ctx); err != nil {
		return nil, err
	}
	s.pruneEntries()
	return s.result.Entries, nil
}

// visitDependencyNode is visitNode for a descendant of a dependency directory.
func (s *scanner) visitDependencyNode(n node) (descend bool) {
	if n.fileType.IsDir() {
		return !isToolCache(path.Base(n.path)) || !hasDependencyDirName(path.Dir(n.path))
	}
	// No tool reads a package's .npmrc, and one that was published by mistake can contain a token.
	if path.Base(n.path) != ".npmrc" {
		s.result.Entries = append(s.result.Entries, snapshot.Entry{Path: n.path})
	}
	return false
}
