// Package cli implements the cordon command. Each subcommand has its own file, in which it parses its arguments,
// calls the public API and prints the result. listCommands registers all of them.
package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"
)

// The IDs of the command groups in the help text.
const (
	groupRun    = "run"
	groupReview = "review"
	groupLive   = "live"
	groupSetup  = "setup"
)

// Main executes the command line of this process, and returns its exit code.
func Main() (code int) {
	delayFirstGC()
	a := &app{stdin: os.Stdin, stdout: &checkedOutput{file: os.Stdout}, stderr: os.Stderr}
	// An unrecovered panic exits with 2, which is api.ExitRetries.
	defer func() {
		if value := recover(); value != nil {
			code = a.reportError(newPanicError(value))
		}
	}()
	return a.executeCommand(context.Background(), os.Args[1:])
}

// NewCommandTree returns the command tree for inspection. It has no streams, and cannot be executed.
func NewCommandTree() *cobra.Command { return new(app).newRootCommand() }

// executeCommand runs the command that args select, prints its error, and returns the exit code.
func (a *app) executeCommand(ctx context.Context, args []string) int {
	root := a.newRootCommand()
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	return a.reportError(a.checkOutput(err))
}

// listCommands returns every top-level command. After adding one, run `make docs`.
func (a *app) listCommands() []*cobra.Command {
	return []*cobra.Command{
		a.newApproveCommand(),
		a.newAttachCommand(),
		a.newAuditCommand(),
		a.newBatchCommand(),
		a.newConfigCommand(),
		a.newDenyCommand(),
		a.newDiffCommand(),
		a.newDiscardCommand(),
		a.newDoctorCommand(),
		a.newExecCommand(),
		a.newExportCommand(),
		a.newGCCommand(),
		a.newImageCommand(),
		a.newImportCommand(),
		a.newInitCommand(),
		a.newListCommand(),
		a.newLogsCommand(),
		a.newMCPCommand(),
		a.newMergeCommand(),
		a.newPauseCommand(),
		a.newPolicyCommand(),
		a.newReceiptCommand(),
		a.newResumeCommand(),
		a.newRunCommand(),
		a.newSayCommand(),
		a.newShellCommand(),
		a.newShimCommand(),
		a.newShimRunCommand(),
		a.newShowCommand(),
		a.newStatusCommand(),
		a.newStopCommand(),
		a.newSuperviseCommand(),
		a.newUpdateCommand(),
		a.newVersionCommand(),
		a.newWaitCommand(),
	}
}

func (a *app) newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "cordon",
		Short: "Run commands and coding agents in a sandbox, then merge or discard their changes",
		Example: `  cordon run -- make test
  cordon run --agent claude "fix the failing test"
  cordon diff
  cordon merge`,
		Version:           getVersion(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: checkFlagCombinations,
	}
	flags := root.PersistentFlags()
	flags.BoolVarP(&a.quiet, "quiet", "q", false, "suppress Cordon's status messages; errors are still printed")
	flags.BoolVar(&a.debug, "debug", false, "log each internal step with its elapsed time")
	root.AddGroup(
		&cobra.Group{ID: groupRun, Title: "Run:"},
		&cobra.Group{ID: groupReview, Title: "Review:"},
		&cobra.Group{ID: groupLive, Title: "Supervise:"},
		&cobra.Group{ID: groupSetup, Title: "Set up and maintain:"},
	)
	if a.stdout != nil {
		root.SetOut(a.stdout)
	}
	root.SetHelpCommandGroupID(groupSetup)
	root.SetFlagErrorFunc(explainFlagError)
	root.AddCommand(a.listCommands()...)
	addCompletionCommand(root)
	omitBooleanValuesFromUsage(root)
	rejectUnknownSubcommands(root)
	rejectRepeatedFlags(root)
	return root
}
