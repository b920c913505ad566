// Package shim lets other programs start an agent in Cordon. A shim is a script with the agent's name, arguments,
// streams and exit codes. The package installs shims, runs the agent for them, and configures orchestrators.
package shim

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/cordon/cordon/internal/agent"
	"github.com/cordon/cordon/internal/agent/program"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

// CommandName is the hidden cordon command that a shim executes. Its arguments are the agent's name and the shim's
// own arguments. Installed shims contain this name, so it cannot change.
const CommandName = "shim-run"

// Install writes a shim for agentName to dir, and returns its absolute path. It replaces only another shim.
func Install(agentName, dir string) (string, error) {
	definition, err := agent.Load(agentName)
	if err != nil {
		return "", err
	}
	installed, err := program.Find(definition.Program)
	if err != nil {
		return "", err
	}
	cordonPath, err := getStableExecutablePath()
	if err != nil {
		return "", fmt.Errorf("locate the cordon executable: %w", err)
	}
	path, err := filepath.Abs(filepath.Join(dir, definition.Name))
	if err != nil {
		return "", fmt.Errorf("resolve shim directory %s: %w", dir, err)
	}
	if _, err := os.Lstat(path); err == nil && !program.IsShim(path) {
		return "", api.NewInvalidArgumentError(path+" exists, and is not a shim",
			"Choose another directory, and put it before that one on PATH.")
	}
	if err := writeExecutable(path, buildScript(cordonPath, definition.Name, installed.Path)); err != nil {
		return "", api.NewInvalidArgumentError("cannot write the shim: "+err.Error(), "Choose a writable directory.")
	}
	return path, nil
}

// buildScript returns the content of a shim. agentPath is empty for an agent that is installed in the image.
func buildScript(cordonPath, agentName, agentPath string) string {
	script := "#!/bin/sh\n" + program.ShimMarker + "\n"
	if agentPath != "" {
		// A desktop application or a tmux pane may have a shorter PATH than the user's shell.
		agentDir := textutil.QuoteShell(filepath.Dir(agentPath))
		script += fmt.Sprintf("case :$PATH: in *:%s:*) ;; *) export PATH=\"$PATH\":%[1]s ;; esac\n", agentDir)
	}
	return script + "exec " + textutil.FormatCommand([]string{cordonPath, CommandName, agentName}) + " \"$@\"\n"
}

// getStableExecutablePath returns the path of this program. It prefers a symlink on PATH, because a package manager
// keeps that symlink when an upgrade replaces its target.
func getStableExecutablePath() (string, error) {
	executable, err := os.Executable()
	if err != nil {
		return "", err
	}
	pathEntry := program.LookPath("cordon")
	target, _ := filepath.EvalSymlinks(pathEntry)
	if pathEntry != "" && target == executable {
		return pathEntry, nil
	}
	return executable, nil
}

func writeExecutable(path, script string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := fsutil.WriteFileAtomic(path, []byte(script)); err != nil {
		return err
	}
	return os.Chmod(path, 0o755)
}
