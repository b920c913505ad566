package cli

import (
	"github.com/spf13/cobra"

	"github.com/cordon/cordon/sandbox"
)

func (a *app) newStopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "stop [RUN]",
		GroupID:           groupLive,
		Short:             "Stop a run, and keep its changes",
		Example:           "  cordon stop 3",
		Args:              requireArgs(0, 1),
		ValidArgsFunction: a.completeRun,
		RunE: a.withClient(func(cmd *cobra.Command, client *sandbox.Client, args []string) error {
			result, err := client.Stop(cmd.Context(), getArg(args, 0))
			if err != nil {
				return err
			}
			return a.printStoredSummary(cmd.Context(), client, result)
		}),
	}
	a.addJSONFlag(cmd)
	return cmd
}
