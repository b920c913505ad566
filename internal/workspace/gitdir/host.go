package gitdir

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/cordon/cordon/internal/git"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/internal/workspace/snapshot"
	"github.com/cordon/cordon/sandbox/api"
)

// refPrefixes selects the refs that a snapshot contains.
var refPrefixes = []string{"refs/heads", "refs/tags", "refs/remotes"}

// Paths holds the directories of a work tree's repository. They differ only for a linked work tree.
type Paths struct {
	// GitDir is $GIT_DIR, which has HEAD and the index.
	GitDir string
	// CommonDir is $GIT_COMMON_DIR, which has the objects, refs and configuration.
	CommonDir string
}

// Locate returns the git directories of the work tree at root, without starting git.
func Locate(root string) Paths {
	gitDir := readPathFile(root, ".git", "gitdir: ", root+"/.git")
	return Paths{GitDir: gitDir, CommonDir: readPathFile(gitDir, "commondir", "", gitDir)}
}

// readPathFile returns the path that follows prefix in the file dir/name, or fallback if that cannot be read.
func readPathFile(dir, name, prefix, fallback string) string {
	data, err := os.ReadFile(dir + "/" + name)
	if err != nil {
		return fallback
	}
	return resolvePath(dir, strings.TrimPrefix(strings.TrimRight(string(data), "\r\n"), prefix))
}

// resolvePath makes path absolute. It does not clean the result, because ".." may follow a symlink.
func resolvePath(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + path
}

// TranslateError converts git's failure to read the repository at root to an *api.Error.
// It returns any other err unchanged.
func TranslateError(root string, err error) error {
	if errors.Is(err, exec.ErrNotFound) {
		return api.NewMissingDependencyError("git is not installed, or not on PATH", "Install git.")
	}
	gitError, ok := errors.AsType[*git.Error](err)
	if !ok || errors.Is(err, syscall.ENOSPC) {
		return err
	}
	return api.NewInvalidArgumentError(
		fmt.Sprintf("git cannot read the repository at %s: %s",
			textutil.EscapeLine(root), textutil.EscapeBlock(gitError.Stderr)),
		"Repair it so that `git status` and `git fsck` pass there.")
}

// watchRepository watches the files in which git stores HEAD, the index, refs and configuration.
func (b *builder) watchRepository() {
	for _, name := range []string{"HEAD", "index", "config.worktree", "info/sparse-checkout", "reftable/tables.list"} {
		b.watchFile(b.paths.GitDir + "/" + name)
	}
	for _, name := range []string{
		"config", "packed-refs", "shallow", "info/exclude", "info/attributes", "reftable/tables.list",
	} {
		b.watchFile(b.paths.CommonDir + "/" + name)
	}
	if dotGit := b.request.Root + "/.git"; b.paths.GitDir != dotGit {
		b.watchFile(dotGit)
	}
	for _, prefix := range refPrefixes {
		b.watchTree(b.paths.CommonDir + "/" + prefix)
	}
	b.watchFile(getXDGPath("config"))
	b.watchFile(os.Getenv("HOME") + "/.gitconfig")
	if path := os.Getenv("GIT_CONFIG_GLOBAL"); path != "" {
		b.watchFile(path)
	}
}

func (b *builder) watchFile(path string) {
	if !b.isWatched[path] {
		b.isWatched[path] = true
		b.result.Watches = append(b.result.Watches, snapshot.NewWatch(path))
	}
}

func (b *builder) watchTree(dir string) {
	entry, children, _ := snapshot.ReadDir(dir)
	b.result.Watches = append(b.result.Watches, entry)
	for _, child := range children {
		if child.IsDir() {
			b.watchTree(dir + "/" + child.Name())
		} else {
			b.watchFile(dir + "/" + child.Name())
		}
	}
}

// readAndWatch watches path, and returns its content, or nil if it cannot be read.
func (b *builder) readAndWatch(path string) []byte {
	b.watchFile(path)
	data, _ := os.ReadFile(path)
	return data
}

// getXDGPath returns the path of name in the user's git configuration directory.
func getXDGPath(name string) string {
	if dir := os.Getenv("XDG_CONFIG_HOME"); dir != "" {
		return dir + "/git/" + name
	}
	return os.Getenv("HOME") + "/.config/git/" + name
}
