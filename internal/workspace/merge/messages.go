package merge

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

// Conflict is a path that cannot be merged, with the reason.
type Conflict struct {
	Path   changeset.Path
	Reason string
}

func (c Conflict) String() string { return textutil.EscapeLine(string(c.Path)) + ": " + c.Reason }

// newBlockedConflict reports that path cannot be written because blockingPath exists.
func newBlockedConflict(path changeset.Path, blockingPath string) Conflict {
	return Conflict{path, "it is blocked by " + blockingPath}
}

// newConflictError returns the error of a refused merge. cause completes "nothing was merged, because".
func newConflictError(cause, fix string) error {
	return api.NewError(api.ReasonMergeConflict, "nothing was merged, because "+cause, fix)
}

// reportConflicts records conflicts in the outcome and returns the error that lists them.
func (s *session) reportConflicts(conflicts []Conflict) error {
	s.outcome.Conflicts = conflicts
	return newConflictError(
		fmt.Sprintf("of %s with your checkout:%s", textutil.FormatCount(len(conflicts), "conflict"), formatList(conflicts)),
		fmt.Sprintf("Put the work on a branch with `%s`, or redo it on the current tree with `%s`.",
			s.formatBranchCommand(), s.formatCommand("update")))
}

// formatList returns up to 20 items, each escaped and on a new indented line, and a count of the remainder.
func formatList[T any](items []T) string {
	const maxItemCount = 20
	var lines strings.Builder
	for _, item := range items[:min(len(items), maxItemCount)] {
		lines.WriteString("\n  " + textutil.EscapeLine(fmt.Sprint(item)))
	}
	if len(items) > maxItemCount {
		fmt.Fprintf(&lines, "\n  and %d more", len(items)-maxItemCount)
	}
	return lines.String()
}

// formatPaths joins paths with commas and truncates the result.
func formatPaths(paths []string) string { return textutil.Truncate(strings.Join(paths, ", "), 200) }

// formatBranch returns the short name of refName, or "HEAD" if refName is empty.
func formatBranch(refName string) string { return cmp.Or(changeset.ShortenBranchName(refName), "HEAD") }

// formatCommand returns the command line that applies subcommand to this run.
func (s *session) formatCommand(subcommand string, flags ...string) string {
	words := []string{"cordon", subcommand}
	if s.request.Run != "" {
		words = append(words, s.request.Run)
	}
	return strings.Join(append(words, flags...), " ")
}

func (s *session) formatBranchCommand() string { return s.formatCommand("merge", "--branch NAME") }
