// Package dashboard implements the terminal interface of `cordon list --watch`.
package dashboard

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/cordon/cordon/internal/termutil"
	"github.com/cordon/cordon/sandbox"
	"github.com/cordon/cordon/sandbox/api"
)

const refreshInterval = 500 * time.Millisecond

// model is the state of the dashboard. It implements tea.Model.
type model struct {
	// listRuns returns the runs, oldest first.
	listRuns func() ([]api.RunSummary, error)
	// newCommand returns a cordon process with the given arguments.
	newCommand func(args ...string) *exec.Cmd
	useColor   bool

	width, height int
	// runs are sorted newest first.
	runs []api.RunSummary
	// selectedID is a run ID instead of an index, so that the selection is stable when runs are added or removed.
	selectedID int
	// status is the output of the last action.
	status string
	// confirmation is not nil while a prompt is waiting for a key.
	confirmation *confirmation
	// pager is not nil while it replaces the list.
	pager *pager
}

// runsMessage carries the result of model.listRuns.
type runsMessage struct {
	runs []api.RunSummary
	err  error
}

// Run shows the dashboard for the work tree that options select, until the user quits.
func Run(ctx context.Context, options sandbox.Options, input, output *os.File) error {
	if termutil.Detect(input, output) == nil {
		return api.NewInvalidArgumentError("--watch needs a terminal", "Use `cordon list` or `cordon list --json`.")
	}
	executable, err := os.Executable()
	if err != nil {
		return fmt.Errorf("locate the cordon executable: %w", err)
	}
	client, err := sandbox.Open(options)
	if err != nil {
		return err
	}
	m := &model{
		listRuns:   func() ([]api.RunSummary, error) { return client.ListSummaries(ctx) },
		newCommand: func(args ...string) *exec.Cmd { return exec.CommandContext(ctx, executable, args...) },
		useColor:   os.Getenv("NO_COLOR") == "",
	}
	runs, err := m.listRuns()
	if err != nil {
		return err
	}
	m.setRuns(runs)
	_, err = tea.NewProgram(m, tea.WithContext(ctx), tea.WithInput(input), tea.WithOutput(output)).Run()
	if errors.Is(err, tea.ErrInterrupted) {
		return nil
	}
	return err
}

// Init implements tea.Model.
func (m *model) Init() tea.Cmd { return m.scheduleRefresh() }

// Update implements tea.Model.
func (m *model) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	switch message := message.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = message.Width, message.Height
	case tea.KeyPressMsg:
		return m, m.handleKey(message.String())
	case runsMessage:
		if message.err != nil {
			m.status = message.err.Error()
		} else {
			m.setRuns(message.runs)
		}
		return m, m.scheduleRefresh()
	case statusMessage:
		m.status = string(message)
	case *pager:
		m.pager = message
	}
	return m, nil
}

func (m *model) scheduleRefresh() tea.Cmd {
	return tea.Tick(refreshInterval, func(time.Time) tea.Msg {
		runs, err := m.listRuns()
		return runsMessage{runs, err}
	})
}

// setRuns takes ownership of runs, which are sorted oldest first.
func (m *model) setRuns(runs []api.RunSummary) {
	slices.Reverse(runs)
	m.runs = runs
	m.moveSelection(0)
}

// getSelectedIndex returns the index in m.runs of the selected run, or 0 if that run no longer exists.
func (m *model) getSelectedIndex() int {
	return max(0, slices.IndexFunc(m.runs, func(run api.RunSummary) bool { return run.ID == m.selectedID }))
}

func (m *model) moveSelection(offset int) {
	if len(m.runs) > 0 {
		m.selectedID = m.runs[max(0, min(m.getSelectedIndex()+offset, len(m.runs)-1))].ID
	}
}
