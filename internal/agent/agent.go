package agent

import (
	"bytes"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/agent/hook"
	"github.com/cordon/cordon/internal/agent/orchestrator"
	"github.com/cordon/cordon/internal/agent/program"
	"github.com/cordon/cordon/internal/environ"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/internal/yamlconf"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

// maxDisplayedPromptLength is the number of characters of the prompt that a result includes.
const maxDisplayedPromptLength = 4000

// Options describe the run for which New prepares an agent.
type Options struct {
	Request api.AgentRequest
	// Args are the user's arguments for the agent.
	Args  []string
	Hooks []api.Hook
	// Root is the absolute path of the work tree.
	Root string
	// Dir is the agent's working directory, which is Root or a directory under it.
	Dir string
	// DeclaredSecrets has the names of the secrets in the user's policy.
	DeclaredSecrets []string
	// Policy is the user's policy without the agent's grants. It may be nil.
	Policy *policy.Policy
	// MergesOnExit is set if the changes are merged when the run ends, as they are when an orchestrator starts the agent.
	MergesOnExit bool
}

// Agent is a Definition with the program, credential, hooks and arguments of one run.
type Agent struct {
	// Name is the name of the definition.
	Name string

	definition *Definition
	options    Options
	account    *account // nil if the definition has no credentials
	program    *program.Program
	hooks      *hook.Rules
	userArgs   *userArguments

	// The remaining fields are set when the sandbox's plan is configured.
	installation *program.Installation
	values       templateValues
	env          environ.List
	homeDir      string
}

// New loads the agent that options.Request names, finds its program and selects its credential. It starts no
// process and downloads nothing.
func New(options Options) (*Agent, error) {
	definition, err := Load(options.Request.Name)
	if err != nil {
		return nil, err
	}
	if err := definition.validateRequest(options.Request); err != nil {
		return nil, err
	}
	a := &Agent{Name: definition.Name, definition: definition, options: options}
	a.hooks, err = hook.Compile(options.Hooks, definition.Name, definition.Hooks)
	if err != nil {
		return nil, err
	}
	if err := a.checkHooksEnabled(); err != nil {
		return nil, err
	}
	a.program, err = program.Find(definition.Program)
	if err != nil {
		return nil, err
	}
	a.account, err = definition.selectAccount(options)
	if err != nil {
		return nil, err
	}
	a.userArgs, err = definition.parseUserArguments(options)
	if err != nil {
		return nil, err
	}
	if options.Request.RequireModel && options.Request.Model != "" && !a.canApplyModel() {
		return nil, api.NewInvalidArgumentError("--model has no effect on "+a.Name, addModelFix)
	}
	a.addOrchestratorRequirements()
	return a, nil
}

// validateRequest rejects a token limit or a prompt that the agent cannot apply.
func (d *Definition) validateRequest(request api.AgentRequest) error {
	// The gateway meters the requests that use a credential. Without one, only the agent's output has counts.
	reportsUsage := slices.ContainsFunc(d.OutputRules, func(rule OutputRule) bool { return rule.Usage != nil })
	if request.MaxTokens > 0 && len(d.Credentials) == 0 && !reportsUsage {
		return api.NewInvalidArgumentError(
			fmt.Sprintf("--max-tokens has no effect on %s: its agent file has no `credentials` and no `usage` in `output`",
				d.Name),
			"Add one of those keys to "+d.Source.File+", or run it without a token limit.")
	}
	return d.validatePrompt(request.Prompt)
}

// checkHooksEnabled fails if the run has hooks and a setting in the work tree could disable them.
func (a *Agent) checkHooksEnabled() error {
	rule := a.definition.HooksDisabledBy
	if rule.File == "" || a.hooks.IsEmpty() {
		return nil
	}
	settings, _ := yamlconf.Read(filepath.Join(a.options.Dir, rule.File))
	if settings == nil || !bytes.Contains(settings.Data, []byte(rule.Text)) {
		return nil
	}
	return api.NewMissingDependencyError(
		fmt.Sprintf("your hooks cannot be enforced, because %s contains %s", rule.File, rule.Text), "Remove that setting.")
}

func (a *Agent) addOrchestratorRequirements() {
	for _, detected := range orchestrator.Detect(a.options.Root) {
		if detected.Agent == a.Name && (a.options.MergesOnExit || detected.IsAgent) {
			a.userArgs.includeGlobs = append(a.userArgs.includeGlobs, detected.Include...)
			a.userArgs.exportGlobs = append(a.userArgs.exportGlobs, detected.Export...)
			a.program.ExtraTools = append(a.program.ExtraTools, detected.Tools...)
		}
	}
}

// Grants returns the hosts and the secret that the agent needs.
func (a *Agent) Grants() policy.Grants {
	grants := policy.Grants{Source: policy.Source{File: "--agent " + a.Name}}
	for _, host := range a.definition.AllowedHosts {
		grants.Allow = append(grants.Allow, string(host))
	}
	if a.account == nil {
		return grants
	}
	if a.account.Variable == "" {
		grants.Allow = append(grants.Allow, a.account.endpoint.Host)
		return grants
	}
	grants.Secrets = []policy.Secret{
		{Name: a.account.Variable, Hosts: []string{a.account.getOrigin()}, Source: grants.Source},
	}
	return grants
}

// DescribeBilling describes the credential that the run uses, or returns "" if the agent needs none.
func (a *Agent) DescribeBilling() string {
	if a.account == nil {
		return ""
	}
	return a.account.String()
}

// APIKeyVariable returns the name of the secret that contains the API key, or "" if the run uses none.
func (a *Agent) APIKeyVariable() string {
	if a.account == nil || a.account.Subscription {
		return ""
	}
	return a.account.Variable
}

// IsInteractive reports whether a user or a calling program controls the agent's stdin and stdout.
func (a *Agent) IsInteractive() bool {
	return a.options.Request.Prompt == "" || a.options.Request.Passthrough
}

// HookRules returns the run's compiled hooks.
func (a *Agent) HookRules() *hook.Rules { return a.hooks }

// IsOptionalHost reports whether the agent contacts target (HOST:PORT) on its own initiative, and works without it.
func (a *Agent) IsOptionalHost(target string) bool {
	host, _, _ := net.SplitHostPort(target)
	if a.account != nil && a.account.baseURLSource != "" {
		// With a custom base URL, agents still try to reach their vendor.
		vendorURL, _ := parseBaseURL(a.account.URL)
		if host == vendorURL.Hostname() && host != a.account.endpoint.Hostname() {
			return true
		}
	}
	return slices.Contains(a.definition.OptionalHosts, host) ||
		a.IsInteractive() && slices.Contains(a.definition.OptionalInteractiveHosts, host)
}

// DisplayCommand returns the command for the run's result: the agent's name, the user's arguments and the prompt.
func (a *Agent) DisplayCommand() []string {
	command := append([]string{a.Name}, a.userArgs.args...)
	if a.options.Request.Prompt != "" {
		command = append(command, textutil.Truncate(a.options.Request.Prompt, maxDisplayedPromptLength))
	}
	return command
}

const addModelFix = "Add {{model}} to `unattended` and `interactive` in its agent file."

// ListUnsupportedOptions returns a warning if the definition cannot apply the default model, from the `model` setting.
func (a *Agent) ListUnsupportedOptions() (warnings []string) {
	if a.options.Request.Model == "" || a.canApplyModel() {
		return nil
	}
	return []string{"The `model` setting has no effect on " + a.Name + ". " + addModelFix}
}

func (a *Agent) canApplyModel() bool {
	definition := a.definition
	templates := slices.Concat(definition.UnattendedArgs, definition.InteractiveArgs)
	templates = slices.AppendSeq(templates, maps.Values(a.getEnvTemplates()))
	for _, file := range definition.Files {
		templates = append(templates, file.Content)
	}
	return definition.ModelHasProviderPrefix ||
		anyHasPlaceholder(templates, "model") || anyHasPlaceholder(templates, "default_model")
}

// ListNotes returns messages for the result about the hooks, credentials and files that the run does not use.
func (a *Agent) ListNotes() []string {
	notes := a.hooks.DescribeUnsupportedHooks()
	if a.account != nil && a.account.withheldToken != nil {
		token := a.account.withheldToken
		notes = append(notes, token.describeWithholding()+". "+token.describeBinding())
	}
	var withheldPaths []string
	for _, path := range a.definition.WithheldPaths {
		if _, err := os.Stat(a.definition.resolveHostPath(path)); err == nil {
			withheldPaths = append(withheldPaths, "~/"+string(path))
		}
	}
	if len(withheldPaths) > 0 {
		notes = append(notes, fmt.Sprintf(
			"%s ran without %s: settings, plugins and MCP servers stay outside, as they may hold secrets.",
			a.Name, strings.Join(withheldPaths, ", ")))
	}
	return notes
}
