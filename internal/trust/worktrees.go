package trust

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
)

const maxGitPointerSize = 8192

// listWorkTrees returns the roots of the main work tree of root, and of all work trees that are linked to it.
func listWorkTrees(root string) []string {
	mainRoot := cmp.Or(findMainWorkTree(root), root)
	roots := []string{mainRoot}
	directory := filepath.Join(mainRoot, ".git", "worktrees")
	entries, _ := os.ReadDir(directory) // absent without linked work trees
	for _, entry := range entries {
		dotGit := readGitPointer(filepath.Join(directory, entry.Name(), "gitdir"))
		if dotGit != "" {
			roots = append(roots, filepath.Dir(dotGit))
		}
	}
	return roots
}

// findMainWorkTree returns the work tree that root is linked to, or "". Any directory can contain a forged .git
// file, so the main work tree must also point back to root.
func findMainWorkTree(root string) string {
	dotGit := filepath.Join(root, ".git")
	gitDir := readGitPointer(dotGit)
	mainRoot, name, isLinked := strings.Cut(gitDir, "/.git/worktrees/")
	if !isLinked || strings.Contains(name, "/") || readGitPointer(filepath.Join(gitDir, "gitdir")) != dotGit {
		return ""
	}
	return mainRoot
}

// readGitPointer returns the resolved path in a .git or gitdir file, or "" if file is not a small regular file.
func readGitPointer(file string) string {
	info, err := os.Lstat(file)
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxGitPointerSize {
		return ""
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return ""
	}
	target := strings.TrimPrefix(strings.TrimSpace(string(data)), "gitdir: ")
	if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(file), target)
	}
	return resolveSymlinks(target)
}
