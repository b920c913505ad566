package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/config"
	"github.com/cordon/cordon/internal/report"
	"github.com/cordon/cordon/internal/shim"
	"github.com/cordon/cordon/sandbox"
)

func (a *app) newInitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "init",
		GroupID: groupSetup,
		Short:   "Create the initial settings and policy for this repository",
		Long: `Create .cordon/config.yml and .cordon/policy.yml, based on the repository's lock files. Existing files
are not changed. An orchestrator that the repository uses is configured to start its agent in Cordon.`,
		Example: `  cordon init`,
		Args:    requireArgs(0, 0),
		RunE: a.withClient(func(_ *cobra.Command, client *sandbox.Client, _ []string) error {
			result, err := config.Init(client)
			if err != nil {
				return err
			}
			notes, err := shim.ConfigureOrchestrators(client.Root())
			result.Notes = append(result.Notes, notes...)
			if a.json && err == nil {
				return report.WriteJSON(a.stdout, result)
			}
			a.printInfo(formatInitResult(result))
			return err
		}),
	}
	a.addJSONFlag(cmd)
	return cmd
}

func formatInitResult(result *config.InitResult) string {
	var lines []string
	if len(result.Written) > 0 {
		lines = append(lines, "wrote "+strings.Join(result.Written, " and "))
	}
	if len(result.Kept) > 0 {
		lines = append(lines, "left "+strings.Join(result.Kept, " and ")+" unchanged")
	}
	if len(result.Presets) > 0 {
		lines = append(lines, "the policy allows downloads for "+strings.Join(result.Presets, ", ")+
			". After you edit it, run `cordon policy trust`")
	}
	return strings.Join(append(lines, result.Notes...), "\n")
}
