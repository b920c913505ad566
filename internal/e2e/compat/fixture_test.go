//go:build linux

package compat

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/sandbox/api"
)

// fixture is a user who has both binaries. The methods of testkit.Env run the current one.
type fixture struct {
	*testkit.Env
	releasedBinary string
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	return wrapEnv(testkit.New(t))
}

func wrapEnv(env *testkit.Env) *fixture {
	binary := os.Getenv(releasedBinaryVariable)
	if binary == "" {
		testkit.ReportMissingDependency(env.T, "commit "+releasedCommit+" in the git history (run `git fetch --unshallow`)")
	}
	return &fixture{Env: env, releasedBinary: binary}
}

// runReleased runs the released binary, which must exit 0, and returns its standard output.
func (f *fixture) runReleased(args ...string) string {
	f.T.Helper()
	return f.Run(f.Command(f.releasedBinary, args...)).AssertExitCode(0).Stdout
}

// runReleasedScript runs script in a sandbox of the released binary.
func (f *fixture) runReleasedScript(script string, flags ...string) {
	f.T.Helper()
	f.runReleased(buildRunArgs(script, flags)...)
}

// startReleasedScript is runReleasedScript for a run that stays live after script has finished.
func (f *fixture) startReleasedScript(script string, flags ...string) *exec.Cmd {
	f.T.Helper()
	command := f.Command(f.releasedBinary, buildRunArgs(script+"\necho ready; exec sleep 600", flags)...)
	command.Stderr = f.T.Output()
	stdout, err := command.StdoutPipe()
	testkit.Must(f.T, err)
	testkit.Must(f.T, command.Start())
	f.T.Cleanup(func() { killProcess(command) })
	if line, err := bufio.NewReader(stdout).ReadString('\n'); line != "ready\n" {
		f.T.Fatalf("the released binary printed %q (%v), expected \"ready\"", line, err)
	}
	return command
}

func killProcess(command *exec.Cmd) {
	_ = command.Process.Kill()
	_ = command.Wait()
}

func buildRunArgs(script string, flags []string) []string {
	return slices.Concat([]string{"run"}, flags, []string{"--", "sh", "-ec", script})
}

func (f *fixture) assertOutput(script, expected string) {
	f.T.Helper()
	if actual := f.Sh(script); actual != expected {
		f.T.Errorf("%s\nprinted:\n%s\nexpected:\n%s", script, actual, expected)
	}
}

func (f *fixture) assertReview(run string, expected api.Review) {
	f.T.Helper()
	if actual := f.Result(run).Review; actual != expected {
		f.T.Errorf("review of run %s is %q, expected %q", run, actual, expected)
	}
}

// assertContainsJSON checks that the document actual has every value of expected. It may have more object keys.
func assertContainsJSON(t testing.TB, label, expected, actual string) {
	t.Helper()
	var expectedValue, actualValue any
	testkit.Must(t, json.Unmarshal([]byte(expected), &expectedValue))
	testkit.Must(t, json.Unmarshal([]byte(actual), &actualValue))
	for _, difference := range findMissingValues(label, expectedValue, actualValue) {
		t.Error(difference)
	}
}

func findMissingValues(path string, expected, actual any) (differences []string) {
	switch expected := expected.(type) {
	case map[string]any:
		object, _ := actual.(map[string]any)
		for key, value := range expected {
			differences = append(differences, findMissingValues(path+"."+key, value, object[key])...)
		}
		return differences
	case []any:
		if array, isArray := actual.([]any); isArray && len(array) == len(expected) {
			for index, value := range expected {
				elementPath := fmt.Sprintf("%s[%d]", path, index)
				differences = append(differences, findMissingValues(elementPath, value, array[index])...)
			}
			return differences
		}
	}
	if !reflect.DeepEqual(expected, actual) {
		return []string{fmt.Sprintf("%s is %v, expected %v", path, actual, expected)}
	}
	return nil
}
