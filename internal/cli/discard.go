package cli

import (
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/report"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox"
	"github.com/cordon/cordon/sandbox/api"
)

func (a *app) newDiscardCommand() *cobra.Command {
	var skipConfirmation bool
	cmd := &cobra.Command{
		Use:     "discard RUN",
		GroupID: groupReview,
		Short:   "Discard a run's changes",
		Example: `  cordon discard 3 --yes
  cordon discard 5f3a09c1:3`,
		Args:              requireArgs(1, 1),
		ValidArgsFunction: a.completeRun,
		RunE: a.withAnyWorkTree(func(cmd *cobra.Command, client *sandbox.Client, args []string) error {
			run := args[0]
			if !skipConfirmation {
				runID, err := a.confirmDiscard(cmd, client, run)
				if err != nil {
					return err
				}
				run = strconv.Itoa(runID)
			}
			result, err := client.Discard(cmd.Context(), run)
			if err != nil {
				return err
			}
			if a.json {
				return report.WriteJSON(a.stdout, result)
			}
			a.printInfo(fmt.Sprintf("discarded run %d; `cordon gc` frees its disk space", result.ID))
			return nil
		}),
	}
	cmd.Flags().BoolVarP(&skipConfirmation, "yes", "y", false, "do not ask for confirmation")
	a.addJSONFlag(cmd)
	return cmd
}

// confirmDiscard returns the number of run. If run has unmerged changes, it fails unless the user confirms.
func (a *app) confirmDiscard(cmd *cobra.Command, client *sandbox.Client, run string) (int, error) {
	result, err := client.Get(cmd.Context(), run)
	if err != nil {
		return 0, err
	}
	if result.Review != api.ReviewPending {
		return result.ID, nil
	}
	warning := fmt.Sprintf("run %d has unmerged changes", result.ID)
	if len(result.Changes) > 0 {
		warning += " to " + textutil.FormatCount(len(result.Changes), "file")
	}
	if !a.isInteractive() || !a.askConfirmation(warning+". Discard them?") {
		fix := fmt.Sprintf("To discard them, run `cordon discard %s%d --yes`.", getTreePrefix(cmd), result.ID)
		return 0, api.NewInvalidArgumentError(warning+", which were kept", fix)
	}
	return result.ID, nil
}
