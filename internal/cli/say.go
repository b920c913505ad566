package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/sandbox"
	"github.com/cordon/cordon/sandbox/api"
)

func (a *app) newSayCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:     "say RUN TEXT",
		GroupID: groupLive,
		Short:   "Send a follow-up prompt to a run's agent",
		Long: `Send a follow-up prompt to a run's agent. A live agent receives it at its next turn.
If the run has ended, a new run starts with its files and conversation, and its diff includes the changes of both.
The new run has the same permissions and checks, and the flags add to them.
Those flags cannot be applied to a live run; the command then exits 3.`,
		Example: `  cordon say 3 "also cover the empty case"
  cordon say 3 --allow pypi.org "you can install it now"`,
		Args:              requireArgs(2, 2),
		ValidArgsFunction: a.completeRun,
		RunE: a.withClient(func(cmd *cobra.Command, client *sandbox.Client, args []string) error {
			prompt := args[1]
			if err := validatePrompt(prompt); err != nil {
				return err
			}
			return a.continueRun(cmd, client, args[0], &flags, followUp{
				sendToLiveRun: func(ctx context.Context, run string) error {
					return client.SendPrompt(ctx, run, prompt)
				},
				liveMessage: "sent the prompt to the agent of run %d",
				newRequest: func(ctx context.Context, run string) (api.Request, error) {
					return client.NewFollowUpRequest(ctx, run, prompt)
				},
			})
		}),
	}
	flags.addSelectedFlags(cmd, followUpFlagNames...)
	flags.addDetachFlag(cmd)
	a.addJSONFlag(cmd)
	return cmd
}
