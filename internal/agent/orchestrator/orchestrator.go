// Package orchestrator lists the supported programs that drive a coding agent, with the files and tools that each
// needs in the sandbox and the files that it reads afterwards.
package orchestrator

import (
	"os"
	"path/filepath"
	"slices"
)

// The values of Orchestrator.Name.
const (
	Autospec   = "autospec"
	Skep       = "Skep"
	AutoClaude = "Auto-Claude"
	Spettro    = "Spettro"
)

// Orchestrator describes a program that drives an agent.
type Orchestrator struct {
	Name string
	// Agent is the name of the agent that it drives.
	Agent string
	// IsAgent is set if the orchestrator is itself Agent, and so runs in the sandbox.
	IsAgent bool
	// Include and Export are patterns for its git-ignored files. They apply without trust, so they must not match
	// its settings, which may contain API keys.
	Include, Export []string
	// Tools are host programs that its prompts tell the agent to run.
	Tools []string

	// markerPaths identify a work tree that uses the orchestrator. One of them is sufficient.
	markerPaths []string
}

func listSupported() []Orchestrator {
	return []Orchestrator{
		{
			Name: Autospec, Agent: "claude", markerPaths: []string{".autospec"},
			Include: []string{"specs", ".autospec/context", ".autospec/memory", ".autospec/scripts"},
			Export:  []string{"specs", ".autospec/memory"},
			Tools:   []string{"autospec"},
		},
		{
			Name: Skep, Agent: "claude", markerPaths: []string{".skep"},
			Include: []string{".skep/index.db", ".skep/index.db-wal", ".skep/task-*-result.md"},
			Export:  []string{".skep/task-*-result.md"},
		},
		{
			Name: AutoClaude, Agent: "claude", markerPaths: []string{".auto-claude"},
			Include: []string{".auto-claude/specs", ".auto-claude/project_index.json"},
			Export:  []string{".auto-claude/specs"},
		},
		{
			Name: Spettro, Agent: "spettro", IsAgent: true, markerPaths: []string{".spettro", "spettro.agents.toml"},
			Include: []string{
				"spettro.agents.toml", ".spettro/commands", ".spettro/skills", ".spettro/hooks.json", ".spettro/lsp.json",
			},
		},
	}
}

// Detect returns the orchestrators that the work tree at root uses.
func Detect(root string) []Orchestrator {
	return slices.DeleteFunc(listSupported(), func(o Orchestrator) bool {
		return !slices.ContainsFunc(o.markerPaths, func(marker string) bool {
			_, err := os.Lstat(filepath.Join(root, marker))
			return err == nil
		})
	})
}
