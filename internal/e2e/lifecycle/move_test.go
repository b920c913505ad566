//go:build linux

package lifecycle

import (
	"bufio"
	"bytes"
	"cmp"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/sandbox/api"
)

func TestPromise1ALiveRunNeverMergesIntoTheRepositoryThatTookItsPath(t *testing.T) {
	t.Parallel()
	cases := []struct{ name, move, newPath string }{
		{"renamed", "mv repo renamed", "renamed"},
		{"moved to another parent", "mkdir parent; mv repo parent/moved", "parent/moved"},
		{"removed", "cp -a repo copy; rm -rf repo", ""},
	}
	for _, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			env := testkit.New(t)
			cmd := env.Command(testkit.Binary(), "run", "--apply", "--", "sh", "-c",
				"echo started; read line; echo edit >> README.md")
			var stderr bytes.Buffer
			cmd.Stderr = &stderr
			stdin, err := cmd.StdinPipe()
			testkit.Must(t, err)
			stdout, err := cmd.StdoutPipe()
			testkit.Must(t, err)
			testkit.Must(t, cmd.Start())
			_, err = bufio.NewReader(stdout).ReadString('\n')
			testkit.Must(t, err)

			env.Dir = env.Root
			env.Sh(tc.move + "; git clone -q " + cmp.Or(tc.newPath, "copy") + " repo")
			testkit.Must(t, stdin.Close())
			_ = cmd.Wait()

			if status := env.Sh("git -C repo status --short --ignored"); status != "" {
				t.Errorf("the run wrote to the repository that took its path: %s", status)
			}
			code := cmd.ProcessState.ExitCode()
			if tc.newPath == "" {
				if code != api.ExitFailed || !strings.Contains(stderr.String(), "removed or replaced") {
					t.Fatalf("the run exited %d, expected 1 with the cause: %s", code, &stderr)
				}
				env.Dir = env.Repo
				env.Cordon("merge", "1").AssertExitCode(0)
				tc.newPath = env.Repo
			} else if code != 0 || env.Read(tc.newPath+"/.cordon/results/task-1.patch") == "" {
				t.Fatalf("the run exited %d, expected 0 and result files at the new path: %s", code, &stderr)
			}
			if actual := env.Read(tc.newPath + "/README.md"); actual != "hello\nedit\n" {
				t.Errorf("README.md has %q, expected the run's edit", actual)
			}
		})
	}
}
