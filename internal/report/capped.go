package report

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

// MinCappedBytes is the smallest maxBytes for which Capped can render every result.
const MinCappedBytes = 4 << 10

// RenderCappedMarkdown renders the Markdown report in at most maxBytes, without the suggested commands, for
// a page such as a pull request. It truncates fields before rendering and never the
// output, which could leave a code block open and expose untrusted text as markup.
func RenderCappedMarkdown(result *api.Result, diff Excerpt, maxBytes int) string {
	const truncationNotice = "This report is shortened. The run's result files have all of it."
	for budget := maxBytes; budget > 0; budget /= 2 {
		d := &document{formatter: markdownFormatter{}, result: truncateOutcome(result, budget)}
		d.addOutcome()
		d.result = truncateDetails(result, budget)
		d.addDetails()
		d.addDiff(truncateDiff(diff, budget/2))
		if len(d.result.Changes) < len(result.Changes) || budget < maxBytes {
			d.addBlocks(d.paragraph(truncationNotice))
		}
		if report := d.String(); len(report) <= maxBytes {
			return report
		}
	}
	d := &document{formatter: markdownFormatter{}}
	d.addBlocks(d.title(capitalize(textutil.Truncate(formatHeadline(result), 200))), d.paragraph(truncationNotice))
	return d.String()
}

// truncateOutcome returns a copy of result for addOutcome. Its lists are intact, since the totals come from them.
func truncateOutcome(result *api.Result, budget int) *api.Result {
	truncated := *result
	truncated.Cause = textutil.Truncate(result.Cause, budget/4+10)
	truncated.Fix = textutil.Truncate(result.Fix, budget/4+10)
	return &truncated
}

// truncateDetails returns a copy of result in which the fields that addDetails renders
// are truncated in proportion to budget, a size in bytes.
func truncateDetails(result *api.Result, budget int) *api.Result {
	maxItems := budget / 100
	truncated := *result
	truncated.Summary = textutil.Truncate(result.Summary, budget/4+10)
	truncated.Changes = takeFirst(sortFlaggedFirst(result.Changes), maxItems)
	truncated.Commits = takeFirst(result.Commits, maxItems)
	truncated.Stashes = takeFirst(result.Stashes, maxItems)
	truncated.Denied = takeFirst(result.Denied, maxItems)
	truncated.LeftOut = takeFirst(result.LeftOut, maxItems)
	truncated.Notes = takeFirst(result.Notes, maxItems)
	truncated.Checks = slices.Clone(takeFirst(result.Checks, maxItems))
	for i, check := range truncated.Checks {
		tail := check.Output[max(0, len(check.Output)-budget/8):]
		truncated.Checks[i].Output = strings.ToValidUTF8(tail, "")
	}
	return &truncated
}

// truncateDiff returns the whole lines of diff that fit in maxBytes.
func truncateDiff(diff Excerpt, maxBytes int) Excerpt {
	if len(diff.Text) <= maxBytes {
		return diff
	}
	return Excerpt{Text: diff.Text[:strings.LastIndexByte(diff.Text[:maxBytes], '\n')+1], Truncated: true}
}
