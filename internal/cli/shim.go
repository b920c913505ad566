package cli

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/report"
	"github.com/cordon/cordon/internal/shim"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

func (a *app) newShimCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "shim NAME DIR",
		GroupID: groupSetup,
		Short:   "Create a wrapper script in DIR that runs the agent NAME in Cordon",
		Long: `Create a wrapper script called NAME in DIR, with the same arguments, streams and exit codes as that agent.
It runs the agent in a sandbox, and merges the changes before it exits.`,
		Example: `  cordon shim claude ~/shims
  PATH=~/shims:$PATH claude -p "fix the failing test"`,
		Args: requireArgs(2, 2),
		RunE: func(_ *cobra.Command, args []string) error {
			path, err := shim.Install(args[0], args[1])
			if err != nil {
				return err
			}
			if a.json {
				return report.WriteJSON(a.stdout, struct {
					Path string `json:"path"`
				}{path})
			}
			a.printInfo(fmt.Sprintf("created %s. Put it first on PATH: export PATH=%s:\"$PATH\"",
				path, textutil.QuoteShell(filepath.Dir(path))))
			return nil
		},
	}
	a.addJSONFlag(cmd)
	return cmd
}

func (a *app) newShimRunCommand() *cobra.Command {
	return &cobra.Command{
		Use:                shim.CommandName + " NAME [AGENT-ARG...]",
		Short:              "Run an agent for a shim",
		Example:            "  cordon " + shim.CommandName + " claude --version",
		Hidden:             true,
		DisableFlagParsing: true,
		Args:               requireArgs(1, unlimited),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.runShim(cmd, args[0], args[1:])
		},
	}
}

func (a *app) runShim(cmd *cobra.Command, agentName string, agentArgs []string) error {
	if err := shim.ExecIfProbe(agentName, agentArgs); err != nil {
		return err
	}
	ctx, forceKill := a.handleSignals(cmd.Context())
	a.isNonInteractive = true // the caller expects prompts only from the agent
	client, err := a.openClient()
	if err != nil {
		return err
	}
	request, err := buildBaseRequest(cmd, client, &runFlags{})
	if err != nil {
		return err
	}
	latest, err := client.Get(ctx, "")
	if err == nil && latest.State == api.StateInterrupted && latest.Review == api.ReviewPending {
		a.printInfo(fmt.Sprintf(
			"run %d was killed before its changes were merged; `cordon merge %[1]d` merges them", latest.ID))
	}
	request.Stdin, request.Stdout, request.Stderr = a.stdin, a.stdout, a.stderr
	request.ForceKill = forceKill
	result, code, err := shim.RunAgent(ctx, client, request, agentName, agentArgs)
	if result != nil && (result.Reason != api.ReasonOK || len(result.Denied)+len(result.LeftOut) > 0) {
		_ = a.printSummary(client, result, request.ResultDir)
	}
	if err != nil {
		return err
	}
	return exitCode(code)
}
