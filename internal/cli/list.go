package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/cli/dashboard"
	"github.com/cordon/cordon/internal/report"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox"
	"github.com/cordon/cordon/sandbox/api"
)

func (a *app) newListCommand() *cobra.Command {
	var watch, allWorkTrees bool
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		GroupID: groupReview,
		Short:   "List the runs of this work tree",
		Example: `  cordon list
  cordon list --all
  cordon list --watch
  cordon list --json | jq '.[] | select(.review == "pending") | .id'`,
		Args: requireArgs(0, 0),
		RunE: a.withClient(func(cmd *cobra.Command, client *sandbox.Client, _ []string) error {
			ctx := cmd.Context()
			switch {
			case watch:
				// The dashboard opens its own client, which prints no messages over the screen.
				return dashboard.Run(ctx, sandbox.Options{Engines: listOptionalEngines()}, a.stdin, a.stdout.file)
			case allWorkTrees && a.json:
				return a.printAllRunsJSON(ctx, client)
			case allWorkTrees:
				return a.printAllRunsTable(ctx, client)
			case a.json:
				results, err := client.List(ctx)
				if err != nil {
					return err
				}
				return report.WriteJSON(a.stdout, results)
			default:
				return a.printRunsTable(ctx, client)
			}
		}),
	}
	cmd.Flags().BoolVarP(&allWorkTrees, "all", "a", false,
		"list the runs of every work tree, including deleted ones, as TREE:RUN")
	cmd.Flags().BoolVarP(&watch, "watch", "w", false,
		"show a live dashboard, with keys to attach, diff, merge and discard")
	a.addJSONFlag(cmd)
	return cmd
}

func (a *app) printRunsTable(ctx context.Context, client *sandbox.Client) error {
	summaries, err := client.ListSummaries(ctx)
	if err != nil {
		return err
	}
	if len(summaries) == 0 {
		a.printInfo("there are no runs here yet; start one with `cordon run -- COMMAND`")
		return nil
	}
	statuses, err := client.GetMergeStatuses(ctx, summaries)
	if err != nil {
		return err
	}
	statusTexts := map[int]string{}
	for runID, status := range statuses {
		statusTexts[runID] = report.FormatMergeStatus(status.Conflicts, status.Overlaps)
	}
	return report.WriteRunTable(a.stdout, summaries, statusTexts, time.Now())
}

// listedRun is an element of `cordon list --all --json`.
type listedRun struct {
	*api.Result
	// Reference is TREE:RUN.
	Reference string           `json:"reference"`
	WorkTree  sandbox.WorkTree `json:"work_tree"`
}

func (a *app) printAllRunsJSON(ctx context.Context, client *sandbox.Client) error {
	trees, err := client.ListWorkTrees()
	if err != nil {
		return err
	}
	runs := []listedRun{}
	listErr := forEachWorkTree(client, trees, func(tree sandbox.WorkTree, treeClient *sandbox.Client) error {
		results, err := treeClient.List(ctx)
		for _, result := range results {
			runs = append(runs, listedRun{result, fmt.Sprintf("%s:%d", tree.ID, result.ID), tree})
		}
		return err
	})
	return errors.Join(listErr, report.WriteJSON(a.stdout, runs))
}

func (a *app) printAllRunsTable(ctx context.Context, client *sandbox.Client) error {
	trees, err := client.ListWorkTrees()
	if err != nil {
		return err
	}
	var groups []report.WorkTreeRuns
	listErr := forEachWorkTree(client, trees, func(tree sandbox.WorkTree, treeClient *sandbox.Client) error {
		runs, err := treeClient.ListSummaries(ctx)
		if len(runs) > 0 {
			groups = append(groups, report.WorkTreeRuns{ID: tree.ID, Path: tree.Path, Removed: tree.Removed, Runs: runs})
		}
		return err
	})
	if len(groups) > 0 {
		return errors.Join(listErr, report.ListWorkTrees(a.stdout, groups, time.Now()))
	}
	if listErr == nil {
		a.printInfo("there are no runs yet; start one with `cordon run -- COMMAND`")
	}
	return listErr
}

// forEachWorkTree calls listRuns for each of trees. It continues after an error, so that an unreadable work tree
// does not hide the others, and returns all errors.
func forEachWorkTree(
	client *sandbox.Client, trees []sandbox.WorkTree, listRuns func(sandbox.WorkTree, *sandbox.Client) error,
) error {
	var errs []error
	for _, tree := range trees {
		treeClient, err := client.OpenWorkTree(tree.ID)
		if err == nil {
			err = listRuns(tree, treeClient)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("list the runs of %s: %w", textutil.EscapeLine(tree.Path), err))
		}
	}
	return errors.Join(errs...)
}
