package cli

import (
	"encoding/json"
	"errors"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/report"
	"github.com/cordon/cordon/sandbox"
)

func (a *app) newLogsCommand() *cobra.Command {
	var follow bool
	cmd := &cobra.Command{
		Use:     "logs [RUN]",
		GroupID: groupReview,
		Short:   "Print the output of a run's workload",
		Example: `  cordon logs
  cordon logs 3 -f`,
		Args:              requireArgs(0, 1),
		ValidArgsFunction: a.completeRun,
		RunE: a.withAnyWorkTree(func(cmd *cobra.Command, client *sandbox.Client, args []string) error {
			output := a.openUntrustedOutput(report.RenderLogLine)
			if a.json {
				output = report.NewLineWriter(a.stdout, renderJSONLine, false)
			}
			err := client.WriteLogs(cmd.Context(), getArg(args, 0), output, follow)
			return errors.Join(err, output.Close())
		}),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing new output until the run ends")
	a.addJSONFlag(cmd)
	return cmd
}

// renderJSONLine is a report.Renderer.
func renderJSONLine(line string, _ bool) string {
	encoded, _ := json.Marshal(struct {
		Line string `json:"line"`
	}{line})
	return string(encoded)
}
