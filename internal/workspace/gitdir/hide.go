package gitdir

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/git"
)

// listTips returns the sorted, distinct object IDs of the snapshot's refs and HEAD.
func (b *builder) listTips() (tips []changeset.ID) {
	for _, ref := range b.refs {
		tips = append(tips, changeset.ID(ref.ID))
	}
	if head := b.result.Git.InitialHead().Commit; head != "" {
		tips = append(tips, head)
	}
	slices.Sort(tips)
	return slices.Compact(tips)
}

func (b *builder) isHidden(name string) bool {
	_, isHidden := b.request.Hide.Match(name)
	return isHidden
}

// selectHistory replaces the refs with one synthetic commit if the policy excludes the history.
func (b *builder) selectHistory(ctx context.Context) (err error) {
	state := &b.result.Git
	state.SyntheticReason, err = b.findSyntheticReason(ctx)
	if err != nil || state.SyntheticReason == "" {
		return err
	}
	b.refs = nil
	if state.Base.Commit == "" {
		return nil
	}
	state.SyntheticCommit, err = b.createSyntheticCommit(ctx)
	if state.Base.Branch != "" {
		b.refs = []git.Ref{{Name: state.Base.Branch, ID: string(state.SyntheticCommit)}}
	}
	return err
}

// findSyntheticReason returns the reason for which the sandbox may not have the history, or "".
func (b *builder) findSyntheticReason(ctx context.Context) (string, error) {
	if b.request.NoHistory {
		return "git.history is none", nil
	}
	hasHiddenPath, err := b.hasHiddenPathInHistory(ctx)
	if git.ExitedWith(err, 128) && b.config.isPartialClone() {
		return "this partial clone lacks the trees in which to look for files.hide", nil
	}
	if hasHiddenPath {
		return "the history contains a path in files.hide", nil
	}
	return "", err
}

// hasHiddenPathInHistory caches the tips that reach no hidden path, and searches only newer commits.
func (b *builder) hasHiddenPathInHistory(ctx context.Context) (bool, error) {
	if b.request.Hide.IsEmpty() {
		return false, nil
	}
	cacheKey := xxhash.Sum64(fmt.Appendf(nil, "%q%s", b.request.Hide.ListGlobs(), b.shallow))
	cachePath := fmt.Sprintf("%s/clean-nfc-%016x", b.request.ObjectsDir, cacheKey)
	cleanTips := readCache[[]changeset.ID](cachePath)
	tips := b.listTips()
	if slices.Equal(tips, cleanTips) {
		return false, nil
	}
	name, err := FindPathInHistory(ctx, b.host, tips, cleanTips, b.isHidden)
	if name != "" || err != nil {
		return name != "", err
	}
	return false, writeCache(cachePath, tips)
}

// readCache returns the JSON value at path, or the zero value if the file is missing or corrupt.
func readCache[T any](path string) T {
	var value, zero T
	data, err := os.ReadFile(path)
	if err != nil || json.Unmarshal(data, &value) != nil {
		return zero
	}
	return value
}

func writeCache[T any](path string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("encode %s: %w", path, err)
	}
	if err := fsutil.WriteFileAtomic(path, data); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}

// FindPathInHistory returns a path that satisfies matches and is changed by a commit
// that tips reach and excluded does not. It returns "" if there is none.
func FindPathInHistory(
	ctx context.Context, repo git.Repo, tips, excluded []changeset.ID, matches func(name string) bool,
) (found string, err error) {
	if len(tips) == 0 {
		return "", nil
	}
	commits, err := repo.Output(ctx, FormatRange(tips, excluded), "rev-list", "--ignore-missing", "--stdin")
	if err != nil {
		return "", err
	}
	// -c suffices, because a path first appears in a commit that differs there from every parent.
	err = WalkChangedPaths(ctx, repo, bytes.NewReader(commits), "-c", func(name string) error {
		if !matches(name) {
			return nil
		}
		found = name
		return io.EOF // stops the walk
	})
	if found != "" {
		return found, nil
	}
	return "", err
}

// WalkChangedPaths calls visit for each path that commits change, until visit returns an error. commits
// is the input of `git diff-tree --stdin`, and mergeOption its option for merge commits: -c or -m.
// A path of more than 64 KiB fails with bufio.ErrBufferFull.
func WalkChangedPaths(
	ctx context.Context, repo git.Repo, commits io.Reader, mergeOption string, visit func(name string) error,
) error {
	ctx, cancel := context.WithCancel(ctx)
	reader, writer := io.Pipe()
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		writer.CloseWithError(repo.Stream(ctx, commits, writer, "diff-tree", "--stdin", "-r", "--root", mergeOption,
			"--no-commit-id", "--no-renames", "--ignore-submodules=none", "--name-only", "-z"))
	}()
	defer func() {
		cancel()
		_ = reader.Close()
		<-exited
	}()
	names := bufio.NewReaderSize(reader, 64<<10)
	for {
		name, err := names.ReadSlice(0)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := visit(string(name[:len(name)-1])); err != nil {
			return err
		}
	}
}

// createSyntheticCommit commits HEAD's tree without the hidden paths. The result depends only
// on HEAD and the patterns, and stored runs rely on that: do not change the message or the identity.
func (b *builder) createSyntheticCommit(ctx context.Context) (changeset.ID, error) {
	repo := b.staging
	repo.Index = b.request.TempDir + "/synthetic-index"
	head := string(b.result.Git.Base.Commit)
	tree := head + "^{tree}"
	if !b.request.Hide.IsEmpty() {
		var err error
		tree, err = b.writeTreeWithoutHidden(ctx, repo, head)
		if err != nil {
			return "", err
		}
	}
	for _, prefix := range []string{"GIT_AUTHOR", "GIT_COMMITTER"} {
		repo.Env = append(slices.Clip(repo.Env),
			prefix+"_NAME=Cordon", prefix+"_EMAIL=cordon@localhost", prefix+"_DATE=@1000000000 +0000")
	}
	id, err := repo.OutputText(
		ctx,
		"commit-tree",
		"--no-gpg-sign",
		"-m",
		"Start of this sandbox\n\nStands for "+head,
		tree,
	)
	return changeset.ID(id), err
}

func (b *builder) writeTreeWithoutHidden(ctx context.Context, repo git.Repo, commit string) (string, error) {
	output, err := repo.Output(ctx, nil, "ls-tree", "-r", "-z", commit)
	if err != nil {
		return "", err
	}
	records := slices.DeleteFunc(git.SplitNUL(output), func(record string) bool {
		_, name, _ := strings.Cut(record, "\t")
		return b.isHidden(name)
	})
	overrides := []string{"-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false"}
	err = repo.Stream(ctx, FormatNulTerminated(records), nil, append(overrides, "update-index", "-z", "--index-info")...)
	if err != nil {
		return "", err
	}
	// Without the alternate, git writes every tree to the staging directory,
	// and does not refresh the modification time of the host's copies.
	alternatesPath := b.request.TempDir + "/objects/info/alternates"
	if err := os.Rename(alternatesPath, alternatesPath+".off"); err != nil {
		return "", fmt.Errorf("disable git alternates: %w", err)
	}
	tree, err := repo.OutputText(ctx, append(overrides, "write-tree", "--missing-ok")...)
	return tree, errors.Join(err, os.Rename(alternatesPath+".off", alternatesPath))
}
