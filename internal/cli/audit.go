package cli

import (
	"github.com/spf13/cobra"

	"github.com/cordon/cordon/sandbox"
)

func (a *app) newAuditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "audit [RUN]",
		GroupID: groupReview,
		Short:   "Print a run's audit log as JSON Lines",
		Example: `  cordon audit
  cordon audit 3 | jq 'select(.decision == "deny")'`,
		Args:              requireArgs(0, 1),
		ValidArgsFunction: a.completeRun,
		RunE: a.withAnyWorkTree(func(cmd *cobra.Command, client *sandbox.Client, args []string) error {
			return client.WriteAudit(cmd.Context(), getArg(args, 0), a.stdout)
		}),
	}
	a.addJSONFlag(cmd)
	return cmd
}
