package cli

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/report"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox"
	"github.com/cordon/cordon/sandbox/api"
)

func (a *app) newStatusCommand() *cobra.Command {
	var oneLine bool
	cmd := &cobra.Command{
		Use:     "status",
		GroupID: groupReview,
		Short:   "Show the runs that are live, need input or await review",
		Example: `  cordon status
  tmux set -g status-right '#(cd "#{pane_current_path}" && cordon status --oneline)'`,
		Args: requireArgs(0, 0),
		RunE: a.withClient(func(cmd *cobra.Command, client *sandbox.Client, _ []string) error {
			summaries, err := client.ListUnfinished(cmd.Context())
			if err != nil {
				return err
			}
			counts := report.CountRuns(summaries)
			if a.json {
				return report.WriteJSON(a.stdout, counts)
			}
			fmt.Fprintln(a.stdout, counts)
			if oneLine || len(summaries) == 0 {
				return nil
			}
			if err := report.WriteRunTable(a.stdout, summaries, nil, time.Now()); err != nil {
				return err
			}
			a.printPendingApprovals(cmd.Context(), client, summaries)
			return nil
		}),
	}
	cmd.Flags().BoolVar(&oneLine, "oneline", false, "print only the counts on one line, for a status bar")
	a.addJSONFlag(cmd)
	return cmd
}

func (a *app) printPendingApprovals(ctx context.Context, client *sandbox.Client, summaries []api.RunSummary) {
	for _, summary := range summaries {
		if summary.State != api.StateNeedsInput {
			continue
		}
		result, err := client.Get(ctx, strconv.Itoa(summary.ID))
		if err != nil || result.Question == "" {
			continue
		}
		fmt.Fprintf(a.stdout, "\nRun %d asks: %s\n  cordon approve %[1]d  |  cordon deny %[1]d\n",
			summary.ID, textutil.EscapeLine(result.Question))
	}
}
