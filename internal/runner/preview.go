package runner

import (
	"context"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/gateway"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

// redactedValue replaces the value of a variable in a Preview.
const redactedValue = "<redacted>"

// Preview describes a run that has not been started.
type Preview struct {
	// Request is the validated request. Its Env holds names only.
	Request api.Request
	// Command is the workload as a result shows it.
	Command []string
	Engine  string
	// Billing names the agent's credential.
	Billing string
	Rules   []policy.Statement
	Notes   []string
	// Plan has no snapshot. For an image other than the host's, it lacks what the image and the agent add.
	Plan *engine.Plan
}

// Preview validates request and describes the run. It pulls and builds no image, runs no secret's command, binds
// no port, and returns the value of no variable that is passed in.
func (r *Runner) Preview(ctx context.Context, request api.Request) (*Preview, error) {
	job, err := r.newJob(ctx, &request)
	if err != nil {
		return nil, err
	}
	job.dryRun = true
	target, err := newEngineSelector(r.config, job).selectNext(ctx)
	if err != nil {
		return nil, err
	}
	defer target.release()
	credentials, err := gateway.LoadCredentials(ctx, r.config.newCredentialsConfig(job, job.policy))
	if err != nil {
		return nil, err
	}
	gatewayConfig := gateway.Config{Credentials: credentials, HostTools: target.usesHostImage(), Audit: func(api.Event) {}}
	network := openNetwork(ctx, gatewayConfig, job.policy, job.secretFiles)
	defer network.gateway.Close()
	plan, err := buildPlan(ctx, planInput{
		config: r.config, job: job, target: target, spec: sandboxSpec{role: store.RoleTask, network: network},
	})
	if err != nil {
		return nil, err
	}

	result := job.newResult(credentials, r.config.Notify)
	request.Env = slices.Clone(request.Env)
	for i, variable := range request.Env {
		request.Env[i], _, _ = strings.Cut(variable, "=")
	}
	redactEnvironment(plan.Spec.Process.Env, target.image.Env, slices.Concat(request.Env, job.policy.PassEnv))
	return &Preview{
		Request: request,
		Command: result.Command,
		Engine:  target.engine.Name(),
		Billing: result.Billing,
		Rules:   job.policy.ListStatements(),
		Notes:   result.Notes,
		Plan:    plan,
	}, nil
}

// redactEnvironment keeps in env only the values that imageEnv or Cordon sets, and passedNames does not override.
func redactEnvironment(env, imageEnv, passedNames []string) {
	fixedNames := []string{"PATH", "HOME", "USER", "LOGNAME", "CORDON_SANDBOX"}
	for i, variable := range env {
		name, _, _ := strings.Cut(variable, "=")
		isOwn := slices.Contains(fixedNames, name) || slices.Contains(imageEnv, variable)
		if !isOwn || slices.Contains(passedNames, name) {
			env[i] = name + "=" + redactedValue
		}
	}
}
