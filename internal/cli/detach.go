package cli

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/report"
	"github.com/cordon/cordon/internal/termutil"
	"github.com/cordon/cordon/sandbox"
	"github.com/cordon/cordon/sandbox/api"
)

// startDetachedRun passes request to a background `cordon supervise` process, and returns once its sandbox has
// started. Until then, that process shares this one's stderr, so errors are printed as without --detach.
func (a *app) startDetachedRun(ctx context.Context, client *sandbox.Client, request api.Request) error {
	if err := client.RequireTrust(request.Trust); err != nil {
		return err
	}
	if request.Agent != nil {
		request.Terminal = isInteractiveAgent(request)
	} else {
		request.Terminal = request.Terminal || termutil.Detect(a.stdin, a.stdout) != nil
	}
	child, childOutput, err := a.startSupervisorProcess(request)
	if err != nil {
		return fmt.Errorf("start the background process: %w", err)
	}
	ctx, _ = a.handleSignals(ctx)
	stopForwarding := context.AfterFunc(ctx, func() {
		_ = child.Process.Signal(api.Explain(context.Cause(ctx)).Signal)
	})
	defer stopForwarding()

	var runID string
	if _, err := fmt.Fscan(childOutput, &runID); err != nil {
		_ = child.Wait()
		if !child.ProcessState.Exited() {
			return api.NewError(api.ReasonSandboxFailed, "the background process was killed", "Run the command again.")
		}
		return exitCode(child.ProcessState.ExitCode())
	}
	a.printInfo(fmt.Sprintf("run %s is running in the background\n"+
		"next: cordon attach %[1]s  |  cordon wait %[1]s  |  cordon stop %[1]s", runID))
	if !a.json {
		_, err = fmt.Fprintln(a.stdout, runID)
		return err
	}
	result, err := client.Get(ctx, runID)
	if err != nil {
		return err
	}
	return report.WriteJSON(a.stdout, result)
}

// startSupervisorProcess starts `cordon supervise` in a new session, and returns the process and its stdout.
func (a *app) startSupervisorProcess(request api.Request) (*exec.Cmd, io.Reader, error) {
	executable, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	var encodedRequest bytes.Buffer
	if err := gob.NewEncoder(&encodedRequest).Encode(request); err != nil {
		return nil, nil, fmt.Errorf("encode the request: %w", err)
	}
	child := exec.Command(executable, "supervise",
		"--quiet="+strconv.FormatBool(a.quiet), "--debug="+strconv.FormatBool(a.debug))
	child.Stdin = &encodedRequest
	child.Stderr = a.stderr
	child.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	output, err := child.StdoutPipe()
	if err != nil {
		return nil, nil, err
	}
	return child, output, child.Start()
}

// newSuperviseCommand returns the hidden command that executes a gob-encoded request from stdin.
func (a *app) newSuperviseCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "supervise",
		Hidden: true,
		RunE: a.withClient(func(cmd *cobra.Command, client *sandbox.Client, _ []string) error {
			var request api.Request
			if err := gob.NewDecoder(a.stdin).Decode(&request); err != nil {
				return api.NewInvalidArgumentError("`cordon supervise` is an internal command",
					"Use `cordon run --detach`.")
			}
			ctx, forceKill := a.handleSignals(cmd.Context())
			request.ForceKill = forceKill
			request.OnInputRequired = a.newInputRequiredHandler(client, false)
			request.Started = a.detachStdio
			result, err := client.Run(ctx, request)
			if result == nil {
				return err
			}
			notifyRunEnded(client, result)
			return a.reportRunEnd(client, result, request.ResultDir, err)
		}),
	}
}

// detachStdio sends runID to the parent process, and redirects stdout and stderr to /dev/null. A script that reads
// the parent's stderr would otherwise not see EOF until the run ends.
func (a *app) detachStdio(runID int) {
	fmt.Fprintln(a.stdout, runID)
	devNull, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return
	}
	defer devNull.Close()
	_ = unix.Dup2(int(devNull.Fd()), unix.Stdout)
	_ = unix.Dup2(int(devNull.Fd()), unix.Stderr)
}
