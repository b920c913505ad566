package cli

import (
	"github.com/spf13/cobra"

	"github.com/cordon/cordon/sandbox"
)

func (a *app) newApproveCommand() *cobra.Command {
	return a.newApprovalCommand("approve", "Approve a run's pending request", "approved", true)
}

func (a *app) newDenyCommand() *cobra.Command {
	return a.newApprovalCommand("deny", "Deny a run's pending request", "denied", false)
}

func (a *app) newApprovalCommand(name, summary, pastTense string, isApproved bool) *cobra.Command {
	cmd := &cobra.Command{
		Use:               name + " [RUN [HOST]]",
		GroupID:           groupLive,
		Short:             summary,
		Long:              summary + ". With HOST, only a request for that host is answered.",
		Example:           "  cordon " + name + " 3\n  cordon " + name + " 3 pypi.org",
		Args:              requireArgs(0, 2),
		ValidArgsFunction: a.completeRun,
		RunE: a.withClient(func(cmd *cobra.Command, client *sandbox.Client, args []string) error {
			run, host := getArg(args, 0), getArg(args, 1)
			question, err := client.ResolveApproval(cmd.Context(), run, host, isApproved)
			if err != nil {
				return err
			}
			return a.reportAction(cmd.Context(), client, run, pastTense+" for run %d: %s", question)
		}),
	}
	a.addJSONFlag(cmd)
	return cmd
}
