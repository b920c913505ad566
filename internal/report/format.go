// Package report renders a run's result: the result files, the summary that ends a run,
// and tables. Text from the user or the sandbox is escaped for each output format.
package report

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

// formatHeadline returns the run's name and status, such as "run 3 failed".
func formatHeadline(result *api.Result) string {
	name := "run " + strconv.Itoa(result.ID)
	if result.Name != "" {
		name += " (" + result.Name + ")"
	}
	switch {
	case result.Reason == api.ReasonOK:
		return name + " succeeded"
	case result.Reason == api.ReasonTimeout:
		return name + " timed out"
	case result.State == api.StateFailed:
		return name + " failed"
	case result.State == api.StateInterrupted:
		return name + " was interrupted"
	case result.State == api.StateNeedsInput:
		return name + " needs input"
	default:
		return name + " is " + string(result.State)
	}
}

// formatChangeStats summarizes the run's changes, such as "2 files changed (+10 -1), 1 commit".
func formatChangeStats(result *api.Result) string {
	var parts []string
	if len(result.Changes) > 0 {
		var insertions, deletions int
		for _, change := range result.Changes {
			insertions += change.Insertions
			deletions += change.Deletions
		}
		files := textutil.FormatCount(len(result.Changes), "file")
		parts = append(parts, fmt.Sprintf("%s changed (+%d -%d)", files, insertions, deletions))
	}
	if len(result.Commits) > 0 {
		parts = append(parts, textutil.FormatCount(len(result.Commits), "commit"))
	}
	if len(result.Stashes) > 0 {
		parts = append(parts, textutil.FormatCount(len(result.Stashes), "stashed change"))
	}
	switch {
	case result.Uncollected:
		return "changes not collected yet"
	case len(parts) > 0:
		return strings.Join(parts, ", ")
	case result.Review == api.ReviewNone:
		return "no changes"
	default:
		return "only branches or the index changed"
	}
}

// formatReviewSuffix returns the text that follows formatChangeStats.
func formatReviewSuffix(review api.Review) string {
	switch review {
	case api.ReviewNone:
		return ""
	case api.ReviewPending:
		return "; pending your review"
	case api.ReviewMerged:
		return "; merged"
	default:
		return "; discarded"
	}
}

// nextStep is a command to suggest to the user.
type nextStep struct{ command, description string }

func listNextSteps(result *api.Result) []nextStep {
	newStep := func(subcommand, description string) nextStep {
		return nextStep{fmt.Sprintf("cordon %s %d", subcommand, result.ID), description}
	}
	stop := newStep("stop", "ends it and keeps the work")
	switch {
	case result.State == api.StateNeedsInput:
		return []nextStep{
			newStep("approve", "allows it"), newStep("deny", "refuses it"), newStep("attach", "shows the live run"),
		}
	case result.State == api.StatePaused:
		return []nextStep{newStep("resume", "lets it go on"), stop}
	case !result.State.Ended():
		return []nextStep{newStep("attach", "shows it live"), newStep("wait", "waits for its end"), stop}
	case result.Review == api.ReviewPending:
		return []nextStep{
			newStep("diff", "shows the changes"),
			newStep("merge", "brings them into your checkout"),
			newStep("discard", "drops them"),
		}
	default:
		return nil
	}
}

// FormatDuration formats d with a precision of 1 ms below a second, 100 ms below a minute, and otherwise 1 s.
func FormatDuration(d time.Duration) string {
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	default:
		return d.Round(time.Second).String()
	}
}

func formatUsage(usage api.Usage) string {
	line := fmt.Sprintf("%d input tokens, %d output tokens", usage.InputTokens, usage.OutputTokens)
	if cached := usage.CacheReadTokens + usage.CacheWriteTokens; cached > 0 {
		line += fmt.Sprintf(", %d cached", cached)
	}
	if usage.CostUSD > 0 {
		line += fmt.Sprintf(", about %.2f USD", usage.CostUSD)
	}
	return line
}

// formatRunIDs joins ids with spaces.
func formatRunIDs(ids []int) string { return strings.Trim(fmt.Sprint(ids), "[]") }

func abbreviateCommitID(id string) string { return id[:min(len(id), 12)] }

// joinCauseAndFix returns "CAUSE. FIX". fix may be empty.
func joinCauseAndFix(cause, fix string) string {
	return strings.TrimSpace(strings.TrimSuffix(cause, ".") + ". " + fix)
}

func capitalize(s string) string {
	first, size := utf8.DecodeRuneInString(s)
	return string(unicode.ToUpper(first)) + s[size:]
}

// takeFirst returns at most count leading elements of items.
func takeFirst[Item any](items []Item, count int) []Item { return items[:min(len(items), count)] }
