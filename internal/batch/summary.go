package batch

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

// Summary holds the outcome of each task of a batch, in file order.
type Summary []Outcome

// Err returns the most severe error of any task, which determines the exit code of the batch.
func (s Summary) Err() error {
	var errs []error
	for _, outcome := range s {
		errs = append(errs, outcome.Err)
	}
	return api.MostSevereError(errs)
}

// BuildTable returns a header row and one row per task.
func (s Summary) BuildTable() [][]string {
	rows := [][]string{{"TASK", "STATE", "RUN", "FILES", "NOTE"}}
	for _, outcome := range s {
		runID, fileCount := "-", "-"
		if outcome.RunID != 0 {
			runID = strconv.Itoa(outcome.RunID)
			fileCount = strconv.Itoa(outcome.ChangeCount)
		}
		note := textutil.EscapeLine(textutil.Truncate(outcome.Cause, 200))
		if outcome.AlreadyDone {
			note = "done before"
		}
		rows = append(rows, []string{outcome.Task, string(outcome.State), runID, fileCount, note})
	}
	return rows
}

// FormatStatus returns the number of successful tasks, the first error, and the commands to run next.
func (s Summary) FormatStatus() string {
	var doneCount int
	var unmergedTasks []string
	for _, outcome := range s {
		if outcome.State == api.StateDone {
			doneCount++
		}
		if outcome.NeedsMerge {
			unmergedTasks = append(unmergedTasks, outcome.Task)
		}
	}
	lines := []string{fmt.Sprintf("%d of %s done", doneCount, textutil.FormatCount(len(s), "task"))}
	if index := slices.IndexFunc(s, func(outcome Outcome) bool { return outcome.Err != nil }); index >= 0 {
		lines = append(lines, formatFailure(s[index]))
	}
	if len(unmergedTasks) > 0 {
		lines = append(lines,
			"to review: "+textutil.Truncate(strings.Join(unmergedTasks, ", "), 100),
			fmt.Sprintf("next: cordon diff %s  |  cordon merge %[1]s", unmergedTasks[0]))
	}
	return strings.Join(lines, "\n")
}

func formatFailure(outcome Outcome) string {
	line := strings.TrimSpace(outcome.Task + ": " + outcome.Cause + ". " + outcome.Fix)
	if outcome.RunID != 0 {
		line += " `cordon logs " + outcome.Task + "` prints its output."
	}
	return line
}

// TaskPreview is a task as --dry-run prints it.
type TaskPreview struct {
	Task    string   `json:"task"`
	Needs   []string `json:"needs,omitempty"`
	Command []string `json:"command,omitempty"`
	Prompt  string   `json:"prompt,omitempty"`
	Verify  []string `json:"verify,omitempty"`
}

// PreviewTasks returns the tasks that the file does not mark as completed.
func (f *File) PreviewTasks() []TaskPreview {
	previews := []TaskPreview{}
	for _, task := range f.Tasks {
		if task.isCompleted {
			continue
		}
		preview := TaskPreview{Task: task.Name, Command: task.Command, Prompt: task.Prompt, Verify: task.Verify}
		for _, parent := range task.parents {
			preview.Needs = append(preview.Needs, f.Tasks[parent].Name)
		}
		previews = append(previews, preview)
	}
	return previews
}
