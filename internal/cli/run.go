package cli

import (
	"github.com/spf13/cobra"

	"github.com/cordon/cordon/sandbox"
)

func (a *app) newRunCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:     "run [flags] -- COMMAND [ARG...]\n  cordon run [flags] --agent NAME [PROMPT] [-- AGENT-ARG...]",
		GroupID: groupRun,
		Short:   "Run a command or an agent in a new sandbox",
		Long: `Run a command or an agent in a new sandbox, on a private copy of this work tree.
Your checkout does not change until you run ` + "`cordon merge`" + `.
An agent with a PROMPT runs unattended; without one, it is interactive.
A flag overrides the setting of the same name.`,
		Example: `  cordon run -- sh -c 'go test ./... && gofmt -w .'
  cordon run --allow preset:npm --timeout 5m -- npm install left-pad
  cordon run --agent claude --verify 'make test' --max-retries 2 "fix the failing test"`,
		DisableFlagsInUseLine: true,
		RunE: a.withClient(func(cmd *cobra.Command, client *sandbox.Client, args []string) error {
			request, err := buildBaseRequest(cmd, client, &flags)
			if err != nil {
				return err
			}
			if err := a.setWorkload(cmd, &request, flags.promptFile, args); err != nil {
				return err
			}
			return a.startRun(cmd, client, request, &flags)
		}),
	}
	flags.addSandboxFlags(cmd)
	flags.addTaskFlags(cmd)
	flags.addDetachFlag(cmd)
	cmd.Flags().BoolVarP(&flags.request.Terminal, "tty", "t", false,
		"allocate a pseudo-terminal even if Cordon is not running in a terminal")
	cmd.Flags().BoolVar(&a.json, "json", false,
		"print the result as JSON on stdout, and the workload's output on stderr")
	return cmd
}
