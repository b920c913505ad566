package changeset

import (
	"context"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/git"
)

// BranchPrefix is the prefix of every branch's full ref name.
const BranchPrefix = "refs/heads/"

// ShortenBranchName returns ref without BranchPrefix.
func ShortenBranchName(ref string) string { return strings.TrimPrefix(ref, BranchPrefix) }

// FormatDetachedBranch returns the full name of the branch that keeps commit, a detached HEAD, reachable.
func FormatDetachedBranch(commit ID) string {
	return BranchPrefix + "cordon/detached-" + commit.Short()
}

// SortRefs sorts refs by name.
func SortRefs(refs []Ref) {
	slices.SortFunc(refs, func(a, b Ref) int { return strings.Compare(a.Name, b.Name) })
}

// Short returns the first 10 digits of id.
func (id ID) Short() string { return string(id[:min(len(id), 10)]) }

// Commit is one of a run's commits.
type Commit struct {
	ID      ID
	Subject string
	Branch  string
	// Paths are the files in which it differs from its first parent.
	Paths []Path
}

// ListTips returns c.Refs followed, if a detached HEAD moved, by a Ref with an empty Name.
func (c *Changes) ListTips() []Ref {
	tips := slices.Clone(c.Refs)
	if c.Head.Branch == "" && c.Head.Commit != "" && c.Head.Commit != c.Base.Commit {
		tips = append(tips, Ref{Old: c.Base.Commit, New: c.Head.Commit})
	}
	return tips
}

// formatRevisions returns the run's commits as input for git's --stdin option, excluding those reachable from known.
func (c *Changes) formatRevisions(known ...ID) string {
	var lines strings.Builder
	known = append(slices.Clone(known), c.Base.Commit, c.SyntheticBase)
	for _, tip := range c.ListTips() {
		lines.WriteString(string(tip.New) + "\n")
		known = append(known, tip.Old)
	}
	for _, id := range known {
		if id != "" {
			lines.WriteString("^" + string(id) + "\n")
		}
	}
	return lines.String()
}

// listCommits returns the commits of c, oldest first.
func (s *ObjectStore) listCommits(ctx context.Context, c *Changes) ([]Commit, error) {
	if len(c.ListTips()) == 0 {
		return nil, nil
	}
	repo, err := s.Repo(ctx)
	if err != nil {
		return nil, err
	}
	return c.ListCommits(ctx, repo)
}

// ListCommits returns the run's commits in repo, oldest first, excluding those reachable from known.
func (c *Changes) ListCommits(ctx context.Context, repo git.Repo, known ...ID) ([]Commit, error) {
	branches := map[ID]string{}
	for _, tip := range slices.Backward(c.ListTips()) {
		branches[tip.New] = tip.Name
	}
	if len(branches) == 0 {
		return nil, nil
	}
	output, err := repo.Output(ctx, strings.NewReader(c.formatRevisions(known...)),
		"-c", "log.showRoot=true", "-c", "log.diffMerges=first-parent", "-c", "log.showSignature=false", "log",
		"--stdin", "--topo-order", "--reverse", "--format=%H %S %s", "--encoding=UTF-8", "--no-color",
		"--raw", "-m", "-z", "--no-renames", "--ignore-submodules=none")
	if err != nil {
		return nil, err
	}
	return parseLog(output, branches), nil
}

// parseLog parses the output of `git log --format='%H %S %s' --raw -z`. branches maps a tip to its ref name.
func parseLog(output []byte, branches map[ID]string) (commits []Commit) {
	for fields := git.SplitNUL(output); len(fields) > 0; fields = fields[1:] {
		field := strings.TrimPrefix(fields[0], "\n")
		if strings.HasPrefix(field, ":") {
			fields = fields[1:]
			last := &commits[len(commits)-1]
			last.Paths = append(last.Paths, Path(fields[0]))
			continue
		}
		columns := strings.SplitN(field, " ", 3)
		// A merge commit's header can be repeated for each parent.
		if len(columns) == 3 && (len(commits) == 0 || commits[len(commits)-1].ID != ID(columns[0])) {
			commits = append(commits, Commit{ID: ID(columns[0]), Branch: branches[ID(columns[1])], Subject: columns[2]})
		}
	}
	for i := range commits {
		slices.Sort(commits[i].Paths)
		commits[i].Paths = slices.Compact(commits[i].Paths)
	}
	return commits
}
