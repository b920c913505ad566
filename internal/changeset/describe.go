package changeset

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/sandbox/api"
)

// Description summarizes a changeset for review.
type Description struct {
	Changes []api.Change
	Commits []api.Commit // oldest first
	Stashes []api.Commit // oldest first
}

// Describe detects renames, counts lines and flags sensitive paths in c. Unless patch is nil, it also writes the
// patch from the snapshot to the final tree.
func (s *ObjectStore) Describe(ctx context.Context, c *Changes, patch io.Writer) (*Description, error) {
	description := &Description{Changes: []api.Change{}, Commits: []api.Commit{}}
	if c.IsEmpty() {
		return description, nil
	}
	lock, err := s.Lock(fsutil.Shared) // protects the temporary trees from garbage collection
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	var matcher *SensitivePathMatcher
	var commits, stashes []Commit
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) { matcher, err = LoadSensitivePathMatcher(ctx, s.root); return err })
	group.Go(func() (err error) { commits, err = s.listCommits(ctx, c); return err })
	group.Go(func() (err error) { stashes, err = s.listStashCommits(ctx, c); return err })
	group.Go(func() (err error) { description.Changes, err = s.Summarize(ctx, c.Files, patch); return err })
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for i := range description.Changes {
		change := &description.Changes[i]
		change.FlagReason = cmp.Or(matcher.GetReason(Path(change.Path)), matcher.GetReason(Path(change.OldPath)))
		change.Flagged = change.FlagReason != ""
	}
	for _, commit := range commits {
		description.Commits = append(description.Commits, describeCommit(commit, matcher))
	}
	for _, stash := range stashes {
		description.Stashes = append(description.Stashes, describeCommit(stash, matcher))
	}
	return description, nil
}

func describeCommit(commit Commit, matcher *SensitivePathMatcher) api.Commit {
	described := api.Commit{ID: string(commit.ID), Subject: commit.Subject, Branch: ShortenBranchName(commit.Branch)}
	for _, path := range commit.Paths {
		if matcher.GetReason(path) != "" {
			described.Flagged = append(described.Flagged, string(path))
		}
	}
	return described
}

func (s *ObjectStore) listStashCommits(ctx context.Context, c *Changes) (commits []Commit, err error) {
	repo, err := s.Repo(ctx)
	if err != nil {
		return nil, err
	}
	for _, stash := range c.Stashes {
		paths, err := c.ListStashPaths(ctx, repo, stash)
		if err != nil {
			return nil, err
		}
		commits = append(commits, Commit{ID: stash.Commit, Subject: stash.Message, Paths: paths})
	}
	return commits, nil
}

// Summarize returns the kind and line counts of each change in files. Unless patch is nil, it also writes the patch.
func (s *ObjectStore) Summarize(ctx context.Context, files []File, patch io.Writer) ([]api.Change, error) {
	small, large, err := s.partitionBySize(ctx, files)
	if err != nil {
		return nil, err
	}
	changes, err := s.summarizeSmall(ctx, small, patch)
	if err != nil {
		return nil, err
	}
	for _, f := range large {
		changes = append(changes, api.Change{Path: string(f.Path), Kind: f.getChangeKind(), Binary: true})
	}
	slices.SortFunc(changes, func(a, b api.Change) int { return cmp.Compare(a.Path, b.Path) })
	if patch != nil && len(large) > 0 {
		err = s.writeLargePatches(ctx, large, patch)
	}
	return changes, err
}

func (f File) getChangeKind() api.ChangeKind {
	switch {
	case !f.Old.Exists():
		return api.Added
	case !f.New.Exists():
		return api.Deleted
	default:
		return api.Modified
	}
}

// summarizeSmall implements Summarize for files without large blobs, with one git process.
func (s *ObjectStore) summarizeSmall(ctx context.Context, files []File, patch io.Writer) ([]api.Change, error) {
	if len(files) == 0 {
		return []api.Change{}, nil
	}
	repo, err := s.Repo(ctx)
	if err != nil {
		return nil, err
	}
	options := []string{"-z", "--numstat"}
	if patch != nil {
		options = append(options, "--patch", "--binary")
	}
	args, err := s.buildDiffTreeArgs(files, options...)
	if err != nil {
		return nil, err
	}
	pipeReader, pipeWriter := io.Pipe()
	defer pipeReader.Close()
	go func() { pipeWriter.CloseWithError(repo.Stream(ctx, nil, pipeWriter, args...)) }()
	output := bufio.NewReader(pipeReader)
	changes, err := parseNumstat(output, files)
	if err == nil && patch != nil {
		_, err = output.WriteTo(patch)
	}
	return changes, err
}

// parseNumstat parses the output of --numstat -z, up to the empty field that precedes a patch.
func parseNumstat(output *bufio.Reader, files []File) (changes []api.Change, err error) {
	readField := func() string {
		var word string
		if err == nil {
			word, err = output.ReadString(0)
		}
		return strings.TrimSuffix(word, "\x00")
	}
	for {
		columns := strings.SplitN(readField(), "\t", 3)
		if len(columns) < 3 {
			break
		}
		change := api.Change{Path: columns[2], Binary: columns[0] == "-"}
		change.Insertions, _ = strconv.Atoi(columns[0])
		change.Deletions, _ = strconv.Atoi(columns[1])
		if f, ok := FindFile(files, Path(change.Path)); ok {
			change.Kind = f.getChangeKind()
		} else {
			change.Kind, change.OldPath, change.Path = api.Renamed, readField(), readField()
		}
		changes = append(changes, change)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return changes, err
}
