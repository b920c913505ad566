// Package git is the only package that runs git on the host. It disables every setting through which a
// repository makes git execute a program or modify itself: with an in-tree core.hooksPath, `git update-ref` would
// run a hook that was just merged. The exception is the user's clean filters, which define what a merge commits.
package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
)

// Repo specifies the repository and environment of a git command. None of its paths may be writable by a workload.
type Repo struct {
	// Dir is the working directory, from which git discovers the repository unless GitDir is set.
	Dir      string
	GitDir   string
	WorkTree string
	// Index replaces the repository's index, which even `git diff` rewrites.
	Index string
	// Isolated makes git ignore the user's and the system's configuration and attributes. It is for Cordon's repositories.
	Isolated bool
	// Env has additional NAME=value environment variables.
	Env []string
}

var baseOptions = []string{
	"-c", "core.hooksPath=" + os.DevNull,
	"-c", "core.fsmonitor=false",
	"-c", "gc.auto=0",
	"-c", "maintenance.auto=false",
	"-c", "submodule.recurse=false",
	// Stops a lazy fetch in versions that predate GIT_NO_LAZY_FETCH.
	"-c", "protocol.allow=never",
}

var baseEnv = []string{
	"GIT_OPTIONAL_LOCKS=0", "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none", "GIT_NO_REPLACE_OBJECTS=1",
	"GIT_TERMINAL_PROMPT=0", "LC_ALL=C",
}

var isolatedEnv = []string{
	"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_ATTR_NOSYSTEM=1", "XDG_CONFIG_HOME=" + os.DevNull,
}

// inheritedVariables are the GIT_ variables that git inherits, because they describe the user and not a repository.
var inheritedVariables = []string{
	"GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH",
	"GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL",
}

// Command returns an unstarted git process with args.
func (r Repo) Command(ctx context.Context, args ...string) *exec.Cmd {
	overrides, err := r.listProgramOverrides(ctx, args)
	cmd := exec.CommandContext(ctx, "git", slices.Concat(baseOptions, overrides, args)...)
	if err != nil {
		cmd.Err = err // Start returns it
	}
	cmd.Dir = r.Dir
	// In a session of its own, git does not receive the signals that a terminal or a supervisor sends to Cordon's
	// process group. Only ctx stops it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return strings.HasPrefix(name, "GIT_") && !slices.Contains(inheritedVariables, name)
	})
	cmd.Env = slices.Concat(cmd.Env, baseEnv, overrideEnv)
	if r.Isolated {
		cmd.Env = append(cmd.Env, isolatedEnv...)
	}
	pathsByVariable := map[string]string{"GIT_DIR": r.GitDir, "GIT_WORK_TREE": r.WorkTree, "GIT_INDEX_FILE": r.Index}
	for name, path := range pathsByVariable {
		if path != "" {
			cmd.Env = append(cmd.Env, name+"="+path)
		}
	}
	cmd.Env = append(cmd.Env, r.Env...)
	return cmd
}

// Stream runs git with stdin and stdout, either of which may be nil. A non-zero exit code is returned as *Error.
func (r Repo) Stream(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	var stderr bytes.Buffer
	cmd := r.Command(ctx, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, &stderr
	err := cmd.Run()
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		if !exit.Exited() {
			return fmt.Errorf("git %s: %w (%w)", findSubcommand(args), ErrKilled, exit)
		}
		return &Error{Args: args, Code: exit.ExitCode(), Stderr: strings.TrimSpace(stderr.String())}
	}
	return err
}

// Output runs git and returns its standard output, even if it fails.
func (r Repo) Output(ctx context.Context, stdin io.Reader, args ...string) ([]byte, error) {
	var stdout bytes.Buffer
	err := r.Stream(ctx, stdin, &stdout, args...)
	return stdout.Bytes(), err
}

// OutputText runs git and returns its standard output without the final newline.
func (r Repo) OutputText(ctx context.Context, args ...string) (string, error) {
	out, err := r.Output(ctx, nil, args...)
	return strings.TrimSuffix(string(out), "\n"), err
}

// SplitNUL splits the NUL-terminated output of a command that was given -z.
func SplitNUL(output []byte) []string {
	if len(output) == 0 {
		return nil
	}
	return strings.Split(strings.TrimSuffix(string(output), "\x00"), "\x00")
}

// ErrKilled reports that a signal ended git. It says nothing about git's input, so the call can be repeated.
var ErrKilled = errors.New("the process was killed")

// RetryIfKilled calls step again, up to a limit, for as long as it fails with ErrKilled. A signal to Cordon's process
// group can reach a child between its fork and its setsid.
func RetryIfKilled(step func() error) error {
	const maxAttempts = 3
	for attempt := 1; ; attempt++ {
		err := step()
		if !errors.Is(err, ErrKilled) || attempt == maxAttempts {
			return err
		}
	}
}

// Error reports that git exited with a code other than 0.
type Error struct {
	Args   []string
	Code   int
	Stderr string
}

func (e *Error) Error() string {
	return fmt.Sprintf("git %s exited %d: %s", findSubcommand(e.Args), e.Code, e.Stderr)
}

// findSubcommand returns the first of args that is not a -c option.
func findSubcommand(args []string) string {
	for len(args) > 2 && args[0] == "-c" {
		args = args[2:]
	}
	return args[0]
}

// Is matches syscall.ENOSPC if git reported a full disk.
func (e *Error) Is(target error) bool {
	return target == syscall.ENOSPC &&
		(strings.Contains(e.Stderr, "No space left on device") || strings.Contains(e.Stderr, "Out of diskspace"))
}

// ExitedWith reports whether err is an *Error with the exit code code.
func ExitedWith(err error, code int) bool {
	gitError, ok := errors.AsType[*Error](err)
	return ok && gitError.Code == code
}
