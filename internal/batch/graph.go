package batch

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

// buildGraph sets each task's parents and children, and returns the first error that can be detected before any
// task starts. root is the work tree.
func (f *File) buildGraph(root string) error {
	if err := f.linkTasks(); err != nil {
		return err
	}
	if err := f.checkCycles(); err != nil {
		return err
	}
	for _, task := range f.Tasks {
		for _, requiredPath := range task.Requires {
			if err := f.checkRequiredPath(task, requiredPath, root); err != nil {
				return err
			}
		}
	}
	return nil
}

// linkTasks validates each task and resolves its Needs. Task names are case-insensitive.
func (f *File) linkTasks() error {
	indexByName := map[string]int{}
	var names []string
	for index, task := range f.Tasks {
		if err := task.validate(); err != nil {
			return err
		}
		if first, ok := indexByName[strings.ToLower(task.Name)]; ok {
			return task.newError(
				fmt.Sprintf("the name %q is taken by the task on line %d", task.Name, f.Tasks[first].Source.Line),
				"Give each task a unique name.")
		}
		indexByName[strings.ToLower(task.Name)] = index
		names = append(names, task.Name)
	}
	for index, task := range f.Tasks {
		for _, need := range task.Needs {
			parent, ok := indexByName[strings.ToLower(need.Value)]
			if !ok {
				return &policy.Error{
					Source:  need.Source,
					Problem: fmt.Sprintf("%s needs the unknown task %q", task.Name, need.Value),
					Fix:     textutil.SuggestChoice(need.Value, names),
				}
			}
			if !slices.Contains(task.parents, parent) {
				task.parents = append(task.parents, parent)
				f.Tasks[parent].children = append(f.Tasks[parent].children, index)
			}
		}
	}
	return nil
}

// validate checks the fields of t that do not depend on other tasks.
func (t *Task) validate() error {
	if t.Name == "" {
		return t.newError("a task has no name", "Add one, such as `name: build`.")
	}
	if err := api.ValidateName(t.Name); err != nil {
		return t.newError(err.Error(), api.Explain(err).Fix)
	}
	hasPrompt := !isBlank(t.Prompt)
	switch {
	case hasPrompt == (len(t.Command) > 0):
		return t.newError(t.Name+" must have either a command or a prompt", "Set exactly one of the two.")
	case !hasPrompt && (t.Agent != "" || t.Model != "" || t.MaxTokens != 0):
		return t.newError(t.Name+" has a command, so it cannot have an agent, a model or max_tokens",
			"Remove those keys, or replace the command with a prompt.")
	case t.MaxTokens < 0:
		return t.newError(fmt.Sprintf("invalid max_tokens %d in %s", t.MaxTokens, t.Name), "Use a positive integer.")
	case t.MaxRetries != nil && (*t.MaxRetries < 0 || *t.MaxRetries > api.MaxRetries):
		return t.newError(fmt.Sprintf("invalid max_retries %d in %s", *t.MaxRetries, t.Name),
			fmt.Sprintf("Use an integer from 0 to %d.", api.MaxRetries))
	case slices.ContainsFunc(t.Verify, isBlank):
		return t.newError(t.Name+" has an empty verify command", "Write a command, or remove the item.")
	}
	for _, filePath := range slices.Concat(t.Requires, t.Produces) {
		if !filepath.IsLocal(filePath) {
			return t.newError(fmt.Sprintf("%q is not in the workspace", filePath),
				"Use paths relative to the root of the work tree.")
		}
	}
	return nil
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

// checkCycles searches the graph depth-first, and fails at the first cycle.
func (f *File) checkCycles() error {
	isVisited := make([]bool, len(f.Tasks))
	isOnStack := make([]bool, len(f.Tasks))
	var stack []string
	var visitTask func(index int) error
	visitTask = func(index int) error {
		task := f.Tasks[index]
		if isOnStack[index] {
			cycle := append(stack[slices.Index(stack, task.Name):], task.Name)
			return task.newError("dependency cycle: "+textutil.Truncate(strings.Join(cycle, " needs "), 400),
				"Remove one of those `needs` entries.")
		}
		if isVisited[index] {
			return nil
		}
		isVisited[index] = true
		isOnStack[index] = true
		stack = append(stack, task.Name)
		for _, parent := range task.parents {
			if err := visitTask(parent); err != nil {
				return err
			}
		}
		isOnStack[index] = false
		stack = stack[:len(stack)-1]
		return nil
	}
	for index := range f.Tasks {
		if err := visitTask(index); err != nil {
			return err
		}
	}
	return nil
}

// checkRequiredPath fails unless requiredPath exists under root or an ancestor of task produces it.
func (f *File) checkRequiredPath(task *Task, requiredPath, root string) error {
	isVisited := map[int]bool{}
	for queue := slices.Clone(task.parents); len(queue) > 0; queue = queue[1:] {
		index := queue[0]
		if isVisited[index] {
			continue
		}
		if f.Tasks[index].producesPath(requiredPath) {
			return nil
		}
		isVisited[index] = true
		queue = append(queue, f.Tasks[index].parents...)
	}
	if _, err := os.Lstat(filepath.Join(root, requiredPath)); err == nil {
		return nil
	}
	problem := fmt.Sprintf("%s requires %q, which does not exist", task.Name, requiredPath)
	for _, producer := range f.Tasks {
		if producer != task && producer.producesPath(requiredPath) {
			return task.newError(problem+" until the task "+producer.Name+" produces it",
				"Add "+producer.Name+" to the `needs` of "+task.Name+".")
		}
	}
	return task.newError(problem+", and which no task produces",
		"Create it, or add it to the `produces` of a task that this one needs.")
}

// producesPath reports whether an entry of t.Produces equals, contains or is inside filePath.
func (t *Task) producesPath(filePath string) bool {
	filePath = path.Clean(filePath)
	return slices.ContainsFunc(t.Produces, func(produced string) bool {
		produced = path.Clean(produced)
		return fsutil.IsWithin(filePath, produced) || fsutil.IsWithin(produced, filePath)
	})
}
