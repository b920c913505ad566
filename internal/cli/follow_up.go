package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/sandbox"
	"github.com/cordon/cordon/sandbox/api"
)

// followUpFlagNames are the flags of `say` and `resume` that extendRequest applies to a stored request.
var followUpFlagNames = []string{
	"allow", "secret", "env", "mount", "host-port", "timeout", "model", "max-tokens", "verify", "trust", "apply",
}

// followUp describes how a command continues a run.
type followUp struct {
	// sendToLiveRun acts on a run that has not ended. It returns sandbox.ErrEnded if the run has ended meanwhile.
	sendToLiveRun func(ctx context.Context, run string) error
	// liveMessage is printed after sendToLiveRun succeeds. It has a %d for the run's number.
	liveMessage string
	// newRequest returns the request of a new run that continues one that has ended.
	newRequest func(ctx context.Context, run string) (api.Request, error)
}

// continueRun applies action to run if that is live, and otherwise starts a new run from it.
func (a *app) continueRun(
	cmd *cobra.Command, client *sandbox.Client, run string, flags *runFlags, action followUp,
) error {
	result, err := client.Get(cmd.Context(), run)
	if err != nil {
		return err
	}
	if !result.State.Ended() {
		err := a.continueLiveRun(cmd, client, result, flags, action)
		if !errors.Is(err, sandbox.ErrEnded) {
			return err
		}
	}
	request, err := action.newRequest(cmd.Context(), run)
	if err != nil {
		return err
	}
	if changed := listChangedFlags(cmd, "model", "max-tokens"); len(changed) > 0 && request.Agent == nil {
		return api.NewInvalidArgumentError(strings.Join(changed, ", ")+" cannot be applied to a run that has no agent",
			"Remove the flags.")
	}
	current, err := buildBaseRequest(cmd, client, flags)
	if err != nil {
		return err
	}
	flags.extendRequest(cmd, &request, current)
	return a.startRun(cmd, client, request, flags)
}

// continueLiveRun rejects the flags that configure a new run, because a live run's policy and checks are fixed.
func (a *app) continueLiveRun(
	cmd *cobra.Command, client *sandbox.Client, result *api.Result, flags *runFlags, action followUp,
) error {
	run := strconv.Itoa(result.ID)
	if changed := listChangedFlags(cmd, followUpFlagNames...); len(changed) > 0 {
		return api.NewInvalidArgumentError(
			fmt.Sprintf("%s cannot be applied to run %s, which has not ended (%s)",
				strings.Join(changed, ", "), run, result.State),
			fmt.Sprintf("Remove the flags, or run `cordon stop %s` and then repeat this command.", run))
	}
	if err := action.sendToLiveRun(cmd.Context(), run); err != nil {
		return err
	}
	if flags.detach && !a.json {
		fmt.Fprintln(a.stdout, run)
	}
	return a.reportAction(cmd.Context(), client, run, action.liveMessage)
}

// extendRequest applies the follow-up flags to stored. Billing and hooks take effect on the host, so they are copied
// from current, which is built from the current settings.
func (f *runFlags) extendRequest(cmd *cobra.Command, stored *api.Request, current api.Request) {
	stored.Allow = slices.Concat(stored.Allow, f.request.Allow)
	stored.Secrets = slices.Concat(stored.Secrets, f.request.Secrets)
	stored.Env = slices.Concat(stored.Env, f.request.Env)
	stored.Mounts = slices.Concat(stored.Mounts, f.request.Mounts)
	stored.HostPorts = slices.Concat(stored.HostPorts, f.request.HostPorts)
	stored.Verify = slices.Concat(stored.Verify, f.request.Verify)
	stored.Trust = f.request.Trust
	stored.Apply = f.request.Apply
	if cmd.Flags().Changed("timeout") {
		stored.Timeout = f.request.Timeout
	}
	if stored.Agent == nil {
		return
	}
	stored.Agent.RequireModel = f.agent.Model != ""
	stored.Agent.Model = cmp.Or(f.agent.Model, stored.Agent.Model)
	stored.Agent.MaxTokens = cmp.Or(f.agent.MaxTokens, stored.Agent.MaxTokens)
	stored.Agent.UseAPIKey = current.Agent.UseAPIKey
	stored.Hooks = current.Hooks
}
