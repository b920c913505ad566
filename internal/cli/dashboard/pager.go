package dashboard

import (
	"cmp"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/cordon/cordon/internal/report"
)

// maxPagerSize is the number of bytes of output that the pager keeps.
const maxPagerSize = 4 << 20

// pager is a scrollable view of a command's output.
type pager struct {
	title string
	// lines are already escaped for the terminal.
	lines     []string
	firstLine int
}

func (p *pager) scrollBy(offset, pageHeight int) {
	p.firstLine = max(0, min(p.firstLine+offset, len(p.lines)-pageHeight))
}

// loadPager runs `cordon COMMAND RUN`, and produces a *pager with its rendered output, or a statusMessage if the
// command fails or prints nothing.
func (m *model) loadPager(command, run string, render report.Renderer) tea.Cmd {
	return func() tea.Msg {
		stdout := report.PrefixBuffer{Size: maxPagerSize}
		var stderr strings.Builder
		process := m.newCommand(command, run)
		process.Stdout, process.Stderr = &stdout, &stderr
		err := process.Run()
		excerpt := stdout.Excerpt()
		if err != nil || excerpt.Text == "" {
			return cmp.Or(newStatusMessage(stderr.String(), err), statusMessage("run "+run+" has no "+command))
		}
		loaded := &pager{title: "cordon " + command + " " + run}
		for line := range strings.Lines(excerpt.Text) {
			rendered := render(strings.TrimSuffix(line, "\n"), m.useColor)
			loaded.lines = append(loaded.lines, strings.ReplaceAll(rendered, "\t", "    "))
		}
		if excerpt.Truncated {
			loaded.lines = append(loaded.lines, "The output is truncated. `"+loaded.title+"` prints all of it.")
		}
		return loaded
	}
}
