package runner

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/environ"
	"github.com/cordon/cordon/internal/gateway"
	"github.com/cordon/cordon/internal/policyload"
	"github.com/cordon/cordon/internal/setup"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/internal/supervisor"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/internal/wire"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

// maxDroppedEditsLength bounds the list of file names in a note.
const maxDroppedEditsLength = 400

// prepareSetupLayer returns the layer of the request's setup command, which runs only if none is cached. It
// returns nil for a request without setup. The caller releases the layer.
func (e *executor) prepareSetupLayer(ctx context.Context) (*setup.Layer, error) {
	job := e.run.job
	if job.request.Setup == nil {
		return nil, nil
	}
	// Setup has the rights of the policy files and its own, and none that were given to the task.
	rights := api.Request{
		Allow: job.request.Setup.Allow, Secrets: job.request.Setup.Secrets, PolicyFile: job.request.PolicyFile,
	}
	granted, err := job.policyFiles.Build(&rights, policy.Grants{})
	if err != nil {
		return nil, err
	}
	key := setup.ComputeKey(
		e.snapshot.LowerDirs[0].Dir,
		e.snapshot.ListPaths(),
		job.request.Setup,
		e.listSetupInputs(granted)...)
	setupLayer, err := e.run.config.Tree.GetSetupCache().Acquire(ctx, key, func(outputDir string) error {
		return e.runSetup(ctx, rights, outputDir)
	})
	if err != nil {
		return nil, err
	}
	if len(setupLayer.DroppedEdits) > 0 {
		e.run.record.AddNotes("The setup command's edits to these files were dropped: " +
			textutil.Truncate(textutil.FormatCommand(setupLayer.DroppedEdits), maxDroppedEditsLength) +
			". If the task needs them, commit them, or make them in the task's own command.")
	}
	return setupLayer, nil
}

// listSetupInputs returns what the setup command can read under the policy granted, besides the project's files.
// Runs share a layer only if all of it is equal, so a layer carries nothing to a run with fewer rights.
func (e *executor) listSetupInputs(granted *policy.Policy) []string {
	job, target, root := e.run.job, e.target, e.run.config.Tree.Root
	inputs := []string{
		root,
		target.image.Ref,
		target.capabilities.Platform,
		getSandboxUser(root).home,
		granted.Digest(),
		fmt.Sprintf(
			"%q %q %t",
			job.policy.Files.Hide.ListGlobs(),
			job.policy.Files.Include.ListGlobs(),
			job.policy.NoHistory,
		),
	}
	if target.usesHostImage() {
		inputs = append(inputs, target.hostImage.DescribeToolchains(setup.SplitWords(job.request.Setup.Command))...)
	}
	return append(inputs, environ.FromHost(granted.PassEnv...)...)
}

// runSetup runs the setup command with rights, behind a gateway of its own, and stores its layer in outputDir.
func (e *executor) runSetup(ctx context.Context, rights api.Request, outputDir string) error {
	config, job := e.run.config, e.run.job
	// The task's restrictions apply too. They are no part of the cache key, since they grant nothing.
	rights.Tighten = job.request.Tighten
	rights.Limits = job.request.Limits
	rules, err := job.policyFiles.Build(&rights, policy.Grants{})
	if err != nil {
		return err
	}
	secretFiles := slices.Concat(job.secretFiles, hideSecretFiles(rules, config.Tree.Root))
	credentials, err := gateway.LoadCredentials(ctx, config.newCredentialsConfig(job, rules))
	if err != nil {
		return err
	}
	gatewayConfig := e.network.config
	gatewayConfig.Credentials = credentials
	network := openNetwork(ctx, gatewayConfig, rules, secretFiles)
	defer network.gateway.Close()

	config.Notify("setting up: " + job.request.Setup.Command)
	return e.runSandbox(ctx, sandboxSpec{role: store.RoleSetup, network: network, process: &setupProcess{
		script:        job.request.Setup.Command,
		taskOnlyPaths: e.listTaskOnlyPaths(rules),
		output:        e.run.console.Stderr,
		snapshotDir:   e.snapshot.LowerDirs[0].Dir,
		outputDir:     outputDir,
		maxSize:       cmp.Or(job.policy.Limits.Disk, policyload.DefaultDisk),
	}})
}

// listTaskOnlyPaths returns the ignored files of the snapshot that the task's policy includes, and setupRules do not.
func (e *executor) listTaskOnlyPaths(setupRules *policy.Policy) []string {
	var paths []string
	for name := range e.snapshot.ListIgnoredPaths() {
		_, includedForTask := e.run.job.policy.Files.Include.Match(name)
		_, includedForSetup := setupRules.Files.Include.Match(name)
		if includedForTask && !includedForSetup {
			paths = append(paths, name)
		}
	}
	return paths
}

// setupProcess is the sandboxProcess of the setup command.
type setupProcess struct {
	script string
	// taskOnlyPaths are deleted before script runs.
	taskOnlyPaths []string
	output        io.Writer

	snapshotDir, outputDir string
	maxSize                int64
}

func (p *setupProcess) execute(ctx context.Context, session *supervisor.Session, plan *engine.Plan) error {
	if len(p.taskOnlyPaths) > 0 {
		if err := session.Guest.ExtractArchive(ctx, plan.Work.Path, p.taskOnlyPaths, strings.NewReader("")); err != nil {
			return supervisor.WrapGuestError(err)
		}
	}
	command := session.NewCommand("/bin/sh", "-c", p.script)
	command.Dir = plan.Work.Path
	exit, err := session.Execute(ctx, command, wire.Stdio{Out: p.output, Err: p.output})
	if err != nil {
		return err
	}
	if err := supervisor.CheckExit(api.ReasonMissingDependency, p.script, exit); err != nil {
		return api.NewMissingDependencyError("the setup command "+err.Error(),
			"Correct `setup` in the settings. If it was denied a host, add that to its `allow`.")
	}
	return nil
}

func (p *setupProcess) collect(ctx context.Context, _ *store.Sandbox, diff *engine.Diff) error {
	return setup.StoreLayer(ctx, diff, p.snapshotDir, p.outputDir, p.maxSize)
}
