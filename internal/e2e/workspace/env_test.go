//go:build linux

// Package workspace tests, through the real binary, what goes into a sandbox,
// what comes out, and how it merges.
package workspace

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/sandbox/api"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// listTree prints the type, executable bit and content of all files but git's and the results.
const listTree = `find . \( -name .git -o -name .cordon \) -prune -o -type l -printf '%p -> %l\n' \
	-o -type f -perm -100 -printf '%p runs\n' -exec cksum {} + -o -type f -exec cksum {} + | sort`

// listAll adds HEAD, the branches, the index and any lock left behind.
const listAll = listTree + `; git for-each-ref; cat .git/HEAD; git ls-files --stage; find .git -name '*.lock'`

type workspaceEnv struct{ *testkit.Env }

// newWorkspaceEnv creates a repository with a committed file, "lines", that contains the numbers 1 to 20.
func newWorkspaceEnv(t *testing.T) workspaceEnv {
	t.Parallel()
	env := workspaceEnv{testkit.New(t)}
	env.Sh("seq 20 > lines; git add lines; git commit -qm lines")
	return env
}

// assertOutput asserts the output of script on the host.
func (env workspaceEnv) assertOutput(script, expected string) {
	env.T.Helper()
	if actual := env.Sh(script); actual != expected {
		env.T.Errorf("%s\nprinted\n%s\nexpected\n%s", script, actual, expected)
	}
}

// assertEditedLines asserts the lines of the file "lines" that are no longer numbers.
func (env workspaceEnv) assertEditedLines(expected string) {
	env.T.Helper()
	env.assertOutput("echo $(grep -v '^[0-9]*$' lines)", expected)
}

func (env workspaceEnv) assertReview(review api.Review, runs ...string) {
	env.T.Helper()
	for _, run := range runs {
		if actual := env.Result(run).Review; actual != review {
			env.T.Errorf("run %s is %s, expected %s", run, actual, review)
		}
	}
}

// assertChangedPaths asserts the paths that the latest run changed.
func (env workspaceEnv) assertChangedPaths(expected ...string) {
	env.T.Helper()
	var actual []string
	for _, change := range env.Result().Changes {
		actual = append(actual, change.Path)
	}
	if !slices.Equal(actual, expected) {
		env.T.Errorf("the run changed %q, expected %q", actual, expected)
	}
}

func (env workspaceEnv) merge(args ...string) testkit.CommandResult {
	env.T.Helper()
	return env.Cordon(append([]string{"merge"}, args...)...).AssertExitCode(0)
}

// assertMergeRejected checks that a merge exits 1 and changes nothing.
func (env workspaceEnv) assertMergeRejected(args ...string) testkit.CommandResult {
	env.T.Helper()
	before := env.Sh(listAll)
	out := env.Cordon(append([]string{"merge"}, args...)...).AssertExitCode(1)
	env.assertOutput(listAll, before)
	return out
}

func (env workspaceEnv) writePolicy(yaml string) string {
	env.Write(env.Root+"/policy.yml", yaml)
	return "--policy=" + env.Root + "/policy.yml"
}

// runWithPause runs the script first in a sandbox, calls onPause, and then runs the script last in the same sandbox.
func (env workspaceEnv) runWithPause(first string, onPause func(), last string) {
	env.T.Helper()
	cmd := env.Command(testkit.Binary(), "run", "--", "sh", "-ec", first+"\necho ready; read _\n"+last)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdin, err := cmd.StdinPipe()
	testkit.Must(env.T, err)
	stdout, err := cmd.StdoutPipe()
	testkit.Must(env.T, err)
	testkit.Must(env.T, cmd.Start())
	defer stdin.Close()
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	if line == "ready\n" {
		onPause()
		_, _ = io.WriteString(stdin, "\n")
	}
	_, _ = io.Copy(io.Discard, stdout)
	if err := cmd.Wait(); err != nil {
		env.T.Fatalf("%v: %s", err, &stderr)
	}
}

// buildReplaceLineScript returns the command that replaces one line of the file "lines" with word.
func buildReplaceLineScript(line int, word string) string {
	return fmt.Sprintf("sed -i '%ds/.*/%s/' lines\n", line, word)
}
