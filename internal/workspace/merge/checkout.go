package merge

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/git"
	"github.com/cordon/cordon/internal/workspace/gitdir"
)

// checkout is the user's git repository.
type checkout struct {
	repo git.Repo
	// repoWithStore has the user's configuration and objects, and writes new objects to Cordon's store.
	repoWithStore git.Repo
	// gitDir belongs to this work tree, and commonDir is shared by all work trees of the repository.
	gitDir, commonDir string

	// head and branches are set by loadRefs.
	head     changeset.Head
	branches map[string]git.Ref
}

// findCheckout returns nil if root is not a git work tree.
func findCheckout(root string) *checkout {
	if !changeset.IsGitWorkTree(root) {
		return nil
	}
	paths := gitdir.Locate(root)
	return &checkout{repo: git.Repo{Dir: root}, gitDir: paths.GitDir, commonDir: paths.CommonDir}
}

// attachObjectStore sets c.repoWithStore to use the objects of store.
func (c *checkout) attachObjectStore(store git.Repo) {
	alternate := `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(c.commonDir+"/objects") + `"`
	c.repoWithStore = c.repo
	c.repoWithStore.Env = []string{
		"GIT_OBJECT_DIRECTORY=" + filepath.Join(store.GitDir, "objects"),
		"GIT_ALTERNATE_OBJECT_DIRECTORIES=" + alternate,
	}
}

func (c *checkout) getIndexPath() string { return filepath.Join(c.gitDir, "index") }

// loadRefs sets c.head and c.branches.
func (c *checkout) loadRefs(ctx context.Context) error {
	refs, head, err := c.repo.ReadRefs(ctx, changeset.BranchPrefix)
	if err != nil {
		return err
	}
	c.head = changeset.Head{Branch: head.Branch, Commit: changeset.ID(head.Commit)}
	c.branches = make(map[string]git.Ref, len(refs))
	for _, ref := range refs {
		c.branches[ref.Name] = ref
	}
	return nil
}

// resolveRef returns the commit of the branch refName, or of HEAD if refName is empty.
func (c *checkout) resolveRef(refName string) changeset.ID {
	if refName == "" {
		return c.head.Commit
	}
	return changeset.ID(c.branches[refName].ID)
}

// findOtherWorkTree returns the directory of another work tree that has refName checked out, or "".
func (c *checkout) findOtherWorkTree(refName string) string {
	if refName == c.head.Branch {
		return ""
	}
	return c.branches[refName].WorkTree
}

// isBeingRebased reports whether any work tree is rebasing the branch refName. Such a branch
// is not checked out, but `git rebase --abort` would discard any commit added to it.
func (c *checkout) isBeingRebased(refName string) bool {
	commonDir := os.DirFS(c.commonDir)
	mainFiles, _ := fs.Glob(commonDir, "rebase-*/head-name") // Glob fails only on an invalid pattern
	linkedFiles, _ := fs.Glob(commonDir, "worktrees/*/rebase-*/head-name")
	return slices.ContainsFunc(slices.Concat(mainFiles, linkedFiles), func(name string) bool {
		content, err := fs.ReadFile(commonDir, name)
		return err == nil && refName != "" && strings.TrimSpace(string(content)) == refName
	})
}

// listTips returns the commits of HEAD and of all branches.
func (c *checkout) listTips() []changeset.ID {
	tips := []changeset.ID{c.head.Commit}
	for _, branch := range c.branches {
		tips = append(tips, changeset.ID(branch.ID))
	}
	return tips
}

// findOperationInProgress returns the git subcommand that the user has not finished, or "".
func (c *checkout) findOperationInProgress() string {
	for _, operation := range []struct{ stateFile, command string }{
		{"rebase-merge", "rebase"},
		{"rebase-apply", "rebase"},
		{"MERGE_HEAD", "merge"},
		{"CHERRY_PICK_HEAD", "cherry-pick"},
		{"REVERT_HEAD", "revert"},
	} {
		if _, err := os.Lstat(filepath.Join(c.gitDir, operation.stateFile)); err == nil {
			return operation.command
		}
	}
	return ""
}

// fetchObjects copies the objects of plan's commits, stashes and index entries from the store to the repository.
func (c *checkout) fetchObjects(ctx context.Context, plan *changeset.Changes) error {
	blobs := plan.ListIndexBlobs()
	if len(plan.ListRootCommits())+len(blobs) == 0 {
		return nil
	}
	input := strings.NewReader(gitdir.FormatLines("", blobs).String() + plan.FormatPackInput(c.listTips()...))
	threshold := "core.bigFileThreshold=" + strconv.Itoa(changeset.LargeFileThreshold)
	packReader, packWriter := io.Pipe()
	defer packReader.Close()
	go func() {
		packWriter.CloseWithError(c.repoWithStore.Stream(ctx, input, packWriter,
			"-c", threshold, "pack-objects", "--revs", "--stdout", "--quiet", "--missing=allow-promisor"))
	}()
	return c.repo.Stream(ctx, packReader, nil, "-c", threshold, "index-pack", "--stdin")
}

// updateRefs changes each of refs from Old to New in one transaction, which fails if any no longer equals Old.
func (c *checkout) updateRefs(lock *os.File, refs []changeset.Ref, reflogMessage string) error {
	if len(refs) == 0 {
		return nil
	}
	var commands strings.Builder
	for _, ref := range refs {
		zero := changeset.ID(strings.Repeat("0", len(cmp.Or(ref.Old, ref.New))))
		fmt.Fprintf(&commands, "update %s\x00%s\x00%s\x00", ref.Name, cmp.Or(ref.New, zero), cmp.Or(ref.Old, zero))
	}
	return c.runUninterruptible(lock, "start\x00"+commands.String()+"commit\x00",
		"update-ref", "--no-deref", "-m", reflogMessage, "-z", "--stdin")
}

// switchHead points HEAD to the branch or detached commit of to.
func (c *checkout) switchHead(lock *os.File, from, to changeset.Head, reflogMessage string) error {
	switch {
	case to.Branch == "" && to != from:
		return c.updateRefs(lock, []changeset.Ref{{Name: "HEAD", Old: from.Commit, New: to.Commit}}, reflogMessage)
	case to.Branch != from.Branch:
		// `git checkout -` parses this message.
		reflogMessage = fmt.Sprintf("checkout: moving from %s to %s",
			cmp.Or(changeset.ShortenBranchName(from.Branch), string(from.Commit)), changeset.ShortenBranchName(to.Branch))
		return c.runUninterruptible(lock, "", "symbolic-ref", "-m", reflogMessage, "HEAD", to.Branch)
	}
	return nil
}

// runUninterruptible runs a short git command to completion even if Cordon is killed, so that it leaves
// no ref locked. The process inherits lock, the merge lock, so recovery waits for it to exit.
func (c *checkout) runUninterruptible(lock *os.File, stdin string, args ...string) error {
	var stderr strings.Builder
	cmd := c.repo.Command(context.Background(), args...)
	cmd.Stdin = strings.NewReader(stdin)
	cmd.Stderr = &stderr
	cmd.ExtraFiles = []*os.File{lock}
	err := cmd.Run()
	if err == nil || cmd.ProcessState == nil {
		return err
	}
	return &git.Error{Args: args, Code: cmd.ProcessState.ExitCode(), Stderr: strings.TrimSpace(stderr.String())}
}
