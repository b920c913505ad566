// Package batch runs a file of tasks as a dependency graph, with one sandbox per task.
package batch

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/yamlconf"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

// MaxTasks is the limit for one file.
const MaxTasks = 10_000

// Task is one entry of a batch file. It cannot grant permissions, which come only from the policy and the flags.
//
// Its JSON encoding is hashed into the stored key of its run. Changing a JSON key or the field order, or adding
// a field without omitzero, makes finished tasks run again.
type Task struct {
	Name           string                   `yaml:"name" json:"Name"`
	Command        Command                  `yaml:"command" json:"Command"`
	Agent          string                   `yaml:"agent" json:"Agent"`
	Prompt         string                   `yaml:"prompt" json:"Prompt"`
	Model          string                   `yaml:"model" json:"Model"`
	MaxTokens      int64                    `yaml:"max_tokens" json:"MaxTokens"`
	Needs          []policy.Located[string] `yaml:"needs" json:"-"`
	Requires       []string                 `yaml:"requires" json:"Requires"`
	Produces       []string                 `yaml:"produces" json:"Produces"`
	Verify         []string                 `yaml:"verify" json:"Verify"`
	Timeout        *time.Duration           `yaml:"timeout" json:"Timeout"`
	MaxRetries     *int                     `yaml:"max_retries" json:"MaxRetries"`
	RequireChanges bool                     `yaml:"require_changes" json:"RequireChanges"`
	Source         policy.Source            `json:"-"`

	// isCompleted and blockedReason hold the task's status in an orchestrator's plan.
	isCompleted   bool
	blockedReason string
	// parents and children are indexes into File.Tasks.
	parents, children []int
}

// newError returns an error at the position of t in its file.
func (t *Task) newError(problem, fix string) error {
	return &policy.Error{Source: t.Source, Problem: problem, Fix: fix}
}

// Command is an argument vector. In YAML it is either a list of arguments or a string for /bin/sh.
type Command []string

// UnmarshalNode implements yamlconf.Unmarshaler.
func (c *Command) UnmarshalNode(node *yamlconf.Node) error {
	if node.Kind != yamlconf.Scalar {
		return node.Decode((*[]string)(c))
	}
	if strings.TrimSpace(node.Text) != "" {
		*c = Command{"/bin/sh", "-c", node.Text}
	}
	return nil
}

// File is a validated, acyclic graph of tasks.
type File struct {
	// Path is absolute and contains no symlink.
	Path  string
	Tasks []*Task
	// isOrchestratorPlan is true for the formats of autospec and Auto-Claude.
	isOrchestratorPlan bool
}

// Load reads the file at path, in Cordon's, autospec's or Auto-Claude's format, and validates it against the work
// tree at root.
func Load(path, root string) (*File, error) {
	content, err := yamlconf.Read(path)
	if err != nil {
		return nil, err
	}
	document, err := yamlconf.Parse(path, content.Data)
	if err != nil {
		return nil, err
	}
	resolvedPath, err := resolvePath(path)
	if err != nil {
		return nil, fmt.Errorf("resolve batch file %s: %w", path, err)
	}
	file := &File{Path: resolvedPath, isOrchestratorPlan: hasPhases(document)}
	if file.isOrchestratorPlan {
		relativePath, _ := filepath.Rel(root, file.Path)
		file.Tasks, err = decodePlan(document, relativePath)
	} else {
		file.Tasks, err = decodeTasks(document)
	}
	if err != nil {
		return nil, err
	}
	if len(file.Tasks) == 0 || slices.Contains(file.Tasks, nil) {
		return nil, &policy.Error{
			Source:  policy.Source{File: path, Line: 1},
			Problem: "the list of tasks is empty, or has an empty item",
			Fix:     "Write `tasks:`, followed by items such as `- {name: build, command: make}`.",
		}
	}
	if len(file.Tasks) > MaxTasks {
		return nil, api.NewInvalidArgumentError(
			fmt.Sprintf("%s has %d tasks, and the limit is %d", path, len(file.Tasks), MaxTasks),
			"Split it into several files.")
	}
	if err := file.buildGraph(root); err != nil {
		return nil, err
	}
	return file, nil
}

// HasPrompt reports whether any task runs an agent.
func (f *File) HasPrompt() bool {
	return slices.ContainsFunc(f.Tasks, func(task *Task) bool { return task.Prompt != "" })
}

func resolvePath(path string) (string, error) {
	absolutePath, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolutePath)
}

func hasPhases(document *yamlconf.Node) bool {
	return slices.ContainsFunc(document.Entries, func(entry yamlconf.Entry) bool {
		return yamlconf.NormalizeKey(entry.Key) == "phases"
	})
}

func decodeTasks(document *yamlconf.Node) ([]*Task, error) {
	var content struct {
		Tasks []*Task `yaml:"tasks"`
	}
	err := document.Decode(&content)
	return content.Tasks, err
}
