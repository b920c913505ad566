package changeset

import (
	"context"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/git"
)

// StashRef is the ref whose reflog is git's list of stashes.
const StashRef = "refs/stash"

// Stash is one entry that the workload added to the stash list.
type Stash struct {
	Commit  ID     `json:"commit"`
	Message string `json:"message"`
}

// StagedFile is an index entry that does not follow from the run's commits.
type StagedFile struct {
	Path Path `json:"path"`
	// Initial and Final are the index entry at the start and at the end of the run.
	Initial TreeEntry `json:"initial,omitzero"`
	Final   TreeEntry `json:"final,omitzero"`
	// Committed is the version in the run's final HEAD.
	Committed TreeEntry `json:"committed,omitzero"`
	// IndexOnly means that neither the final HEAD nor the final work tree has Final's content.
	IndexOnly bool `json:"index_only,omitempty"`
	// DropsInitial means that the run replaced Initial, whose content neither the work tree nor the final HEAD has.
	DropsInitial bool `json:"drops_initial,omitempty"`
}

// UnmergedEntry is one side of a conflict in the index.
type UnmergedEntry struct {
	Path    Path      `json:"path"`
	Stage   int       `json:"stage"` // 1, 2 or 3
	Version TreeEntry `json:"version"`
}

// Operation is a git command that was in progress when the run ended. Its state
// is restored in later sandboxes, and is never written to the user's repository.
type Operation struct {
	// Command is merge, rebase, cherry-pick, revert, am or bisect. It is empty for
	// conflicts that have no state file, such as those of `git stash pop`.
	Command string `json:"command,omitempty"`
	// StateFiles have paths relative to the git directory.
	StateFiles []File `json:"state_files,omitempty"`
	// Commits are those that StateFiles refer to.
	Commits  []ID            `json:"commits,omitempty"`
	Unmerged []UnmergedEntry `json:"unmerged,omitempty"`
}

// ListUnmergedPaths returns each conflicted path once.
func (o *Operation) ListUnmergedPaths() (paths []string) {
	for _, entry := range o.Unmerged {
		paths = append(paths, string(entry.Path))
	}
	return slices.Compact(paths)
}

// Describe returns a noun phrase for messages, such as "an unfinished git merge".
func (o *Operation) Describe() string {
	if o.Command == "" {
		return "unresolved conflicts"
	}
	if len(o.Unmerged) > 0 {
		return "an unfinished git " + o.Command + " with unresolved conflicts"
	}
	return "an unfinished git " + o.Command
}

// GetAbortCommand returns the git command line that cancels the operation.
func (o *Operation) GetAbortCommand() string {
	switch o.Command {
	case "":
		return "git reset --merge"
	case "bisect":
		return "git bisect reset"
	}
	return "git " + o.Command + " --abort"
}

// ListRootCommits returns the commits from which all of the run's commits are
// reachable: its tips, its stashes and those of an unfinished operation.
func (c *Changes) ListRootCommits() (ids []ID) {
	for _, tip := range c.ListTips() {
		ids = append(ids, tip.New)
	}
	for _, stash := range c.Stashes {
		ids = append(ids, stash.Commit)
	}
	if c.Unfinished != nil {
		ids = append(ids, c.Unfinished.Commits...)
	}
	return ids
}

// ListIndexBlobs returns the blobs of staged and unmerged index entries.
func (c *Changes) ListIndexBlobs() (ids []ID) {
	for _, staged := range c.Staged {
		if staged.Final.Exists() && staged.Final != staged.Committed {
			ids = append(ids, staged.Final.ID)
		}
		if staged.DropsInitial {
			ids = append(ids, staged.Initial.ID)
		}
	}
	if c.Unfinished != nil {
		for _, entry := range c.Unfinished.Unmerged {
			ids = append(ids, entry.Version.ID)
		}
	}
	return ids
}

// ListBlobs returns, sorted and once each, the blobs that c refers to other than through a commit.
func (c *Changes) ListBlobs() []ID {
	ids, files := c.ListIndexBlobs(), c.Files
	if c.Unfinished != nil {
		files = slices.Concat(files, c.Unfinished.StateFiles)
	}
	for _, file := range files {
		for _, version := range []TreeEntry{file.Old, file.New} {
			if version.Exists() {
				ids = append(ids, version.ID)
			}
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// FormatPackInput returns the input of `git pack-objects --revs` for all of the
// run's commits, excluding those reachable from known.
func (c *Changes) FormatPackInput(known ...ID) string {
	var lines strings.Builder
	for _, id := range c.ListRootCommits() {
		lines.WriteString(string(id) + "\n")
	}
	return lines.String() + c.formatRevisions(known...)
}

// ListStashPaths returns the paths that stash changes, and those that its ancestors change unless they are reachable
// from the run's tips or from known.
func (c *Changes) ListStashPaths(ctx context.Context, repo git.Repo, stash Stash, known ...ID) ([]Path, error) {
	for _, tip := range c.ListTips() {
		known = append(slices.Clip(known), tip.New)
	}
	single := Changes{Base: c.Base, Head: c.Base, SyntheticBase: c.SyntheticBase}
	single.Refs = []Ref{{Name: StashRef, New: stash.Commit}}
	commits, err := single.ListCommits(ctx, repo, known...)
	var paths []Path
	for _, commit := range commits {
		paths = append(paths, commit.Paths...)
	}
	slices.Sort(paths)
	return slices.Compact(paths), err
}

// listStashedFiles returns the work tree changes in a stash, with its untracked files.
func (s *ObjectStore) listStashedFiles(ctx context.Context, stash Stash) ([]File, error) {
	repo, err := s.Repo(ctx)
	if err != nil {
		return nil, err
	}
	output, err := repo.OutputText(ctx, "rev-parse", string(stash.Commit)+"^@")
	if err != nil {
		return nil, err
	}
	// The parents of a stash are HEAD, the index and, optionally, the untracked files.
	var parents [3]string
	copy(parents[:], strings.Fields(output))
	files, err := s.format.DiffCommits(ctx, repo, ID(parents[0]), stash.Commit)
	if err != nil {
		return nil, err
	}
	untracked, err := s.format.DiffCommits(ctx, repo, "", ID(parents[2]))
	untracked = slices.DeleteFunc(untracked, func(file File) bool {
		_, isTracked := FindFile(files, file.Path)
		return isTracked
	})
	files = append(files, untracked...)
	SortFiles(files)
	return files, err
}

// listDroppedIndexFiles returns the changes to the index that remove content which was only staged.
func (c *Changes) listDroppedIndexFiles() (files []File) {
	for _, staged := range c.Staged {
		if staged.DropsInitial {
			files = append(files, File{Path: staged.Path, Old: staged.Initial, New: staged.Final})
		}
	}
	return files
}

// listIndexOnlyFiles returns the staged content that the final work tree lacks, relative to HEAD.
func (c *Changes) listIndexOnlyFiles() (files []File) {
	for _, staged := range c.Staged {
		if staged.IndexOnly {
			files = append(files, File{Path: staged.Path, Old: staged.Committed, New: staged.Final})
		}
	}
	return files
}
