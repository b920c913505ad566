package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/sandbox"
)

func (a *app) newImportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "import FILE",
		GroupID: groupReview,
		Short:   "Import an exported run, and print its number",
		Long:    "Validate an exported run, store it for this work tree, and print its number. If FILE is -, read stdin.",
		Example: `  cordon merge "$(cordon import run.cordon)" --branch fix-parser`,
		Args:    requireArgs(1, 1),
		RunE: a.withClient(func(cmd *cobra.Command, client *sandbox.Client, args []string) error {
			input, err := a.openInput(args[0])
			if err != nil {
				return err
			}
			defer input.Close()
			result, err := client.Import(cmd.Context(), input)
			if err != nil {
				return err
			}
			if !a.json {
				fmt.Fprintln(a.stdout, result.ID)
			}
			return a.printSummary(client, result, "")
		}),
	}
	a.addJSONFlag(cmd)
	return cmd
}
