package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/report"
	"github.com/cordon/cordon/sandbox"
)

func (a *app) newPolicyLearnCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "learn [RUN]",
		Short: "Print the narrowest rules that would allow a run's denied requests",
		Example: `  cordon policy learn
  cordon policy learn 3 > more.yml && cordon run --policy more.yml -- make`,
		Args:              requireArgs(0, 1),
		ValidArgsFunction: a.completeRun,
		RunE: a.withClient(func(cmd *cobra.Command, client *sandbox.Client, args []string) error {
			suggestions, err := client.SuggestRules(cmd.Context(), getArg(args, 0))
			if err != nil {
				return err
			}
			if a.json {
				return report.WriteJSON(a.stdout, suggestions)
			}
			if _, err := fmt.Fprint(a.stdout, suggestions); err != nil {
				return err
			}
			if len(suggestions.Allow) == 0 {
				a.printInfo("there is no rule to add")
				return nil
			}
			a.printInfo("the policy has not been changed. The workload chose these hosts, " +
				"so review them before you add any to .cordon/policy.yml")
			return nil
		}),
	}
	a.addJSONFlag(cmd)
	return cmd
}
