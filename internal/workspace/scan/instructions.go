package scan

import (
	"path"
	"strings"
)

// isInstructionPath reports whether name is, or lies under, a path with instructions for coding agents. Those
// are selected even if git ignores them. Agents' settings files are not, because they may contain API keys.
func isInstructionPath(name string) bool {
	switch path.Base(name) {
	case "CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "AGENTS.override.md", "GEMINI.md":
		return true
	}
	topDir, rest, _ := strings.Cut(name, "/")
	subdirectory, _, _ := strings.Cut(rest, "/")
	switch subdirectory {
	case "agent", "agents", "command", "commands", "prompts", "rules", "skills":
		return isAgentDir(topDir)
	}
	return false
}

// isAgentDir reports whether dir is the project directory of a coding agent.
func isAgentDir(dir string) bool {
	switch dir {
	case ".agents", ".claude", ".codex", ".gemini", ".opencode":
		return true
	}
	return false
}
