package dashboard

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/cordon/cordon/sandbox/api"
)

func TestKeysRunCommandsOnTheSelectedRun(t *testing.T) {
	t.Parallel()
	for keys, expected := range map[string]string{
		"m":          "Merge run 3 into your checkout? [y/N]",
		"m y":        "\nmerge 3\n",
		"m n":        "> 3",
		"j x y":      "\ndiscard 2 --yes\n",
		"G j s y":    "\nstop 1\n",
		"G g k d":    "cordon diff 3 (lines 1 to 1 of 1)",
		"a G":        "\nlogs 3\n",
		"enter q j":  "> 2",
		"space home": "> 3",
	} {
		m := &model{width: 80, height: 6, newCommand: func(args ...string) *exec.Cmd {
			return exec.Command("echo", args...)
		}}
		m.setRuns([]api.RunSummary{{ID: 1}, {ID: 2}, {ID: 3, State: api.StateDone}})
		for key := range strings.FieldsSeq(keys) {
			if action := m.handleKey(key); action != nil {
				m.Update(action())
			}
		}
		screen := m.View().Content
		if !strings.Contains(screen, expected) || strings.Count(screen, "\n") != m.height-1 {
			t.Errorf("%s: expected %q in %d lines:\n%s", keys, expected, m.height, screen)
		}
	}
}

func TestSelectionIsStableWhenARunIsAdded(t *testing.T) {
	t.Parallel()
	m := &model{}
	m.setRuns([]api.RunSummary{{ID: 1}, {ID: 2}})
	m.Update(runsMessage{runs: []api.RunSummary{{ID: 1}, {ID: 2}, {ID: 3}}})
	if m.selectedID != 2 {
		t.Errorf("run %d is selected, expected 2", m.selectedID)
	}
}
