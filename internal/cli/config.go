package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/config"
	"github.com/cordon/cordon/internal/report"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox"
)

func (a *app) newConfigCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "config",
		GroupID: groupSetup,
		Short:   "Show or change settings",
		Example: `  cordon config show
  cordon config set timeout 30m`,
	}
	cmd.AddCommand(a.newConfigShowCommand(), a.newConfigSetCommand())
	return cmd
}

func (a *app) newConfigShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show",
		Short:   "List every setting with its value and source",
		Example: `  cordon config show --json | jq .timeout`,
		Args:    requireArgs(0, 0),
		RunE: a.withClient(func(_ *cobra.Command, client *sandbox.Client, _ []string) error {
			settings, trustRequest, err := config.LoadTrusted(client)
			if err != nil {
				return err
			}
			if err := a.printSettings(settings.ListRows()); err != nil {
				return err
			}
			return a.printUntrustedLines(client, trustRequest)
		}),
	}
	a.addJSONFlag(cmd)
	return cmd
}

func (a *app) printSettings(entries []config.Row) error {
	if a.json {
		entriesByKey := map[string]config.Row{}
		for _, entry := range entries {
			entriesByKey[entry.Key] = entry
		}
		return report.WriteJSON(a.stdout, entriesByKey)
	}
	rows := [][]string{{"KEY", "VALUE", "FROM"}}
	for _, entry := range entries {
		value := textutil.Truncate(cmp.Or(entry.FormatValue(), "-"), 60)
		rows = append(rows, []string{entry.Key, textutil.EscapeLine(value), textutil.EscapeLine(entry.Source)})
	}
	return report.WriteTable(a.stdout, rows)
}

func (a *app) newConfigSetCommand() *cobra.Command {
	var inRepository bool
	cmd := &cobra.Command{
		Use:   "set KEY VALUE",
		Short: "Change a setting in the user's or the repository's configuration file",
		Example: `  cordon config set agent claude
  cordon config set --repo verify 'make test'
  cordon config set toolchains '[/opt/zig, ~/sdk/dart]'`,
		Args:              requireArgs(2, 2),
		ValidArgsFunction: cobra.FixedCompletions(config.ListKeys(), cobra.ShellCompDirectiveNoFileComp),
		RunE: a.withClient(func(_ *cobra.Command, client *sandbox.Client, args []string) error {
			key, value := args[0], args[1]
			var path string
			var err error
			if inRepository {
				path, err = config.SetForRepo(client.Root(), key, value)
			} else {
				path, err = config.SetForUser(key, value)
			}
			if err != nil {
				return err
			}
			a.printInfo(fmt.Sprintf("set %s in %s", key, path))
			// The key has been written, so an error in another file does not fail this command.
			_, trustRequest, err := config.LoadTrusted(client)
			if err == nil && inRepository {
				return a.printUntrustedLines(client, trustRequest)
			}
			return nil
		}),
	}
	cmd.Flags().BoolVar(&inRepository, "repo", false, "write to .cordon/config.yml instead of the user's file")
	return cmd
}
