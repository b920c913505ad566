package batch

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/cordon/cordon/sandbox/api"
)

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

// loadContent loads content as tasks.yml, in a work tree whose only other file is README.md.
func loadContent(t *testing.T, content string) (*File, error) {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	writeFile(t, filepath.Join(root, "README.md"), "")
	writeFile(t, filepath.Join(root, "tasks.yml"), content)
	return Load(filepath.Join(root, "tasks.yml"), root)
}

func TestLoadRejectsInvalidFiles(t *testing.T) {
	t.Parallel()
	const first = "tasks:\n- {name: a, command: x, produces: [out/file]}\n- "
	for content, expected := range map[string]string{
		"tasks: []":                                                                         "list of tasks is empty",
		first + "{command: x}":                                                              ":3: a task has no name",
		first + "{name: A, command: x}":                                                     "taken by the task on line 2",
		first + "{name: b}":                                                                 "either a command or a prompt",
		first + "{name: b, command: ' '}":                                                   "either a command or a prompt",
		first + "{name: b, command: x, prompt: y}":                                          "either a command or a prompt",
		first + "{name: b, command: x, model: y}":                                           "cannot have an agent",
		first + "{name: b, prompt: x, max_tokens: -1}":                                      "-1",
		first + "{name: b, command: x, max_retries: 101}":                                   "invalid max_retries 101",
		first + "{name: b, command: x, verify: [' ']}":                                      "empty",
		first + "{name: b, command: x, requires: [/etc]}":                                   "not in the workspace",
		first + "{name: b, command: x, needs: [c]}":                                         `unknown task "c"`,
		first + "{name: b, command: x, requires: [out]}":                                    "until the task a produces it",
		first + "{name: b, command: x, requires: [absent]}":                                 "no task produces",
		first + "{name: b, command: x, needs: [a, c]}\n- {name: c, command: x, needs: [b]}": "b needs c needs b",
		"phases: [{tasks: [{id: a, title: x, status: odd}]}]":                               `invalid status "odd"`,
		"phases: [{depends_on: [9], subtasks: [{id: a, description: x}]}]":                  `unknown phase "9"`,
	} {
		_, err := loadContent(t, content)
		if api.ExitCode(err) != api.ExitInput || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: got %v, expected an input error with %q", content, err, expected)
		}
	}
}

func TestLoadConvertsEachFormat(t *testing.T) {
	t.Parallel()
	formatIntro := func(id string) string {
		return "x\n\nThat is task " + id + " of the plan in tasks.yml. " +
			"Do this task alone, and leave the plan's file as it is.\n"
	}
	for name, test := range map[string]struct {
		content  string
		expected []TaskPreview
	}{
		"Cordon, with a byte order mark and CRLF": {
			"\ufefftasks:\r\n- {name: a, command: make all, produces: [out]}\r\n" +
				"- {name: b, command: [cp, x], needs: [A, a]}\r\n" +
				"- {name: c, prompt: x, needs: b, requires: [out/file, README.md]}\r\n",
			[]TaskPreview{
				{Task: "a", Command: []string{"/bin/sh", "-c", "make all"}},
				{Task: "b", Command: []string{"cp", "x"}, Needs: []string{"a"}},
				{Task: "c", Prompt: "x", Needs: []string{"b"}},
			},
		},
		"autospec": {
			"phases: [{title: P, tasks: [{id: 1, title: x, status: Completed},\n" +
				"  {id: T 2, title: x, status: InProgress, dependencies: [1], acceptance_criteria: [y, z]}]}]",
			[]TaskPreview{{
				Task: "T-2", Needs: []string{"task-1"},
				Prompt: formatIntro("T 2") + "\nPhase:\n- P\n\nAcceptance criteria:\n- y\n- z\n",
			}},
		},
		"Auto-Claude": {
			`{"phases": [{"phase": 1, "subtasks": [{"id": "a", "description": "x"}, {"id": "b", "description": "x"}]},
			{"depends_on": [1], "parallel_safe": true, "chunks": [{"id": "c", "description": "x", "status": "done"},
			{"id": "d", "description": "x", "verification": {"run": "make"}}]}]}`,
			[]TaskPreview{
				{Task: "a", Prompt: formatIntro("a")},
				{Task: "b", Prompt: formatIntro("b"), Needs: []string{"a"}},
				{Task: "d", Prompt: formatIntro("d"), Needs: []string{"a", "b"}, Verify: []string{"make"}},
			},
		},
	} {
		file, err := loadContent(t, test.content)
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		if actual := file.PreviewTasks(); !reflect.DeepEqual(actual, test.expected) {
			t.Errorf("%s: got %q, expected %q", name, actual, test.expected)
		}
	}
}
