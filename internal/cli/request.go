package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cordon/cordon/internal/config"
	"github.com/cordon/cordon/internal/yamlconf"
	"github.com/cordon/cordon/sandbox"
	"github.com/cordon/cordon/sandbox/api"
)

// maxPromptSize is far above the context size of any model.
const maxPromptSize = 4 << 20

// buildBaseRequest combines flags with the settings. The request's Agent is never nil, even after an error, but its
// Name may be empty.
func buildBaseRequest(cmd *cobra.Command, client *sandbox.Client, flags *runFlags) (api.Request, error) {
	request := flags.request
	request.Agent = new(flags.agent)
	err := applySettings(cmd, client, &request)
	return request, err
}

// applySettings copies the settings into request, except for those that a flag of cmd overrides.
func applySettings(cmd *cobra.Command, client *sandbox.Client, request *api.Request) error {
	settings, err := config.Load(client, request.Trust)
	if err != nil {
		return err
	}
	var overriddenKeys []string
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		overriddenKeys = append(overriddenKeys, yamlconf.NormalizeKey(flag.Name))
	})
	settings.FillRequest(request, overriddenKeys...)
	return nil
}

// setWorkload completes a base request with the positional args of `cordon run`. If a flag or a setting names an
// agent, an argument before "--" is its prompt. Otherwise, args are the command.
func (a *app) setWorkload(cmd *cobra.Command, request *api.Request, promptFile string, args []string) error {
	beforeDashes := args
	if index := cmd.ArgsLenAtDash(); index >= 0 {
		beforeDashes, request.Command = args[:index], args[index:]
	}
	isPlainCommand := len(beforeDashes) == 0 && len(request.Command) > 0 && promptFile == "" &&
		!cmd.Flags().Changed("agent")
	if request.Agent.Name != "" && !isPlainCommand {
		return a.setPrompt(request, promptFile, beforeDashes)
	}
	if changed := listChangedFlags(cmd, "prompt-file", "model", "max-tokens"); len(changed) > 0 {
		return api.NewInvalidArgumentError(changed[0]+" applies only to agents", "Select an agent with --agent.")
	}
	if len(beforeDashes) > 0 && len(request.Command) > 0 {
		return api.NewInvalidArgumentError(fmt.Sprintf("unexpected argument %q", beforeDashes[0]),
			"Put the whole command after two dashes, or select an agent with --agent.")
	}
	request.Agent = nil
	request.Command = args
	return nil
}

// setPrompt takes the prompt of request.Agent from args or promptFile. With neither, the agent is interactive.
func (a *app) setPrompt(request *api.Request, promptFile string, args []string) error {
	prompt := getArg(args, 0)
	switch {
	case len(args) > 1:
		return api.NewInvalidArgumentError(fmt.Sprintf("unexpected argument %q", args[1]),
			"Put the prompt in quotes. Put a plain command after two dashes.")
	case len(args) == 1 && promptFile != "":
		return api.NewInvalidArgumentError("a prompt argument and --prompt-file cannot be combined",
			"Remove one of them.")
	case promptFile != "":
		data, err := a.readInput(promptFile, maxPromptSize)
		if err != nil {
			return fmt.Errorf("--prompt-file: %w", err)
		}
		prompt = strings.ReplaceAll(yamlconf.DecodeText(data), "\r\n", "\n")
	case len(args) == 0:
		return nil
	}
	if err := validatePrompt(prompt); err != nil {
		return err
	}
	if request.Terminal {
		return api.NewInvalidArgumentError("--tty has no effect on an agent with a prompt, which runs unattended",
			"Remove --tty, or remove the prompt for an interactive session.")
	}
	request.Agent.Prompt = prompt
	return nil
}

func validatePrompt(prompt string) error {
	if strings.TrimSpace(prompt) == "" {
		return api.NewInvalidArgumentError("the prompt is empty",
			"Describe the task, or use `cordon run --agent NAME` without a prompt for an interactive session.")
	}
	return nil
}

// isInteractiveAgent reports whether request runs an agent's own terminal interface.
func isInteractiveAgent(request api.Request) bool {
	return request.Agent != nil && request.Agent.Prompt == ""
}
