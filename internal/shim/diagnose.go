package shim

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/cordon/cordon/internal/agent"
	"github.com/cordon/cordon/internal/agent/orchestrator"
	"github.com/cordon/cordon/internal/agent/program"
	"github.com/cordon/cordon/sandbox/api"
)

// DiagnoseAgents reports how each installed agent is billed, and whether an orchestrator in the work tree at root can
// start one outside Cordon. root may be empty.
func DiagnoseAgents(root string, useAPIKey bool) []api.CheckResult {
	var checks []api.CheckResult
	for _, name := range agent.ListInstalled() {
		checks = append(checks, checkAgentBilling(name, useAPIKey))
	}
	if root == "" {
		return checks
	}
	for _, detected := range orchestrator.Detect(root) {
		checks = append(checks, checkOrchestrator(root, detected.Name)...)
	}
	return checks
}

func checkAgentBilling(name string, useAPIKey bool) api.CheckResult {
	subject := "agent " + name
	request := api.AgentRequest{Name: name, UseAPIKey: useAPIKey}
	instance, err := agent.New(agent.Options{Request: request, Root: "/", Dir: "/"})
	if err != nil {
		return api.NewCheckResult(subject, "", api.CheckWarning, err)
	}
	billing := cmp.Or(instance.DescribeBilling(), "needs no credential")
	return api.CheckResult{Subject: subject, Status: api.CheckPassed, Detail: billing}
}

func checkOrchestrator(root, name string) []api.CheckResult {
	switch name {
	case orchestrator.Autospec:
		command, _, err := readAutospecCommand(root)
		if err != nil {
			return []api.CheckResult{api.NewCheckResult(name, "", api.CheckWarning, err)}
		}
		return []api.CheckResult{checkAgentCommand(name, command, "Run `cordon init`.")}
	case orchestrator.Skep:
		fix := "Run `cordon init`, and `" + formatPathExport() + "` before you start Skep and tmux."
		return []api.CheckResult{checkAgentCommand(name, "claude", fix)}
	case orchestrator.AutoClaude:
		return checkAutoClaude(root)
	default:
		return []api.CheckResult{newWarning(name, "is itself the agent, so a plain `spettro` runs outside Cordon",
			"Start it with `cordon run --agent spettro GOAL`.")}
	}
}

func checkAutoClaude(root string) []api.CheckResult {
	command := os.Getenv(autoClaudeVariable)
	if !filepath.IsAbs(command) {
		command = "its bundled Claude Code"
	}
	check := checkAgentCommand(orchestrator.AutoClaude, command,
		"Run `cordon init`, and `"+formatAutoClaudeExport()+"` before you start it.")
	if check.Status == api.CheckWarning && runsInCordon(readAutoClaudeProgram(root)) {
		check.Detail = "the desktop app uses the shim, but the command line " + check.Detail
	}
	return []api.CheckResult{check, newWarning(orchestrator.AutoClaude,
		"its insights, AI analyzer, Linear and follow-up review ignore "+autoClaudeVariable+
			", and run Claude Code outside Cordon, bypassing the shim",
		"Disable those features if every agent must run in a sandbox.")}
}

// checkAgentCommand returns a warning with fix unless command, which the orchestrator starts, runs in Cordon.
func checkAgentCommand(orchestratorName, command, fix string) api.CheckResult {
	if !runsInCordon(command) {
		return newWarning(orchestratorName, "starts "+command+" outside Cordon, bypassing the shim", fix)
	}
	return api.CheckResult{Subject: orchestratorName, Status: api.CheckPassed, Detail: "starts its agent in Cordon"}
}

func newWarning(subject, detail, fix string) api.CheckResult {
	return api.CheckResult{Subject: subject, Status: api.CheckWarning, Detail: detail, Fix: fix}
}

// runsInCordon reports whether command is cordon, or resolves to a shim on PATH.
func runsInCordon(command string) bool {
	path, _ := exec.LookPath(command)
	return filepath.Base(command) == "cordon" || program.IsShim(path)
}
