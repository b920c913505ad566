package cli

import (
	"github.com/spf13/cobra"

	"github.com/cordon/cordon/sandbox"
)

func (a *app) newResumeCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:     "resume [RUN]",
		GroupID: groupLive,
		Short:   "Continue a paused, interrupted or blocked run",
		Long: `Continue a paused, interrupted or blocked run. An interrupted or blocked run continues as a new run
with the same name, changes and conversation, and the flags add to its permissions and checks.
Those flags cannot be applied to a paused run; the command then exits 3.`,
		Example: `  cordon resume 3
  cordon resume 3 --allow pypi.org --detach`,
		Args:              requireArgs(0, 1),
		ValidArgsFunction: a.completeRun,
		RunE: a.withClient(func(cmd *cobra.Command, client *sandbox.Client, args []string) error {
			return a.continueRun(cmd, client, getArg(args, 0), &flags, followUp{
				sendToLiveRun: client.Resume,
				liveMessage:   "resumed run %d",
				newRequest:    client.NewRestartRequest,
			})
		}),
	}
	flags.addSelectedFlags(cmd, followUpFlagNames...)
	flags.addDetachFlag(cmd)
	a.addJSONFlag(cmd)
	return cmd
}
