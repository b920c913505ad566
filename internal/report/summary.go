package report

import (
	"fmt"
	"strings"

	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

// maxSummaryItems limits the flagged files and the denials that the summary names.
const maxSummaryItems = 3

// RenderSummary returns the escaped lines of the summary that ends a run: its outcome, its changes
// and the commands to run next. reportPath is the path of the Markdown result file.
func RenderSummary(result *api.Result, reportPath string) []string {
	outcome := formatHeadline(result)
	if result.Ended != nil {
		outcome += " after " + FormatDuration(result.Ended.Sub(result.Started))
	}
	if result.Cause != "" {
		outcome += ": " + joinCauseAndFix(result.Cause, result.Fix)
	}
	lines := []string{outcome}
	if result.State.Ended() {
		lines = append(lines, formatChangeStats(result)+formatReviewSuffix(result.Review))
	}
	var flagged, denied, leftOut, commands []string
	for _, change := range result.Changes {
		if change.Flagged {
			flagged = append(flagged, change.Path+" ("+change.FlagReason+")")
		}
	}
	for _, denial := range result.Denied {
		denied = append(denied, joinCauseAndFix(denial.Target, denial.Fix))
	}
	for _, omitted := range result.LeftOut {
		leftOut = append(leftOut, omitted.Path)
	}
	for _, step := range listNextSteps(result) {
		commands = append(commands, step.command)
	}

	lines = append(lines, formatSummaryItems("flagged", flagged)...)
	lines = append(lines, formatSummaryItems("denied", denied)...)
	if len(leftOut) > 0 {
		paths := textutil.Truncate(strings.Join(leftOut, ", "), 100)
		lines = append(lines, fmt.Sprintf("left out: %s (`cordon show %d` says why)", paths, result.ID))
	}
	if result.Usage != (api.Usage{}) {
		lines = append(lines, "used "+formatUsage(result.Usage))
	}
	if len(commands) > 0 {
		lines = append(lines, "next: "+strings.Join(commands, "  |  "))
	}
	if result.State.Ended() && (result.Reason != api.ReasonOK || result.Review != api.ReviewNone) {
		lines = append(lines, "report: "+reportPath)
	}
	for i, line := range lines {
		lines[i] = textutil.EscapeLine(line)
	}
	return lines
}

// formatSummaryItems returns "label: item" for the first maxSummaryItems of items, and a count of the rest.
func formatSummaryItems(label string, items []string) []string {
	var lines []string
	for _, item := range takeFirst(items, maxSummaryItems) {
		lines = append(lines, label+": "+item)
	}
	if len(items) > maxSummaryItems {
		lines = append(lines, fmt.Sprintf("%s: %d more", label, len(items)-maxSummaryItems))
	}
	return lines
}
