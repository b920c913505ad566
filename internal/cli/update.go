package cli

import (
	"github.com/spf13/cobra"

	"github.com/cordon/cordon/sandbox"
)

func (a *app) newUpdateCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:     "update RUN",
		GroupID: groupReview,
		Short:   "Reapply a run's changes to the current checkout, as a new run",
		Long: `Reapply a run's changes to a copy of the current checkout, as a new run, and repeat its checks there.
The run's agent resolves conflicts. Without an agent, the new run keeps the conflict markers and exits 1.`,
		Example: `  cordon update 3
  cordon update 3 --agent claude`,
		Args:              requireArgs(1, 1),
		ValidArgsFunction: a.completeRun,
		RunE: a.withClient(func(cmd *cobra.Command, client *sandbox.Client, args []string) error {
			request, err := client.NewRebaseRequest(cmd.Context(), args[0], flags.agent.Name)
			if err != nil {
				return err
			}
			request.Name = flags.request.Name
			request.Trust = flags.request.Trust
			request.Apply = flags.request.Apply
			return a.startRun(cmd, client, request, &flags)
		}),
	}
	flags.addSelectedFlags(cmd, "agent", "name", "apply", "trust")
	cmd.Flag("agent").Usage = "resolve conflicts with the agent `NAME` instead of the run's own"
	a.addJSONFlag(cmd)
	return cmd
}
