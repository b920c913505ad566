package dashboard

import (
	"math"
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/cordon/cordon/internal/report"
	"github.com/cordon/cordon/sandbox/api"
)

// confirmation is a yes-or-no prompt before an irreversible action.
type confirmation struct {
	question string
	action   tea.Cmd
}

func (m *model) handleKey(key string) tea.Cmd {
	m.status = ""
	if pending := m.confirmation; pending != nil {
		m.confirmation = nil
		if key == "y" {
			return pending.action
		}
		return nil
	}
	offset := getScrollOffset(key, m.getPageHeight())
	isBackKey := key == "q" || key == "esc"
	switch {
	case offset != 0 && m.pager != nil:
		m.pager.scrollBy(offset, m.getPageHeight())
	case offset != 0:
		m.moveSelection(offset)
	case isBackKey && m.pager != nil:
		m.pager = nil
	case isBackKey || key == "ctrl+c":
		return tea.Quit
	case len(m.runs) > 0:
		return m.handleActionKey(key, m.runs[m.getSelectedIndex()])
	}
	return nil
}

// getScrollOffset returns the number of lines that key scrolls down, or 0 if it is not a navigation key.
func getScrollOffset(key string, pageHeight int) int {
	switch key {
	case "up", "k":
		return -1
	case "down", "j":
		return 1
	case "pgup":
		return -pageHeight
	case "pgdown", "space":
		return pageHeight
	case "home", "g":
		return math.MinInt32
	case "end", "G":
		return math.MaxInt32
	default:
		return 0
	}
}

// handleActionKey runs a cordon subprocess on run, so that a key behaves exactly like the corresponding command.
func (m *model) handleActionKey(key string, run api.RunSummary) tea.Cmd {
	id := strconv.Itoa(run.ID)
	switch key {
	case "enter":
		return m.loadPager("show", id, report.RenderLogLine)
	case "d":
		return m.loadPager("diff", id, report.RenderDiffLine)
	case "a":
		if run.State.Ended() {
			return m.loadPager("logs", id, report.RenderLogLine)
		}
		return tea.ExecProcess(m.newCommand("attach", id), func(error) tea.Msg {
			return statusMessage("detached from run " + id)
		})
	case "m":
		m.confirmCommand("Merge run "+id+" into your checkout?", "merge", id)
	case "x":
		m.confirmCommand("Discard the changes of run "+id+"?", "discard", id, "--yes")
	case "s":
		m.confirmCommand("Stop run "+id+"? Its changes are kept.", "stop", id)
	}
	return nil
}

// confirmCommand asks question. On yes, it runs cordon with args, and shows the output in the status line.
func (m *model) confirmCommand(question string, args ...string) {
	m.pager = nil
	m.confirmation = &confirmation{question: question, action: func() tea.Msg {
		output, err := m.newCommand(args...).CombinedOutput()
		return newStatusMessage(string(output), err)
	}}
}

// statusMessage sets model.status.
type statusMessage string

// newStatusMessage converts the output and the error of a cordon subprocess to one line.
func newStatusMessage(output string, err error) statusMessage {
	if output == "" && err != nil {
		return statusMessage(err.Error())
	}
	return statusMessage(strings.Join(strings.Fields(strings.ReplaceAll(output, "cordon: ", "")), " "))
}
