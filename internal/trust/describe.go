package trust

import (
	"fmt"
	"strings"

	"github.com/cordon/cordon/internal/textutil"
)

// FormatReviews formats the statements that need trust, at most maxStatements per file, or all if that is negative.
// It never truncates a statement: the user must see the whole of a command before accepting it.
func FormatReviews(reviews []Review, maxStatements int) string {
	var lines []string
	for _, review := range reviews {
		for i, statement := range review.Statements {
			if i == maxStatements {
				lines = append(lines, fmt.Sprintf("and %d more in %s", len(review.Statements)-i, review.File))
				break
			}
			lines = append(lines, fmt.Sprintf("%s: %s: %s", statement.Source, statement.Key, statement.Value))
		}
		if len(review.PinnedFiles) > 0 {
			lines = append(lines, review.File+" names "+strings.Join(review.PinnedFiles, ", "))
		}
		if len(review.ChangedFiles) > 0 {
			lines = append(lines, "changed since you trusted it: "+strings.Join(review.ChangedFiles, ", "))
		}
	}
	for i, line := range lines {
		lines[i] = "  " + textutil.EscapeLine(line)
	}
	return strings.Join(lines, "\n")
}
