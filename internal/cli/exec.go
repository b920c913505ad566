package cli

import (
	"github.com/spf13/cobra"

	"github.com/cordon/cordon/sandbox"
	"github.com/cordon/cordon/sandbox/api"
)

func (a *app) newExecCommand() *cobra.Command {
	var rawExitCode bool
	cmd := &cobra.Command{
		Use:     "exec [RUN] -- COMMAND [ARG...]",
		GroupID: groupLive,
		Short:   "Run a command in the sandbox of a live run",
		Long:    "Run a command in the sandbox of a live run, under that run's policy. Its changes become part of the run.",
		Example: `  cordon exec 3 -- git status
  cordon exec 3 -- bash`,
		ValidArgsFunction: a.completeRun,
		RunE: a.withClient(func(cmd *cobra.Command, client *sandbox.Client, args []string) error {
			run, command := "", args
			if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
				run, command = args[0], args[1:]
			}
			ctx, _ := a.handleSignals(cmd.Context())
			code, err := client.Exec(ctx, run, command, a.getStreams())
			if api.Explain(err).Reason != api.ReasonCommandFailed {
				return err
			}
			a.printInfo(err.Error())
			if rawExitCode {
				return exitCode(code)
			}
			return exitCode(api.ExitCode(err))
		}),
	}
	addExitCodeFlag(cmd, &rawExitCode)
	return cmd
}
