// Package ignore matches paths against git's ignore rules, using `git check-ignore`.
package ignore

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os/exec"
	"strings"

	"github.com/cordon/cordon/internal/git"
)

// Matcher wraps one `git check-ignore` process, which the first Match starts. It applies the
// rules whether or not a path is tracked, and consults the work tree to identify directories.
type Matcher struct {
	repo      git.Repo
	gitConfig []string

	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout *bufio.Reader
	stderr bytes.Buffer
}

// New returns a Matcher for the work tree of repo. gitConfig holds additional NAME=VALUE settings.
func New(repo git.Repo, gitConfig ...string) *Matcher {
	return &Matcher{repo: repo, gitConfig: gitConfig}
}

func (m *Matcher) startProcess(ctx context.Context) error {
	var args []string
	for _, setting := range m.gitConfig {
		args = append(args, "-c", setting)
	}
	args = append(args, "check-ignore", "--no-index", "--stdin", "-z", "--verbose", "--non-matching")
	cmd := m.repo.Command(ctx, args...)
	cmd.Stderr = &m.stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	m.cmd = cmd
	m.stdin = stdin
	m.stdout = bufio.NewReader(stdout)
	return nil
}

// Match reports for each of paths whether it is ignored. The ctx of the first call bounds the process's lifetime.
func (m *Matcher) Match(ctx context.Context, paths ...string) ([]bool, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	if m.cmd == nil {
		if err := m.startProcess(ctx); err != nil {
			return nil, fmt.Errorf("start git check-ignore: %w", err)
		}
	}
	// "./" keeps git from parsing a leading colon as pathspec magic.
	input := "./" + strings.Join(paths, "\x00./") + "\x00"
	// Write concurrently, because git blocks once its output pipe is full.
	go func(stdin io.Writer) { _, _ = io.WriteString(stdin, input) }(m.stdin)

	ignored := make([]bool, len(paths))
	for i := range ignored {
		pattern, err := m.readMatchedPattern()
		if err != nil {
			m.Close()
			if ctx.Err() != nil {
				return nil, context.Cause(ctx)
			}
			return nil, fmt.Errorf("git check-ignore failed: %s", strings.TrimSpace(m.stderr.String()))
		}
		ignored[i] = pattern != "" && pattern[0] != '!'
	}
	return ignored, nil
}

// readMatchedPattern reads one output record, and returns the pattern that matched, or "" if none did.
func (m *Matcher) readMatchedPattern() (string, error) {
	var fields [4]string // source, line number, pattern, path
	for i := range fields {
		field, err := m.stdout.ReadString(0)
		if err != nil {
			return "", err
		}
		fields[i] = strings.TrimSuffix(field, "\x00")
	}
	return fields[2], nil
}

// Close stops the process, if it is running.
func (m *Matcher) Close() {
	if m.cmd != nil {
		_ = m.stdin.Close()
		_ = m.cmd.Wait()
		m.cmd = nil
	}
}
