package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/mcp"
	"github.com/cordon/cordon/sandbox/api"
)

func (a *app) newMCPCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "mcp",
		GroupID: groupSetup,
		Short:   "Serve the Model Context Protocol on stdio, so that an agent can run tasks in sandboxes",
		Example: "  claude mcp add cordon -- cordon mcp",
		Args:    requireArgs(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			a.isNonInteractive = true // the MCP client must not be able to answer a prompt for the user
			client, err := a.openClient()
			if err != nil {
				return err
			}
			ctx, _ := a.handleSignals(cmd.Context())
			err = mcp.Serve(ctx, mcp.Options{
				Client:        client,
				ApplySettings: func(request *api.Request) error { return applySettings(cmd, client, request) },
				Version:       getVersion(),
			}, a.stdin, a.stdout)
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return err
		},
	}
}
