package cli

import (
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/sandbox"
)

func (a *app) newAttachCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "attach [RUN]",
		GroupID: groupLive,
		Short:   "Attach to the output or the terminal of a live run",
		Long: `Print a live run's recent output, and follow it. If the run has a terminal, your input is sent
to it and Ctrl-] detaches; otherwise Ctrl-C detaches. The run continues after you detach.`,
		Example:           "  cordon attach 3",
		Args:              requireArgs(0, 1),
		ValidArgsFunction: a.completeRun,
		RunE: a.withClient(func(cmd *cobra.Command, client *sandbox.Client, args []string) error {
			result, err := client.Get(cmd.Context(), getArg(args, 0))
			if err != nil {
				return err
			}
			run := strconv.Itoa(result.ID)
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			hasEnded, err := client.Attach(ctx, run, a.getStreams())
			if err != nil {
				return err
			}
			if hasEnded {
				return a.waitForRuns(ctx, client, []string{run}, false)
			}
			return a.reportAction(cmd.Context(), client, run, "detached from run %d, which is still running")
		}),
	}
	a.addJSONFlag(cmd)
	return cmd
}
