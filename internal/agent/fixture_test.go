package agent

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/cordon/cordon/internal/agent/program"
	"github.com/cordon/cordon/internal/engine"
)

// inImageProgram lets a definition load without an executable on the host.
const inImageProgram = "program: {name: tool, in_image: true}\n"

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// assertErrorContains expects a nil error if expected is empty.
func assertErrorContains(t *testing.T, err error, expected string) {
	t.Helper()
	if (err == nil) != (expected == "") || err != nil && !strings.Contains(err.Error(), expected) {
		t.Errorf("error is %v, expected %q", err, expected)
	}
}

func writeFiles(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, name)
		requireNoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		requireNoError(t, os.WriteFile(path, []byte(content), 0o600))
	}
}

// setUpHome clears the environment, and returns a new home directory that defines the agent "test".
func setUpHome(t *testing.T, definition string) string {
	t.Helper()
	home := t.TempDir()
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if name != "TMPDIR" {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HOME", home)
	writeFiles(t, home, map[string]string{".config/cordon/agents/test.yml": definition})
	return home
}

// newConfiguredAgent returns the agent "test", and the plan that it configured starting from sandboxEnv.
func newConfiguredAgent(t *testing.T, options Options, sandboxEnv ...string) (*Agent, *engine.Plan) {
	t.Helper()
	options.Request.Name = "test"
	agent, err := New(options)
	requireNoError(t, err)
	plan := &engine.Plan{Spec: &specs.Spec{Process: &specs.Process{Env: sandboxEnv}}}
	plan.Home.Path = "/home/user"
	requireNoError(t, agent.ConfigurePlan(t.Context(), plan, program.Target{}))
	return agent, plan
}
