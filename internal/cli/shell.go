package cli

import (
	"github.com/spf13/cobra"

	"github.com/cordon/cordon/sandbox"
)

// shellScript falls back to sh, because the image may not contain bash.
const shellScript = `command -v bash >/dev/null && exec bash; exec sh`

func (a *app) newShellCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:     "shell [RUN]",
		GroupID: groupRun,
		Short:   "Open an interactive shell in a new sandbox",
		Long: `Open an interactive shell in a new sandbox. With RUN, the sandbox starts with that run's changes.
Without RUN, it starts from the checkout. The agent, verify, max_retries and timeout settings do not apply.`,
		Example: `  cordon shell
  cordon shell 3`,
		Args:              requireArgs(0, 1),
		ValidArgsFunction: a.completeRun,
		RunE: a.withClient(func(cmd *cobra.Command, client *sandbox.Client, args []string) error {
			request, err := buildBaseRequest(cmd, client, &flags)
			if err != nil {
				return err
			}
			request.Agent = nil
			request.Verify = nil
			request.MaxRetries = 0
			request.Timeout = flags.request.Timeout
			request.Command = []string{"/bin/sh", "-c", shellScript}
			request.From = args
			request.Terminal = flags.detach
			return a.startRun(cmd, client, request, &flags)
		}),
	}
	flags.addSandboxFlags(cmd)
	flags.addDetachFlag(cmd)
	return cmd
}
