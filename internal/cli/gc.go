package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/config"
	"github.com/cordon/cordon/internal/quantity"
	"github.com/cordon/cordon/internal/report"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox"
)

func (a *app) newGCCommand() *cobra.Command {
	var retention time.Duration
	cmd := &cobra.Command{
		Use:     "gc",
		GroupID: groupSetup,
		Short:   "Free the disk space of discarded and old runs",
		Long:    "Free the disk space of discarded and old runs. A run with pending changes is never removed.",
		Example: `  cordon gc
  cordon gc --retention 7d`,
		Args: requireArgs(0, 0),
		RunE: a.withClient(func(cmd *cobra.Command, client *sandbox.Client, _ []string) error {
			if !cmd.Flags().Changed("retention") {
				settings, _, err := config.LoadTrusted(client)
				if err != nil {
					return err
				}
				retention = settings.Retention
			}
			result, err := client.GC(cmd.Context(), retention)
			if err != nil {
				return err
			}
			if a.json {
				return report.WriteJSON(a.stdout, result)
			}
			a.printInfo(fmt.Sprintf("freed %.1f MB and removed %s; kept %s", float64(result.BytesFreed)/1e6,
				textutil.FormatCount(result.RunsRemoved, "old run"),
				textutil.FormatCount(result.RunsPending, "pending run")))
			return nil
		}),
	}
	cmd.Flags().Func("retention", "remove runs that ended more than `DURATION` ago (default: the retention setting)",
		storeValue(&retention, quantity.ParseDurationWithUnit))
	a.addJSONFlag(cmd)
	return cmd
}
