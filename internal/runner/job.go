package runner

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/internal/agent"
	"github.com/cordon/cordon/internal/gateway"
	"github.com/cordon/cordon/internal/policyload"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

// job is a validated request with all that follows from it on any engine. It does not change once the run starts.
type job struct {
	request *api.Request
	// subdir is where the workload starts, relative to the work tree's root.
	subdir      string
	parents     *parentSet
	policyFiles *policyload.Files
	policy      *policy.Policy
	// secretFiles are the host files that policy's secrets are read from.
	secretFiles []string
	// agent and history are nil for a plain command.
	agent   *agent.Agent
	history *history

	// mergeCheck is set by Runner.MergeVerified, whose run has no workload and leaves no record.
	mergeCheck *api.MergeOptions
	// dryRun is set by Runner.Preview, which must have no side effects.
	dryRun bool
}

// newJob does all that can refuse request without leaving a trace. It normalizes request in place.
func (r *Runner) newJob(ctx context.Context, request *api.Request) (*job, error) {
	if err := r.Recover(ctx); err != nil {
		return nil, err
	}
	if err := request.Validate(); err != nil {
		return nil, err
	}
	files, err := r.config.Policies.ReadFiles()
	if err != nil {
		return nil, err
	}
	if err := r.normalizeRequest(request); err != nil {
		return nil, err
	}
	parents, err := r.loadParents(ctx, request)
	if err != nil {
		return nil, err
	}
	created := &job{request: request, subdir: r.config.Tree.GetSubdir(), parents: parents, policyFiles: files}

	// Building comes first, so that nobody is asked to trust a policy that cannot work.
	created.policy, err = files.Build(request, policy.Grants{})
	if err != nil {
		return nil, err
	}
	if err := files.RequireTrust(request.Trust); err != nil {
		return nil, err
	}
	if request.Agent != nil {
		if err := r.addAgent(ctx, created); err != nil {
			return nil, err
		}
	}
	created.secretFiles = hideSecretFiles(created.policy, r.config.Tree.Root)
	return created, nil
}

// addAgent loads the agent that target's request names, and adds the rights that it needs to target's policy.
func (r *Runner) addAgent(ctx context.Context, target *job) error {
	request, root := target.request, r.config.Tree.Root
	history, err := r.loadHistory(ctx, request.Agent)
	if err != nil {
		return err
	}
	// Agents store conversations by directory, so a follow-up starts where its conversation did.
	target.subdir = cmp.Or(history.subdir, target.subdir)
	target.history = history

	// The user's policy may declare the credential, which decides what the agent is granted.
	options := agent.Options{
		Request:      *request.Agent,
		Args:         request.Command,
		Hooks:        request.Hooks,
		MergesOnExit: request.Apply || request.Agent.Passthrough,
		Root:         root,
		Dir:          filepath.Join(root, target.subdir),
		Policy:       target.policy,
	}
	for _, declared := range target.policy.Secrets {
		options.DeclaredSecrets = append(options.DeclaredSecrets, declared.Name)
	}
	target.agent, err = agent.New(options)
	if err != nil {
		return err
	}
	target.agent.UpdateRequest(request)
	target.policy, err = target.policyFiles.Build(request, target.agent.Grants())
	return err
}

const secretInCommandWarning = "The command or prompt contains a secret's real value, so the workload received it. " +
	"To pass the placeholder, let a shell in the sandbox expand the variable, as in sh -c 'tool \"$NAME\"'."

// newResult returns what the result says before the run starts, and passes its warnings to notify.
func (j *job) newResult(credentials *gateway.Credentials, notify func(string)) api.Result {
	result := api.Result{
		Schema:       api.ResultSchema,
		Name:         j.request.Name,
		State:        api.StateRunning,
		Review:       api.ReviewNone,
		Command:      j.request.Command,
		PolicyDigest: j.policy.Digest(),
		From:         j.parents.ancestorIDs,
	}
	result.AddNotes(j.policy.Notes...)
	result.AddNotes(credentials.Notes()...)
	var warnings []string
	if j.agent != nil {
		result.Agent = j.agent.Name
		result.Billing = j.agent.DescribeBilling()
		result.Command = j.agent.DisplayCommand()
		result.AddNotes(j.agent.ListNotes()...)
		warnings = j.agent.ListUnsupportedOptions()
	}
	// A secret gets into the command if the host's shell expands a variable that was meant for the sandbox's.
	redacted := make([]string, len(result.Command))
	for i, argument := range result.Command {
		redacted[i] = credentials.Redact(argument)
	}
	if !slices.Equal(redacted, result.Command) {
		result.Command = redacted
		warnings = append(warnings, secretInCommandWarning)
	}
	result.AddNotes(warnings...)
	for _, warning := range warnings {
		notify(warning)
	}
	if result.Billing != "" {
		notify(result.Agent + " uses your " + result.Billing)
	}
	return result
}
