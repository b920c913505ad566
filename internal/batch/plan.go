package batch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/yamlconf"
	"github.com/cordon/cordon/policy"
)

// phase is an element of `phases` in autospec's tasks.yaml, which sets Title and Tasks, or in Auto-Claude's
// implementation_plan.json, which sets the other fields.
type phase struct {
	Title        string                   `yaml:"title"`
	Tasks        []autospecTask           `yaml:"tasks"`
	ID           string                   `yaml:"id"`
	Number       string                   `yaml:"phase"`
	Name         string                   `yaml:"name"`
	DependsOn    []policy.Located[string] `yaml:"depends_on"`
	ParallelSafe bool                     `yaml:"parallel_safe"`
	Subtasks     []autoClaudeSubtask      `yaml:"subtasks"`
	Chunks       []autoClaudeSubtask      `yaml:"chunks"`
}

type autospecTask struct {
	ID            string                   `yaml:"id"`
	Title         string                   `yaml:"title"`
	Status        policy.Located[string]   `yaml:"status"`
	FilePath      string                   `yaml:"file_path"`
	Dependencies  []policy.Located[string] `yaml:"dependencies"`
	Criteria      []string                 `yaml:"acceptance_criteria"`
	BlockedReason string                   `yaml:"blocked_reason"`
	Notes         string                   `yaml:"notes"`
	Source        policy.Source
}

type autoClaudeSubtask struct {
	ID            string                 `yaml:"id"`
	Description   string                 `yaml:"description"`
	Status        policy.Located[string] `yaml:"status"`
	FilesToModify []string               `yaml:"files_to_modify"`
	FilesToCreate []string               `yaml:"files_to_create"`
	PatternsFrom  []string               `yaml:"patterns_from"`
	Verification  struct {
		Command string `yaml:"command"`
		Run     string `yaml:"run"`
	} `yaml:"verification"`
	Source policy.Source
}

// decodePlan converts an orchestrator's plan to tasks. Their prompts refer to the plan as planPath.
func decodePlan(document *yamlconf.Node, planPath string) ([]*Task, error) {
	var plan struct {
		Phases []phase `yaml:"phases"`
	}
	if err := document.DecodeKnown(&plan); err != nil {
		return nil, err
	}
	var tasks []*Task
	for _, current := range plan.Phases {
		autospecTasks, err := current.convertAutospecTasks(planPath)
		if err != nil {
			return nil, err
		}
		subtasks, err := current.convertSubtasks(plan.Phases, planPath)
		if err != nil {
			return nil, err
		}
		tasks = append(append(tasks, autospecTasks...), subtasks...)
	}
	return tasks, nil
}

func (p phase) convertAutospecTasks(planPath string) ([]*Task, error) {
	var tasks []*Task
	for _, entry := range p.Tasks {
		task := &Task{Name: toRunName(entry.ID), Source: entry.Source}
		task.Prompt = formatPrompt(entry.Title, entry.ID, planPath) +
			formatSection("Phase", p.Title) +
			formatSection("File", entry.FilePath) +
			formatSection("Acceptance criteria", entry.Criteria...) +
			formatSection("Notes", entry.Notes)
		for _, dependency := range entry.Dependencies {
			task.addDependency(dependency.Value, dependency.Source)
		}
		if err := task.setStatus(entry.Status, entry.BlockedReason); err != nil {
			return nil, err
		}
		tasks = append(tasks, task)
	}
	return tasks, nil
}

func (p phase) listSubtasks() []autoClaudeSubtask { return slices.Concat(p.Subtasks, p.Chunks) }

// convertSubtasks returns a task for each subtask of p. Each depends on all subtasks of the phases in p.DependsOn,
// and on its predecessor unless p.ParallelSafe is set.
func (p phase) convertSubtasks(phases []phase, planPath string) ([]*Task, error) {
	var tasks []*Task
	subtasks := p.listSubtasks()
	for index, entry := range subtasks {
		task := &Task{Name: toRunName(entry.ID), Source: entry.Source}
		task.Prompt = formatPrompt(entry.Description, entry.ID, planPath) +
			formatSection("Phase", p.Name) +
			formatSection("Files to modify", entry.FilesToModify...) +
			formatSection("Files to create", entry.FilesToCreate...) +
			formatSection("Follow the patterns in", entry.PatternsFrom...)
		if check := cmp.Or(entry.Verification.Command, entry.Verification.Run); check != "" {
			task.Verify = []string{check}
		}
		if index > 0 && !p.ParallelSafe {
			task.addDependency(subtasks[index-1].ID, entry.Source)
		}
		for _, reference := range p.DependsOn {
			dependency, err := findPhase(phases, reference)
			if err != nil {
				return nil, err
			}
			for _, subtask := range dependency.listSubtasks() {
				task.addDependency(subtask.ID, reference.Source)
			}
		}
		if err := task.setStatus(entry.Status, ""); err != nil {
			return nil, err
		}
		tasks = append(tasks, task)
	}
	return tasks, nil
}

// findPhase returns the first of phases whose ID or number is reference.
func findPhase(phases []phase, reference policy.Located[string]) (phase, error) {
	for _, candidate := range phases {
		if candidate.ID == reference.Value || candidate.Number == reference.Value {
			return candidate, nil
		}
	}
	return phase{}, &policy.Error{
		Source:  reference.Source,
		Problem: fmt.Sprintf("unknown phase %q", reference.Value),
		Fix:     "Refer to a phase by its id or its number.",
	}
}

func (t *Task) addDependency(id string, source policy.Source) {
	t.Needs = append(t.Needs, policy.Located[string]{Value: toRunName(id), Source: source})
}

func (t *Task) setStatus(status policy.Located[string], blockedReason string) error {
	switch strings.NewReplacer("_", "", "-", "", " ", "").Replace(strings.ToLower(status.Value)) {
	case "completed", "complete", "done":
		t.isCompleted = true
	case "blocked":
		t.blockedReason = cmp.Or(blockedReason, "its status in the plan is blocked")
	case "", "pending", "notstarted", "inprogress", "failed":
	default:
		return &policy.Error{
			Source:  status.Source,
			Problem: fmt.Sprintf("invalid status %q", status.Value),
			Fix:     "Use pending, in_progress, completed or blocked.",
		}
	}
	return nil
}

// toRunName converts a plan's task ID to a run name, which cannot be a number or contain white space.
func toRunName(id string) string {
	if id != "" && strings.Trim(id, "0123456789") == "" {
		return "task-" + id
	}
	return strings.Join(strings.Fields(id), "-")
}

// formatPrompt returns the start of a task's prompt. The prompt is hashed into the stored key of the task's run, so
// a change to its wording makes finished tasks run again.
func formatPrompt(description, id, planPath string) string {
	return fmt.Sprintf(
		"%s\n\nThat is task %s of the plan in %s. Do this task alone, and leave the plan's file as it is.\n",
		description, id, planPath)
}

// formatSection returns a labeled list for a prompt, or "" if all items are empty.
func formatSection(label string, items ...string) string {
	if strings.Join(items, "") == "" {
		return ""
	}
	return "\n" + label + ":\n- " + strings.Join(items, "\n- ") + "\n"
}
