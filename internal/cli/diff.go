package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/report"
	"github.com/cordon/cordon/sandbox"
)

func (a *app) newDiffCommand() *cobra.Command {
	var options sandbox.DiffOptions
	cmd := &cobra.Command{
		Use:     "diff [RUN]",
		GroupID: groupReview,
		Short:   "Show a run's changes",
		Long: `Show a run's changes. For a pending run, these are the changes that ` + "`cordon merge`" + ` would apply:
those already merged from the run or from its parent are omitted.`,
		Example: `  cordon diff
  cordon diff 3 --stat`,
		Args:              requireArgs(0, 1),
		ValidArgsFunction: a.completeRun,
		RunE: a.withAnyWorkTree(func(cmd *cobra.Command, client *sandbox.Client, args []string) error {
			if a.json {
				changes, err := client.ListChanges(cmd.Context(), getArg(args, 0))
				if err != nil {
					return err
				}
				return report.WriteJSON(a.stdout, changes)
			}
			output := a.openUntrustedOutput(report.RenderDiffLine)
			err := client.Diff(cmd.Context(), getArg(args, 0), output, options)
			return errors.Join(err, output.Close())
		}),
	}
	cmd.Flags().BoolVar(&options.Stat, "stat", false, "list the changed files with their line counts")
	a.addJSONFlag(cmd)
	return cmd
}
