package changeset

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/textutil"
)

// DiffOptions correspond to the flags of `cordon diff`.
type DiffOptions struct {
	Stat  bool
	Paths []string // relative to the workspace root
}

// Diff writes a human-readable diff of c to w. Content that exists only in a commit, a stash or the index is merged
// too, so it follows under a heading.
func (s *ObjectStore) Diff(ctx context.Context, c *Changes, w io.Writer, options DiffOptions) error {
	return s.DiffFiles(ctx, c, c.Files, w, options)
}

// DiffFiles is Diff with finalFiles in place of c.Files. The sections under headings still describe c.
func (s *ObjectStore) DiffFiles(
	ctx context.Context, c *Changes, finalFiles []File, w io.Writer, options DiffOptions,
) error {
	lock, err := s.Lock(fsutil.Shared) // protects the temporary trees from garbage collection
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := s.writeDiff(ctx, SelectFiles(finalFiles, options.Paths), w, options.Stat); err != nil {
		return err
	}
	writeSection := func(heading string, files []File) error {
		files = SelectFiles(files, options.Paths)
		if len(files) == 0 {
			return nil
		}
		if _, err := fmt.Fprintf(w, "\n# %s:\n", textutil.EscapeLine(heading)); err != nil {
			return err
		}
		return s.writeDiff(ctx, files, w, options.Stat)
	}
	for _, tip := range c.ListTips() {
		files, err := s.listCommittedOnlyFiles(ctx, c, tip)
		if err != nil {
			return err
		}
		heading := "Committed on " + cmp.Or(ShortenBranchName(tip.Name), "HEAD") + ", where it differs from the final files"
		if err := writeSection(heading, files); err != nil {
			return err
		}
	}
	for _, stash := range slices.Backward(c.Stashes) {
		files, err := s.listStashedFiles(ctx, stash)
		if err != nil {
			return err
		}
		if err := writeSection("Stashed ("+stash.Message+")", files); err != nil {
			return err
		}
	}
	if err := writeSection("Removed from the index, where it was only staged", c.listDroppedIndexFiles()); err != nil {
		return err
	}
	return writeSection("Staged, where it differs from the final files", c.listIndexOnlyFiles())
}

// listCommittedOnlyFiles returns the files whose version at tip differs from their final version in c.
func (s *ObjectStore) listCommittedOnlyFiles(ctx context.Context, c *Changes, tip Ref) ([]File, error) {
	repo, err := s.Repo(ctx)
	if err != nil {
		return nil, err
	}
	files, err := s.format.DiffCommits(ctx, repo, cmp.Or(tip.Old, c.SyntheticBase, c.Base.Commit), tip.New)
	return slices.DeleteFunc(files, func(committed File) bool {
		final, ok := FindFile(c.Files, committed.Path)
		return ok && final.New == committed.New
	}), err
}

// writeDiff writes the patch or diffstat of files to w. It runs git in the store, where none of the run's attributes,
// such as `* -diff`, can hide an edit.
func (s *ObjectStore) writeDiff(ctx context.Context, files []File, w io.Writer, isStat bool) error {
	small, large, err := s.partitionBySize(ctx, files)
	if err != nil || len(files) == 0 {
		return err
	}
	repo, err := s.Repo(ctx)
	if err != nil {
		return err
	}
	options := []string{"--patch"}
	if isStat {
		options = []string{"--stat=100", "--summary"}
	}
	args, err := s.buildDiffTreeArgs(small, options...)
	if err != nil {
		return err
	}
	if err := repo.Stream(ctx, nil, w, args...); err != nil {
		return err
	}
	for _, f := range large {
		path := textutil.EscapeLine(string(f.Path))
		if _, err := fmt.Fprintf(w, "Large file %s %s\n", path, f.getChangeKind()); err != nil {
			return err
		}
	}
	return nil
}
