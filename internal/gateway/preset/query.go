package preset

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

const queryTimeout = 30 * time.Second

// toolQuery is a command that prints one of a tool's built-in defaults.
type toolQuery struct {
	program string
	args    []string
	env     []string
	// dependencies are the files, other than program, that the output depends on.
	dependencies []string
	// workaround completes the error's hint "Install PROGRAM, or ...".
	workaround string
}

// runQuery returns the output of query. The tool runs outside any repository and without the user's
// configuration, so that the output holds no credential. The output is cached until
// the program or a dependency changes.
func (l Loader) runQuery(query toolQuery) (string, error) {
	if l.settingsOnly {
		return "", nil
	}
	program := l.lookPath(query.program)
	if program == "" {
		return "", api.NewMissingDependencyError(query.program+" is not on PATH, so its default registry is unknown",
			"Install "+query.program+", or "+query.workaround+".")
	}
	key := sha256.Sum256(fmt.Append(nil, query.args, query.env, statFiles(append(query.dependencies, program))))
	cachePath := filepath.Join(l.CacheDir, "presets", fmt.Sprintf("%s-%x", query.program, key[:12]))
	if l.CacheDir != "" {
		if cached, err := os.ReadFile(cachePath); err == nil {
			return string(cached), nil
		}
	}

	ctx, cancel := context.WithTimeout(context.Background(), queryTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, query.args...)
	cmd.Dir = "/"
	cmd.WaitDelay = time.Second
	cmd.Env = append([]string{"PATH=" + l.Environ.Get("PATH"), "HOME=" + l.Environ.Get("HOME")}, query.env...)
	stdout, err := cmd.Output()
	if err != nil {
		return "", api.NewMissingDependencyError(fmt.Sprintf("`%s` failed: %v", textutil.FormatCommand(cmd.Args), err),
			"Repair "+query.program+", or "+query.workaround+".")
	}
	output := strings.TrimSpace(string(stdout))
	if l.CacheDir != "" && !strings.Contains(output, "@") { // "@" may follow a password in a URL
		// If caching fails, the next run repeats the query.
		_ = os.MkdirAll(filepath.Dir(cachePath), 0o700)
		_ = fsutil.WriteFileAtomic(cachePath, []byte(output))
	}
	return output, nil
}

// lookPath returns the path of program, or "". It skips relative PATH entries, which could select
// a program from the repository.
func (l Loader) lookPath(program string) string {
	for _, dir := range filepath.SplitList(l.Environ.Get("PATH")) {
		if path, err := exec.LookPath(filepath.Join(dir, program)); err == nil && filepath.IsAbs(dir) {
			return path
		}
	}
	return ""
}

// statFiles returns the path, size and mtime of each of paths that exists, for use in a cache key.
func statFiles(paths []string) []string {
	var stats []string
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			stats = append(stats, fmt.Sprint(path, info.Size(), info.ModTime().UnixNano()))
		}
	}
	return stats
}
