package merge

import (
	"context"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/changeset"
)

// maxLineComparisons bounds the search for edited lines in one file. Past it, the lines count as dropped.
const maxLineComparisons = 10_000_000

// hasDroppedLines reports whether file.Old has a line that is not in the blob committed, and that file.New has neither
// unchanged nor edited. committed may be empty. A file that is too large to compare counts as having such a line.
func (m *merger) hasDroppedLines(ctx context.Context, file changeset.File, committed changeset.ID) (bool, error) {
	large, err := m.store.FindLargeBlobs(ctx, file.Old.ID, file.New.ID, committed)
	if err != nil || len(large) > 0 {
		return true, err
	}
	lines := map[changeset.ID]map[string]bool{}
	for _, id := range []changeset.ID{committed, file.Old.ID, file.New.ID} {
		lines[id], err = m.readLineSet(id)
		if err != nil {
			return false, err
		}
	}
	listExclusiveLines := func(id, otherID changeset.ID) (exclusive []string) {
		for line := range lines[id] {
			if !lines[otherID][line] && !lines[committed][line] {
				exclusive = append(exclusive, line)
			}
		}
		return exclusive
	}
	removed, added := listExclusiveLines(file.Old.ID, file.New.ID), listExclusiveLines(file.New.ID, file.Old.ID)
	if len(removed)*len(added) > maxLineComparisons {
		return true, nil
	}
	return slices.ContainsFunc(removed, func(original string) bool {
		return !slices.ContainsFunc(added, func(line string) bool { return isEditedLine(original, line) })
	}), nil
}

// readLineSet returns the non-blank lines of the blob id, without surrounding white space. An empty id has none.
func (m *merger) readLineSet(id changeset.ID) (map[string]bool, error) {
	lines := map[string]bool{}
	if id == "" {
		return lines, nil
	}
	content, err := m.blobs.ReadAll(id)
	for line := range strings.Lines(string(content)) {
		lines[strings.TrimSpace(line)] = true
	}
	delete(lines, "")
	return lines, err
}

// isEditedLine reports whether the prefix and suffix that edited shares with original cover two thirds of original.
func isEditedLine(original, edited string) bool {
	limit := min(len(original), len(edited))
	prefixLength, suffixLength := 0, 0
	for prefixLength < limit && original[prefixLength] == edited[prefixLength] {
		prefixLength++
	}
	for prefixLength+suffixLength < limit &&
		original[len(original)-1-suffixLength] == edited[len(edited)-1-suffixLength] {
		suffixLength++
	}
	return 3*(prefixLength+suffixLength) >= 2*len(original)
}
