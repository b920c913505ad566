package cli

import (
	"github.com/spf13/cobra"

	"github.com/cordon/cordon/sandbox"
)

func (a *app) newPauseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "pause [RUN]",
		GroupID:           groupLive,
		Short:             "Suspend all processes of a run",
		Example:           "  cordon pause 3",
		Args:              requireArgs(0, 1),
		ValidArgsFunction: a.completeRun,
		RunE: a.withClient(func(cmd *cobra.Command, client *sandbox.Client, args []string) error {
			run := getArg(args, 0)
			if err := client.Pause(cmd.Context(), run); err != nil {
				return err
			}
			return a.reportAction(cmd.Context(), client, run, "run %d is paused; `cordon resume %[1]d` continues it")
		}),
	}
	a.addJSONFlag(cmd)
	return cmd
}
