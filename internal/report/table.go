package report

import (
	"bufio"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

// WriteTable writes rows, whose cells must already be escaped, in columns aligned by display width.
// The first row is the header.
func WriteTable(w io.Writer, rows [][]string) error {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], ansi.StringWidth(cell))
		}
	}
	out := bufio.NewWriterSize(w, 32<<10)
	for _, row := range rows {
		last := len(row) - 1
		for i, cell := range row[:last] {
			_, _ = out.WriteString(cell)
			_, _ = out.WriteString(strings.Repeat(" ", widths[i]-ansi.StringWidth(cell)+2))
		}
		_, _ = out.WriteString(row[last])
		_ = out.WriteByte('\n')
	}
	return out.Flush()
}

// WriteRunTable writes a table of runs. mergeStatuses maps a run's ID to text that follows its review state.
func WriteRunTable(w io.Writer, runs []api.RunSummary, mergeStatuses map[int]string, now time.Time) error {
	return writeRunTable(w, "", runs, mergeStatuses, now)
}

func writeRunTable(
	w io.Writer,
	idPrefix string,
	runs []api.RunSummary,
	mergeStatuses map[int]string,
	now time.Time,
) error {
	rows := make([][]string, 1, len(runs)+1)
	rows[0] = []string{"RUN", "NAME", "STATE", "REVIEW", "FILES", "STARTED", "TASK"}
	for _, run := range runs {
		review := string(run.Review)
		if status := mergeStatuses[run.ID]; status != "" {
			review += " (" + status + ")"
		}
		fileCount := strconv.Itoa(run.ChangeCount)
		if run.State.Ended() && !run.Finalized && run.ChangeCount == 0 && run.Review == api.ReviewPending {
			fileCount = "?" // not collected yet
		}
		rows = append(rows, []string{
			idPrefix + strconv.Itoa(run.ID), run.Name, FormatState(run), review, fileCount,
			formatAge(now.Sub(run.Started)), textutil.Truncate(run.Title, 60),
		})
	}
	return WriteTable(w, rows)
}

// FormatState returns the state of run, followed by the reason if it failed.
func FormatState(run api.RunSummary) string {
	if run.State == api.StateFailed {
		return string(run.State) + " (" + string(run.Reason) + ")"
	}
	return string(run.State)
}

func formatAge(age time.Duration) string {
	switch {
	case age < time.Minute:
		return strconv.Itoa(int(age.Seconds())) + "s ago"
	case age < time.Hour:
		return strconv.Itoa(int(age.Minutes())) + "m ago"
	case age < 48*time.Hour:
		return strconv.Itoa(int(age.Hours())) + "h ago"
	default:
		return strconv.Itoa(int(age.Hours())/24) + "d ago"
	}
}

// FormatMergeStatus describes whether a run conflicts with the checkout, and the IDs of the runs that it overlaps.
func FormatMergeStatus(hasConflicts bool, overlaps []int) string {
	var parts []string
	if hasConflicts {
		parts = append(parts, "conflicts")
	}
	if len(overlaps) > 0 {
		parts = append(parts, "overlaps "+textutil.Truncate(formatRunIDs(overlaps), 20))
	}
	return strings.Join(parts, "; ")
}
