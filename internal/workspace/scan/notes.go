package scan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/textutil"
)

const (
	maxPathsInNote = 50
	filteredPrefix = "Inside the sandbox, git cannot add, commit, stash or revert these files, which have a git filter: "
	includeHint    = "To bring one in, add it to files.include in .cordon/policy.yml."
)

// describeSecretFiles returns the note for the paths that were omitted because of their names.
func describeSecretFiles(paths []string) string {
	return "Untracked files with well-known secret names stayed outside the sandbox: " +
		formatPathList(paths) + ". " + includeHint
}

// DescribeDisallowedPaths returns the note for a result of ListDisallowedPaths.
func DescribeDisallowedPaths(paths []string) string {
	return "Ignored or secret files that the earlier run had stayed outside this sandbox: " +
		formatPathList(paths) + ". " + includeHint
}

// DescribeFilteredPaths returns the note for the tracked paths that have a git filter.
func DescribeFilteredPaths(paths []string) string {
	return filteredPrefix + formatPathList(paths) + ". Edits to them come back uncommitted, so check `cordon diff`."
}

// IsFilteredPathsNote reports whether note is a result of DescribeFilteredPaths.
func IsFilteredPathsNote(note string) bool { return strings.HasPrefix(note, filteredPrefix) }

func formatPathList(paths []string) string {
	paths = slices.Sorted(slices.Values(paths))
	list := textutil.EscapeLine(strings.Join(paths[:min(len(paths), maxPathsInNote)], ", "))
	if omittedCount := len(paths) - maxPathsInNote; omittedCount > 0 {
		list += fmt.Sprintf(" and %d more", omittedCount)
	}
	return list
}
