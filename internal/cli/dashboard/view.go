package dashboard

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/cordon/cordon/internal/report"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

const (
	listKeyHelp  = "enter show  a attach  d diff  m merge  x discard  s stop  q quit"
	pagerKeyHelp = "↑↓ space scroll  m merge  x discard  q back"
	statusHeight = 2
)

// SGR parameters. The colors come from the terminal's palette. Yellow and blue are not used, because each is
// unreadable on either a light or a dark background.
const (
	styleBold    = "1"
	styleReverse = "7"
	styleRed     = "31"
	styleGreen   = "32"
	styleMagenta = "1;35"
)

// getPageHeight returns the number of lines between the heading and the status.
func (m *model) getPageHeight() int { return max(1, m.height-statusHeight-2) }

// View implements tea.Model.
func (m *model) View() tea.View {
	body, keyHelp := m.renderTable(time.Now()), listKeyHelp
	if m.pager != nil {
		body, keyHelp = m.renderPager(), pagerKeyHelp
	}
	lines := slices.Concat(
		resizeLines(body, m.getPageHeight()+1), resizeLines(m.renderStatus(), statusHeight), []string{keyHelp})
	for index, line := range lines {
		lines[index] = ansi.Truncate(line, m.width, "…")
	}
	view := tea.NewView(strings.Join(lines, "\n"))
	view.AltScreen = true
	return view
}

// resizeLines pads or truncates lines to count elements.
func resizeLines(lines []string, count int) []string {
	return append(lines, make([]string, count)...)[:count]
}

func (m *model) renderStatus() []string {
	status := textutil.EscapeLine(m.status)
	if m.confirmation != nil {
		status = m.applyStyle(styleBold, m.confirmation.question+" [y/N]")
	}
	return strings.Split(ansi.Wrap(status, m.width, ""), "\n")
}

func (m *model) renderPager() []string {
	start := m.pager.firstLine
	end := min(len(m.pager.lines), start+m.getPageHeight())
	heading := fmt.Sprintf("%s (lines %d to %d of %d)", m.pager.title, start+1, end, len(m.pager.lines))
	return append([]string{m.applyStyle(styleBold, heading)}, m.pager.lines[start:end]...)
}

// renderTable returns the header and the page of runs that contains the selection.
func (m *model) renderTable(now time.Time) []string {
	if len(m.runs) == 0 {
		return []string{"There are no runs here yet. Start one with `cordon run --detach -- COMMAND`."}
	}
	pageHeight := m.getPageHeight()
	start := m.getSelectedIndex() / pageHeight * pageHeight
	page := m.runs[start:min(len(m.runs), start+pageHeight)]
	rows := [][]string{{"RUN", "STATE", "TIME", "TOKENS", "FILES", "DENIED", "REVIEW", "TASK"}}
	for _, run := range page {
		rows = append(rows, formatRow(run, now))
	}
	var table strings.Builder
	_ = report.WriteTable(&table, rows)
	lines := strings.Split(strings.TrimSuffix(table.String(), "\n"), "\n")
	lines[0] = m.applyStyle(styleBold, "  "+lines[0])
	for index, run := range page {
		line := lines[index+1]
		if run.ID == m.selectedID {
			lines[index+1] = m.applyStyle(styleReverse, "> "+line)
			continue
		}
		state := report.FormatState(run)
		lines[index+1] = "  " + strings.Replace(line, state, m.applyStyle(getStateStyle(run.State), state), 1)
	}
	return lines
}

func formatRow(run api.RunSummary, now time.Time) []string {
	endTime := now
	if run.State.Ended() {
		endTime = run.Ended
	}
	task := run.Title
	if run.Name != "" {
		task = run.Name + ": " + task
	}
	return []string{
		strconv.Itoa(run.ID), report.FormatState(run), endTime.Sub(run.Started).Round(time.Second).String(),
		formatCount(run.TokenCount), formatCount(int64(run.ChangeCount)), formatCount(int64(run.DenialCount)),
		string(run.Review), task,
	}
}

func formatCount(count int64) string {
	if count == 0 {
		return "-"
	}
	return strconv.FormatInt(count, 10)
}

func getStateStyle(state api.State) string {
	switch state {
	case api.StateDone:
		return styleGreen
	case api.StateFailed, api.StateInterrupted:
		return styleRed
	case api.StateNeedsInput, api.StateBlocked:
		return styleMagenta
	default:
		return styleBold
	}
}

func (m *model) applyStyle(style, text string) string {
	if !m.useColor {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[m"
}
