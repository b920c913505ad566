package cli

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/batch"
	"github.com/cordon/cordon/internal/report"
	"github.com/cordon/cordon/sandbox"
	"github.com/cordon/cordon/sandbox/api"
)

func (a *app) newBatchCommand() *cobra.Command {
	var flags runFlags
	var options batch.Options
	cmd := &cobra.Command{
		Use:     "batch FILE",
		GroupID: groupRun,
		Short:   "Run a file of tasks, each in its own sandbox",
		Long: `Run a file of tasks, each in its own sandbox, starting with the changes of the tasks that it needs.
FILE is a Cordon task file, autospec's tasks.yaml or Auto-Claude's implementation_plan.json.
Running the file again skips the tasks that have succeeded. Flags apply to every task,
but a task may set its own timeout, retries, agent, model and token limit.`,
		Example: `  cordon batch tasks.yml --jobs 4
  cordon batch specs/001-login/tasks.yaml --agent codex`,
		Args: requireArgs(1, 1),
		RunE: a.withClient(func(cmd *cobra.Command, client *sandbox.Client, args []string) error {
			if options.MaxJobs < 1 {
				return api.NewInvalidArgumentError("--jobs must be at least 1",
					"Remove the flag to run one task per CPU.")
			}
			file, err := batch.Load(args[0], client.Root())
			if err != nil {
				return err
			}
			options.BaseRequest, err = buildBaseRequest(cmd, client, &flags)
			if err != nil {
				return err
			}
			agentFlags := listChangedFlags(cmd, "agent", "model", "max-tokens")
			if len(agentFlags) > 0 && !file.HasPrompt() {
				return api.NewInvalidArgumentError(
					fmt.Sprintf("%s applies only to agents, and no task in %s has a prompt", agentFlags[0], args[0]),
					"Remove "+agentFlags[0]+".")
			}
			if flags.dryRun {
				return a.printBatchPreview(cmd.Context(), client, file, options.BaseRequest)
			}
			return a.runBatch(cmd.Context(), client, file, options)
		}),
	}
	cmd.Flags().IntVarP(&options.MaxJobs, "jobs", "j", runtime.NumCPU(),
		"run up to `N` tasks concurrently (default: the number of CPUs)")
	cmd.Flag("jobs").DefValue = "0" // keeps this machine's CPU count out of the generated documentation
	cmd.Flags().BoolVar(&options.RerunAll, "again", false, "run every task, including those that have succeeded")
	flags.addSandboxFlags(cmd)
	flags.addSelectedFlags(cmd, "agent", "model", "max-tokens", "verify", "max-retries", "from")
	a.addJSONFlag(cmd)
	return cmd
}

func (a *app) runBatch(ctx context.Context, client *sandbox.Client, file *batch.File, options batch.Options) error {
	startTime := time.Now()
	endedCount := 0
	ctx, options.BaseRequest.ForceKill = a.handleSignals(ctx)
	options.BaseRequest.OnInputRequired = a.newInputRequiredHandler(client, true)
	options.OnTaskEnded = func(outcome batch.Outcome) {
		endedCount++
		if !outcome.AlreadyDone && outcome.State != batch.StateSkipped {
			a.printInfo(fmt.Sprintf("[%d/%d] %s: %s", endedCount, len(file.Tasks), outcome.Task, outcome.State))
		}
	}
	summary, err := file.Run(ctx, client, options)
	if err != nil {
		return err
	}
	if a.json {
		err = report.WriteJSON(a.stdout, summary)
	} else {
		err = report.WriteTable(a.stdout, summary.BuildTable())
	}
	a.printInfo(summary.FormatStatus())
	if time.Since(startTime) > notificationThreshold {
		notifyDesktop(client, "the batch has ended", summary.FormatStatus())
	}
	if err != nil {
		return err
	}
	return exitCode(api.ExitCode(summary.Err()))
}
