package workspace

import (
	"os"
	"path/filepath"

	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/internal/workspace/snapshot"
	"github.com/cordon/cordon/sandbox/api"
)

// Locate returns the root of the git work tree that contains dir, or else dir
// itself, as an absolute path without symlinks. It starts no process.
func Locate(dir string) (root string, err error) {
	const hint = "Change to your project's directory."
	dir, err = resolveDir(dir)
	if err != nil {
		return "", api.NewInvalidArgumentError("cannot use this directory: "+textutil.EscapeLine(err.Error()), hint)
	}
	home, _ := filepath.EvalSymlinks(os.Getenv("HOME"))
	// The search ends below the home directory, which a repository of dotfiles does not make a workspace.
	for root = dir; root != "/" && !fsutil.IsWithin(home, root); root = filepath.Dir(root) {
		if snapshot.Stat(root+"/.git").IsFile() || snapshot.Lstat(root+"/.git/HEAD").Mode != 0 {
			return root, nil
		}
	}
	if root == dir {
		return "", api.NewInvalidArgumentError(
			textutil.EscapeLine(dir)+" cannot be a workspace: the sandbox would see all your files", hint)
	}
	return dir, nil
}

func resolveDir(dir string) (string, error) {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}
