package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/report"
	"github.com/cordon/cordon/sandbox"
	"github.com/cordon/cordon/sandbox/api"
)

// startRun executes request for any command that starts a run: as a dry run, in the background or in the foreground.
func (a *app) startRun(cmd *cobra.Command, client *sandbox.Client, request api.Request, flags *runFlags) error {
	if flags.dryRun {
		return a.printRunPreview(cmd.Context(), client, request)
	}
	if flags.detach {
		return a.startDetachedRun(cmd.Context(), client, request)
	}
	ctx, forceKill := a.handleSignals(cmd.Context())
	request.ForceKill = forceKill
	// A message on stderr would corrupt the screen of an interactive agent.
	request.OnInputRequired = a.newInputRequiredHandler(client, !isInteractiveAgent(request))
	request.Stdin, request.Stdout, request.Stderr = a.stdin, a.stdout, a.stderr
	if a.json {
		request.Stdout = a.stderr
	}
	result, runErr := client.Run(ctx, request)
	if result == nil {
		return runErr
	}
	isUserPresent := isInteractiveAgent(request) || cmd.Name() == "shell"
	if !isUserPresent && time.Since(result.Started) > notificationThreshold {
		notifyRunEnded(client, result)
	}
	resultDir := getResultDir(context.WithoutCancel(ctx), client, request, result.ID)
	err := a.reportRunEnd(client, result, resultDir, runErr)
	code := result.CommandExitCode
	if flags.rawExitCode && result.Reason == api.ReasonCommandFailed && code != nil && *code != 0 {
		return exitCode(*code)
	}
	return err
}

// getResultDir returns the ResultDir with which request was executed as the run runID. For a stored request, the
// current settings may have replaced it.
func getResultDir(ctx context.Context, client *sandbox.Client, request api.Request, runID int) string {
	if request.Provenance == nil || !request.Provenance.Stored {
		return request.ResultDir
	}
	executed, err := client.GetRequest(ctx, strconv.Itoa(runID))
	if err != nil {
		return request.ResultDir
	}
	return executed.ResultDir
}

// reportRunEnd prints the summary of result, and returns the error that the command exits with. result and runErr
// are the return values of Client.Run.
func (a *app) reportRunEnd(client *sandbox.Client, result *api.Result, resultDir string, runErr error) error {
	if err := a.printSummary(client, result, resultDir); err != nil {
		return err
	}
	code := api.ExitCode(runErr)
	_, saveFailed := errors.AsType[*api.SaveError](runErr)
	switch {
	case saveFailed: // the summary does not include runErr
		return fmt.Errorf("run %d has ended, but: %w", result.ID, runErr)
	case code == api.ExitEnvironment && a.quiet:
		return runErr // --quiet suppressed the summary, and must not hide an environment error
	default:
		return exitCode(code)
	}
}

// printSummary prints the summary of a run that has ended to stderr, and with --json its result to stdout.
func (a *app) printSummary(client *sandbox.Client, result *api.Result, resultDir string) error {
	resultDir = cmp.Or(resultDir, filepath.Join(client.Root(), report.DefaultDir))
	reportPath := shortenPath(filepath.Join(resultDir, report.MarkdownName(result.ID)))
	a.printInfo(strings.Join(report.RenderSummary(result, reportPath), "\n"))
	if a.json {
		return report.WriteJSON(a.stdout, result)
	}
	return nil
}

// printStoredSummary is printSummary for a run that another process supervised.
func (a *app) printStoredSummary(ctx context.Context, client *sandbox.Client, result *api.Result) error {
	request, err := client.GetRequest(ctx, strconv.Itoa(result.ID))
	if err != nil {
		return err
	}
	return a.printSummary(client, result, request.ResultDir)
}

// reportAction confirms a successful action on run. It prints the run's current result with --json, and otherwise
// the status message format, whose first operand is the run's number and whose others are args.
func (a *app) reportAction(ctx context.Context, client *sandbox.Client, run, format string, args ...any) error {
	result, err := client.Get(ctx, run)
	if err != nil {
		return err
	}
	if a.json {
		return report.WriteJSON(a.stdout, result)
	}
	a.printInfo(fmt.Sprintf(format, append([]any{result.ID}, args...)...))
	return nil
}
