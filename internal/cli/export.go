package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/sandbox"
	"github.com/cordon/cordon/sandbox/api"
)

func (a *app) newExportCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "export RUN FILE",
		GroupID: groupReview,
		Short:   "Write a run to a file, for `cordon import` in another clone",
		Long:    "Write a run to FILE, for `cordon import` in another clone. If FILE is -, write to stdout.",
		Example: `  cordon export 3 run.cordon
  cordon export 5f3a09c1:3 run.cordon`,
		Args:              requireArgs(2, 2),
		ValidArgsFunction: a.completeRun,
		RunE: a.withAnyWorkTree(func(cmd *cobra.Command, client *sandbox.Client, args []string) error {
			run, path := args[0], args[1]
			if path == "-" {
				return client.Export(cmd.Context(), run, a.stdout)
			}
			if err := exportToFile(cmd.Context(), client, run, path); err != nil {
				return err
			}
			a.printInfo("wrote " + path)
			return nil
		}),
	}
}

// exportToFile replaces the file at path only after the export has succeeded.
func exportToFile(ctx context.Context, client *sandbox.Client, run, path string) error {
	// The errors of package os name the temporary file, so only their causes are reported.
	file, err := os.CreateTemp(filepath.Dir(path), ".cordon-export-")
	if err != nil {
		return api.NewInvalidArgumentError(fmt.Sprintf("cannot write %s: %v", path, errors.Unwrap(err)),
			"Specify a file in a writable directory.")
	}
	defer os.Remove(file.Name())
	if err := errors.Join(client.Export(ctx, run, file), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return api.NewInvalidArgumentError(fmt.Sprintf("cannot write %s: %v", path, errors.Unwrap(err)),
			"Specify a file, not a directory.")
	}
	return nil
}
