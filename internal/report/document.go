package report

import (
	"fmt"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

// maxListItems limits each list in a report. The JSON result has no limit.
const maxListItems = 200

// RenderMarkdown renders result and diff as the Markdown result file.
func RenderMarkdown(result *api.Result, diff Excerpt) string {
	d := buildDocument(markdownFormatter{}, result)
	d.addDiff(diff)
	return d.String()
}

// RenderPlainText renders result for a terminal, without the diff.
func RenderPlainText(result *api.Result) string {
	return buildDocument(plainFormatter{}, result).String()
}

// document accumulates the blocks of a report on result.
type document struct {
	formatter
	result *api.Result
	blocks []string
}

// buildDocument returns a report with all sections except the diff.
func buildDocument(format formatter, result *api.Result) *document {
	d := &document{formatter: format, result: result}
	d.addOutcome()
	addList(d, "What to do next", listNextSteps(result), func(step nextStep) string {
		return d.code(step.command) + " " + step.description
	})
	d.addDetails()
	return d
}

func (d *document) String() string { return strings.Join(d.blocks, "\n\n") + "\n" }

func (d *document) addBlocks(blocks ...string) { d.blocks = append(d.blocks, blocks...) }

// addList adds a section with one bullet for each of items, unless there are none.
func addList[Item any](d *document, heading string, items []Item, formatItem func(Item) string) {
	if len(items) == 0 {
		return
	}
	var lines []string
	for _, item := range takeFirst(items, maxListItems) {
		lines = append(lines, formatItem(item))
	}
	if omittedCount := len(items) - maxListItems; omittedCount > 0 {
		command := d.code(fmt.Sprintf("cordon show %d --json", d.result.ID))
		lines = append(lines, fmt.Sprintf("and %d more, which %s lists", omittedCount, command))
	}
	d.addBlocks(d.heading(heading), d.bulletList(lines))
}

func (d *document) addOutcome() {
	result := d.result
	d.addBlocks(d.title(capitalize(formatHeadline(result))))
	if result.Cause != "" {
		d.addBlocks(d.paragraph("Cause: " + d.inline(joinCauseAndFix(result.Cause, result.Fix))))
	}
	if result.Question != "" {
		d.addBlocks(d.paragraph("It asks: " + d.inline(result.Question)))
	}
	d.addBlocks(d.bulletList(d.listFields()))
}

// listFields returns an escaped "Name: value" line for each known property of the run.
func (d *document) listFields() []string {
	result := d.result
	fields := []string{"Command: " + d.code(textutil.Truncate(textutil.FormatCommand(result.Command), 1000))}
	if result.ExitCode != nil {
		fields = append(fields,
			fmt.Sprintf("Exit code: %d (%s)", *result.ExitCode, d.code(string(result.Reason))),
			"Changes: "+formatChangeStats(result)+formatReviewSuffix(result.Review),
			"Time: "+FormatDuration(result.Ended.Sub(result.Started))+", "+textutil.FormatCount(result.Attempts, "attempt"))
	}
	fields = append(fields,
		"Started: "+result.Started.Local().Format(time.DateTime+" MST"),
		"Sandbox: "+d.code(result.Engine)+" engine, "+d.code(result.Image)+" image")
	if result.BaseCommit != "" {
		fields = append(fields, "Base commit: "+d.code(abbreviateCommitID(result.BaseCommit)))
	}
	if len(result.From) > 0 {
		fields = append(fields, "Includes runs: "+formatRunIDs(result.From))
	}
	if result.Billing != "" {
		fields = append(fields, "Billing: "+d.inline(result.Billing))
	}
	if result.Usage != (api.Usage{}) {
		fields = append(fields, "Usage: "+formatUsage(result.Usage))
	}
	for _, port := range result.Ports {
		fields = append(fields, fmt.Sprintf("Published: port %d as localhost:%d", port.ContainerPort, port.Host))
	}
	return fields
}

func (d *document) addDetails() {
	result := d.result
	if result.Summary != "" {
		d.addBlocks(d.heading("The agent's last message"), d.codeBlock("text", result.Summary))
	}
	d.addChecks()
	addList(d, "Changed files", sortFlaggedFirst(result.Changes), d.formatChange)
	addList(d, "Commits", result.Commits, d.formatCommit)
	addList(d, "Stashes", result.Stashes, d.formatCommit)
	addList(d, "Denied", result.Denied, d.formatDenial)
	addList(d, "Left out", result.LeftOut, func(omitted api.LeftOut) string {
		return d.code(omitted.Path) + ": " + d.inline(joinCauseAndFix(omitted.Why, omitted.Fix))
	})
	addList(d, "Notes", result.Notes, d.inline)
}

func (d *document) addChecks() {
	if len(d.result.Checks) > 0 {
		d.addBlocks(d.heading("Checks"))
	}
	for _, check := range d.result.Checks {
		status := "Passed"
		if check.ExitCode != 0 {
			status = fmt.Sprintf("Failed with exit code %d", check.ExitCode)
		}
		d.addBlocks(d.paragraph(status + ": " + d.code(check.Command)))
		if check.Output != "" {
			d.addBlocks(d.codeBlock("text", check.Output))
		}
	}
}

func (d *document) addDiff(diff Excerpt) {
	if diff.Text != "" {
		d.addBlocks(d.heading("Diff"), d.codeBlock("diff", diff.Text))
	}
	if diff.Truncated {
		notice := fmt.Sprintf("The diff goes on. `cordon diff %d` shows all of it.", d.result.ID)
		d.addBlocks(d.paragraph(d.inline(notice)))
	}
}

// sortFlaggedFirst returns a copy of changes with the flagged ones first, and otherwise in the same order.
func sortFlaggedFirst(changes []api.Change) []api.Change {
	var flagged, others []api.Change
	for _, change := range changes {
		if change.Flagged {
			flagged = append(flagged, change)
		} else {
			others = append(others, change)
		}
	}
	return append(flagged, others...)
}

func (d *document) formatChange(change api.Change) string {
	line := d.code(change.Path) + " " + d.inline(string(change.Kind))
	if change.OldPath != "" {
		line += " from " + d.code(change.OldPath)
	}
	if change.Binary {
		line += " (binary)"
	} else if change.Insertions+change.Deletions > 0 {
		line += fmt.Sprintf(" (+%d -%d)", change.Insertions, change.Deletions)
	}
	if change.Flagged {
		line = "FLAGGED " + line + ": " + d.inline(change.FlagReason)
	}
	return line
}

func (d *document) formatCommit(commit api.Commit) string {
	line := d.code(abbreviateCommitID(commit.ID)) + " " + d.inline(commit.Subject)
	if commit.Branch != "" {
		line += " (on " + d.code(commit.Branch) + ")"
	}
	if len(commit.Flagged) > 0 {
		line += "; FLAGGED for " + d.code(strings.Join(commit.Flagged, ", "))
	}
	return line
}

func (d *document) formatDenial(denial api.Denial) string {
	line := fmt.Sprintf(
		"%s (%s, %s)",
		d.code(denial.Target),
		d.inline(denial.Kind),
		textutil.FormatCount(denial.Count, "time"),
	)
	if denial.Rule != "" {
		line += " by " + d.code(denial.Rule)
	}
	if denial.Fix != "" {
		line += ". " + d.inline(denial.Fix)
	}
	return line
}
