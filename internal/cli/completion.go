package cli

import (
	"slices"
	"strconv"

	"github.com/spf13/cobra"
)

// addCompletionCommand adds Cobra's `completion` command to root, with examples.
func addCompletionCommand(root *cobra.Command) {
	root.SetCompletionCommandGroupID(groupSetup)
	root.InitDefaultCompletionCmd()
	completion, _, err := root.Find([]string{"completion"})
	if err != nil {
		return
	}
	completion.Example = "  source <(cordon completion bash)"
	for _, shell := range completion.Commands() {
		shell.Example = "  " + shell.CommandPath() + " > cordon." + shell.Name()
	}
}

// completeRun completes a command's first argument with the numbers and names of the runs, newest first.
func (a *app) completeRun(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	client, err := a.openClient()
	if err != nil || len(args) > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	summaries, _ := client.ListSummaries(cmd.Context())
	var choices []string
	for _, summary := range slices.Backward(summaries) {
		choices = append(choices, cobra.CompletionWithDesc(strconv.Itoa(summary.ID), summary.Title))
		if summary.Name != "" {
			choices = append(choices, cobra.CompletionWithDesc(summary.Name, summary.Title))
		}
	}
	return choices, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

func setFlagChoices(cmd *cobra.Command, flagName string, choices ...string) {
	_ = cmd.RegisterFlagCompletionFunc(flagName, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}
