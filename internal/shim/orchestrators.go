package shim

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/internal/agent/orchestrator"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/internal/yamlconf"
	"github.com/cordon/cordon/sandbox/api"
)

const (
	autospecConfigPath = ".autospec/config.yml"
	autoClaudeEnvPath  = ".auto-claude/.env"
	autoClaudeVariable = "CLAUDE_CLI_PATH"

	autospecAgentLine = `custom_agent: {command: cordon, args: [run, --apply, --agent, claude, "{{PROMPT}}"]}`
)

// ConfigureOrchestrators makes each orchestrator that the work tree at root uses start its agent in Cordon. It
// returns a note for each, which says what was changed and what the user must still do.
func ConfigureOrchestrators(root string) (notes []string, err error) {
	for _, detected := range orchestrator.Detect(root) {
		note, err := configureOrchestrator(root, detected)
		explanation := api.Explain(err)
		if explanation.Reason == api.ReasonMissingDependency {
			note = fmt.Sprintf("not configured, because %s. %s Then run `cordon init` again.",
				explanation.Cause, explanation.Fix)
		} else if err != nil {
			return notes, err
		}
		notes = append(notes, detected.Name+": "+note)
	}
	return notes, nil
}

func configureOrchestrator(root string, detected orchestrator.Orchestrator) (note string, err error) {
	switch detected.Name {
	case orchestrator.Spettro:
		return "start it with `cordon run --agent spettro GOAL`, which runs all of it in a sandbox.", nil
	case orchestrator.Autospec:
		return configureAutospec(root)
	}
	shimPath, err := Install(detected.Agent, getShimDir())
	if err != nil {
		return "", err
	}
	if detected.Name == orchestrator.Skep {
		return fmt.Sprintf("created the shim %s. Add `%s` to your shell's profile, then restart Skep's daemon and tmux.",
			shimPath, formatPathExport()), nil
	}
	return configureAutoClaude(root, shimPath)
}

func configureAutoClaude(root, shimPath string) (note string, err error) {
	if readAutoClaudeProgram(root) != shimPath {
		// The last assignment of a variable takes precedence.
		if err := appendLine(root, autoClaudeEnvPath, autoClaudeVariable+"="+shimPath); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%s selects the shim for the desktop app. For the command line, run `%s`.",
		autoClaudeEnvPath, formatAutoClaudeExport()), nil
}

func configureAutospec(root string) (note string, err error) {
	command, hasCustomAgent, err := readAutospecCommand(root)
	switch {
	case err != nil:
		return "", err
	case runsInCordon(command):
		return "it already starts its agent in Cordon.", nil
	case hasCustomAgent:
		return fmt.Sprintf("%s already has a custom_agent. Replace it with `%s`.",
			autospecConfigPath, autospecAgentLine), nil
	}
	if err := appendLine(root, autospecConfigPath, autospecAgentLine); err != nil {
		return "", err
	}
	return "added a custom_agent to " + autospecConfigPath + ", which runs Claude Code in Cordon.", nil
}

// readAutospecCommand returns the program that autospec starts in root, and whether its configuration has the key
// custom_agent.
func readAutospecCommand(root string) (command string, hasCustomAgent bool, err error) {
	data, err := os.ReadFile(filepath.Join(root, autospecConfigPath))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", false, err
	}
	document, err := yamlconf.Parse(autospecConfigPath, data)
	if err != nil {
		return "", false, err
	}
	var settings struct {
		Preset      string `yaml:"agent_preset"`
		CustomAgent struct {
			Command string `yaml:"command"`
		} `yaml:"custom_agent"`
	}
	if err := document.DecodeKnown(&settings); err != nil {
		return "", false, err
	}
	for _, entry := range document.Entries {
		hasCustomAgent = hasCustomAgent || entry.Key == "custom_agent"
	}
	return cmp.Or(settings.CustomAgent.Command, settings.Preset, "claude"), hasCustomAgent, nil
}

// readAutoClaudeProgram returns the program that Auto-Claude's desktop app starts in root, or "" for its default.
func readAutoClaudeProgram(root string) (path string) {
	data, _ := os.ReadFile(filepath.Join(root, autoClaudeEnvPath))
	for line := range strings.Lines(yamlconf.DecodeText(data)) {
		name, value, _ := strings.Cut(line, "=")
		if strings.TrimSpace(name) == autoClaudeVariable {
			path = strings.Trim(value, " \t\r\n\"'")
		}
	}
	return path
}

// appendLine appends line to the file at relativePath under root, which it creates if necessary. It follows no
// symlink out of root, because a cloned repository may contain one.
func appendLine(root, relativePath, line string) error {
	rootDir, err := os.OpenRoot(root)
	if err != nil {
		return err
	}
	defer rootDir.Close()
	data, err := rootDir.ReadFile(relativePath)
	if len(data) > 0 && data[len(data)-1] != '\n' {
		data = append(data, '\n')
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		err = rootDir.WriteFile(relativePath, append(data, line+"\n"...), 0o600)
	}
	if err != nil {
		return api.NewInvalidArgumentError(fmt.Sprintf("cannot append to %s: %v", relativePath, err),
			"Add this line to it manually: "+line)
	}
	return nil
}

// getShimDir returns the directory in which `cordon init` installs shims.
func getShimDir() string {
	dataDir := cmp.Or(os.Getenv("XDG_DATA_HOME"), filepath.Join(os.Getenv("HOME"), ".local", "share"))
	return filepath.Join(dataDir, "cordon", "shims")
}

func formatPathExport() string {
	return "export PATH=" + textutil.QuoteShell(getShimDir()) + `:"$PATH"`
}

func formatAutoClaudeExport() string {
	return "export " + autoClaudeVariable + "=" + textutil.QuoteShell(filepath.Join(getShimDir(), "claude"))
}
