package cli

import (
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/sandbox"
	"github.com/cordon/cordon/sandbox/api"
)

func (a *app) newWaitCommand() *cobra.Command {
	var firstOnly bool
	cmd := &cobra.Command{
		Use:     "wait [RUN...]",
		GroupID: groupLive,
		Short:   "Wait for runs to end, and exit with their exit code",
		Long: `Wait for runs to end, and exit with the run's exit code, or with the most severe of several.
Without RUN, wait for all live runs; if there are none, report the latest run.`,
		Example: `  cordon wait 3
  cordon diff "$(cordon wait --any 3 4 5)"`,
		Args:              requireArgs(0, unlimited),
		ValidArgsFunction: a.completeRun,
		RunE: a.withClient(func(cmd *cobra.Command, client *sandbox.Client, args []string) error {
			if len(args) > 0 {
				return a.waitForRuns(cmd.Context(), client, args, firstOnly)
			}
			runs, err := listRunsToWaitFor(cmd.Context(), client)
			if err != nil {
				return err
			}
			return a.waitForRuns(cmd.Context(), client, runs, firstOnly)
		}),
	}
	cmd.Flags().BoolVar(&firstOnly, "any", false, "exit when the first run ends, and print its number")
	a.addJSONFlag(cmd)
	return cmd
}

// listRunsToWaitFor returns the IDs of the live runs, or else a reference to the latest run.
func listRunsToWaitFor(ctx context.Context, client *sandbox.Client) ([]string, error) {
	summaries, err := client.ListUnfinished(ctx)
	if err != nil {
		return nil, err
	}
	var runs []string
	for _, summary := range summaries {
		if !summary.State.Ended() {
			runs = append(runs, strconv.Itoa(summary.ID))
		}
	}
	if len(runs) == 0 {
		return []string{""}, nil
	}
	return runs, nil
}

// waitForRuns prints the summary of each of runs as it ends. With firstOnly, it returns after the first.
func (a *app) waitForRuns(ctx context.Context, client *sandbox.Client, runs []string, firstOnly bool) error {
	type completion struct {
		result *api.Result
		err    error
	}
	completions := make(chan completion, len(runs))
	for _, run := range runs {
		if _, err := client.Get(ctx, run); err != nil {
			return err
		}
		go func() {
			result, err := client.Wait(ctx, run)
			completions <- completion{result, err}
		}()
	}
	var runErrors []error
	for range runs {
		completed := <-completions
		if completed.err != nil {
			return completed.err
		}
		if err := a.printStoredSummary(ctx, client, completed.result); err != nil {
			return err
		}
		runErrors = append(runErrors, completed.result.Err())
		if firstOnly {
			if !a.json {
				fmt.Fprintln(a.stdout, completed.result.ID)
			}
			break
		}
	}
	return exitCode(api.ExitCode(api.MostSevereError(runErrors)))
}
