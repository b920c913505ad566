package report

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/cordon/cordon/sandbox/api"
)

// RunCounts counts the runs that are active or pending review.
type RunCounts struct {
	NeedsInput int `json:"needs_input"`
	Running    int `json:"running"`
	Paused     int `json:"paused"`
	Pending    int `json:"pending"`
}

// CountRuns counts runs by state.
func CountRuns(runs []api.RunSummary) RunCounts {
	var counts RunCounts
	for _, run := range runs {
		switch {
		case run.State == api.StateNeedsInput:
			counts.NeedsInput++
		case run.State == api.StatePaused:
			counts.Paused++
		case !run.State.Ended():
			counts.Running++
		case run.Review == api.ReviewPending:
			counts.Pending++
		}
	}
	return counts
}

// String lists the non-zero counts, the most urgent first, or returns "idle".
func (t RunCounts) String() string {
	var parts []string
	addCount := func(count int, label string) {
		if count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", count, label))
		}
	}
	addCount(t.NeedsInput, "needs input")
	addCount(t.Running, "running")
	addCount(t.Paused, "paused")
	addCount(t.Pending, "pending")
	return cmp.Or(strings.Join(parts, ", "), "idle")
}
