package shim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/cordon/cordon/internal/agent"
	"github.com/cordon/cordon/internal/agent/program"
	"github.com/cordon/cordon/internal/termutil"
	"github.com/cordon/cordon/sandbox"
	"github.com/cordon/cordon/sandbox/api"
)

// ExecIfProbe replaces this process with the agent's program on the host if args is one of the agent's probes, such
// as --version. For other args, it returns nil.
func ExecIfProbe(agentName string, args []string) error {
	if len(args) != 1 {
		return nil
	}
	definition, err := agent.Load(agentName)
	if err != nil {
		return err
	}
	if !slices.Contains(definition.Shim.Probes, args[0]) || definition.Program.InImage {
		return nil
	}
	installed, err := program.Find(definition.Program)
	if err != nil {
		return err
	}
	// Outside a sandbox, the agent must not load a repository's settings.
	if err := os.Chdir("/"); err != nil {
		return err
	}
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "PWD=") })
	err = syscall.Exec(installed.Path, []string{installed.Path, args[0]}, env)
	return api.NewMissingDependencyError(fmt.Sprintf("cannot run %s: %v", installed.Path, err), "Reinstall the agent.")
}

// RunAgent runs agentName with the unmodified args, and merges its changes even after a failure or a signal, as if
// it had run on the host. request holds the user's settings and the caller's streams.
//
// result is nil if no run started. exitCode is the agent's own, and is valid only if err is nil.
func RunAgent(
	ctx context.Context, client *sandbox.Client, request api.Request, agentName string, args []string,
) (result *api.Result, exitCode int, err error) {
	result, err = client.Run(ctx, buildRequest(request, agentName, args))
	if result == nil || !hasAgentExited(result) {
		return result, 0, err
	}
	if _, saveFailed := errors.AsType[*api.SaveError](err); saveFailed {
		return result, 0, err
	}
	if result.Review == api.ReviewPending {
		if _, err := client.Merge(context.WithoutCancel(ctx), strconv.Itoa(result.ID), api.MergeOptions{}); err != nil {
			return result, 0, fmt.Errorf("run %d stays pending: %w", result.ID, err)
		}
		result.Review = api.ReviewMerged
	}
	return result, getAgentExitCode(result), nil
}

func buildRequest(base api.Request, agentName string, args []string) api.Request {
	request := base
	useAPIKey := base.Agent != nil && base.Agent.UseAPIKey
	request.Agent = &api.AgentRequest{Name: agentName, Passthrough: true, UseAPIKey: useAPIKey}
	request.Command = args
	// The caller has its own checks and retries.
	request.Verify = nil
	request.MaxRetries = 0
	if termutil.IsTerminal(request.Stdin) && !termutil.IsTerminal(request.Stdout) {
		request.Stdin = nil // it would be a pipe inside, which agents read to EOF as part of the prompt
	}
	return request
}

// hasAgentExited is false if Cordon stopped the agent, such as for a limit, or never started it.
func hasAgentExited(result *api.Result) bool {
	switch result.Reason {
	case api.ReasonOK, api.ReasonCommandFailed, api.ReasonBlocked, api.ReasonRateLimited, api.ReasonAuthFailed,
		api.ReasonInterrupted:
		return true
	default:
		return false
	}
}

func getAgentExitCode(result *api.Result) int {
	if result.Reason == api.ReasonOK {
		return 0
	}
	return *cmp.Or(result.CommandExitCode, result.ExitCode)
}
