package git

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// newIsolatedRepo returns a repository after running script in it. Git ignores the user's configuration there.
func newIsolatedRepo(t *testing.T, script string) Repo {
	t.Helper()
	repo := Repo{Dir: t.TempDir(), Env: isolatedEnv}
	runScript(t, repo, "git init -q --template= -b main\n"+script)
	return repo
}

func runScript(t *testing.T, repo Repo, script string) {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = repo.Dir
	cmd.Env = slices.Concat(isolatedEnv, []string{
		"PATH=" + os.Getenv("PATH"), "GIT_AUTHOR_NAME=Test", "GIT_COMMITTER_NAME=Test", "EMAIL=test@example.com",
	})
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
}

func TestRepositoryProgramsDoNotRun(t *testing.T) {
	t.Parallel()
	const createProgram = `mkdir hooks; printf '#!/bin/sh\n: > executed\n' > hooks/reference-transaction
		chmod +x hooks/*; seq 7 > a; git add a; git commit -qm base;`
	for name, test := range map[string]struct{ setup, args string }{
		"hook":      {"git config core.hooksPath hooks", "update-ref refs/heads/other HEAD"},
		"fsmonitor": {"git config core.fsmonitor hooks/reference-transaction", "status"},
		"merge driver": {
			`git switch -qc side; seq 8 > a; git commit -qam side; git switch -q main; seq 0 7 > a; git commit -qam main
			mkdir .git/info; echo 'a merge=x=y' > .git/info/attributes
			git config merge.x=y.driver hooks/reference-transaction`,
			"merge-tree --write-tree main side",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			repo := newIsolatedRepo(t, createProgram+test.setup)
			if _, err := repo.OutputText(t.Context(), strings.Fields(test.args)...); err != nil {
				t.Fatal(err)
			}
			runScript(t, repo, "test ! -e executed; git "+test.args+"; test -e executed")
		})
	}
}

func TestCommandDropsRepositoryVariables(t *testing.T) {
	t.Setenv("GIT_DIR", "/inherited")
	t.Setenv("GIT_AUTHOR_NAME", "Test")
	env := Repo{Index: "/index"}.Command(t.Context(), "version").Env
	for variable, expected := range map[string]bool{
		"GIT_DIR=/inherited": false, "GIT_AUTHOR_NAME=Test": true, "GIT_INDEX_FILE=/index": true,
	} {
		if slices.Contains(env, variable) != expected {
			t.Errorf("presence of %s is not %v", variable, expected)
		}
	}
}

func TestStreamClassifiesFailures(t *testing.T) {
	t.Parallel()
	repo := newIsolatedRepo(t, "")
	_, err := repo.OutputText(t.Context(), "-c", "a.b=c", "rev-parse", "--verify", "absent")
	if !ExitedWith(err, 128) || !strings.HasPrefix(err.Error(), "git rev-parse exited 128: ") {
		t.Errorf("failed command returned %v", err)
	}
	if errors.Is(err, syscall.ENOSPC) || !errors.Is(&Error{Stderr: "fatal: No space left on device"}, syscall.ENOSPC) {
		t.Error("expected only the full-disk message to match ENOSPC")
	}
	ctx, cancel := context.WithCancelCause(t.Context())
	cause := errors.New("cause")
	cancel(cause)
	if _, err := repo.OutputText(ctx, "version"); !errors.Is(err, cause) {
		t.Errorf("cancelled command returned %v", err)
	}
}

func TestRetryIfKilled(t *testing.T) {
	t.Parallel()
	for stepError, expectedCount := range map[error]int{nil: 1, io.EOF: 1, ErrKilled: 3} {
		callCount := 0
		err := RetryIfKilled(func() error { callCount++; return stepError })
		if !errors.Is(err, stepError) || callCount != expectedCount {
			t.Errorf("%v: returned %v after %d calls, expected %d calls", stepError, err, callCount, expectedCount)
		}
	}
}

func TestFields(t *testing.T) {
	t.Parallel()
	for output, expected := range map[string][]string{"": nil, "a\x00": {"a"}, "a\n\x00\x00b\x00": {"a\n", "", "b"}} {
		if actual := SplitNUL([]byte(output)); !slices.Equal(actual, expected) {
			t.Errorf("Fields(%q) = %q, expected %q", output, actual, expected)
		}
	}
}
