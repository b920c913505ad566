// Package sandbox runs commands and coding agents in fresh sandboxes, on a private copy of a work tree, and merges
// or discards what they change.
//
// The native engine is built in. A program that needs another passes it in Options.Engines, and only then links it.
//
// Methods with a run parameter take a run's number or name, or "" for the latest run. Each first recovers the runs
// whose process has died.
//
// Every error maps to Cordon's exit-code table: api.ExitCode returns the code, and api.Explain the cause and the
// next step.
package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/rs/zerolog"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/policyload"
	"github.com/cordon/cordon/internal/review"
	"github.com/cordon/cordon/internal/runner"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/internal/supervisor"
	"github.com/cordon/cordon/internal/worktree"
	"github.com/cordon/cordon/sandbox/api"
	"github.com/cordon/cordon/sandbox/native"
)

// Options configure a Client. Each has a default.
type Options struct {
	// Dir is the directory of the work tree in which workloads start. The default is the current directory.
	Dir string
	// StateDir holds records and snapshots. The default is the one that the cordon command uses.
	StateDir string
	// Engines are offered in addition to the native engine.
	Engines []api.Engine

	// Notify receives Cordon's own messages, one line each.
	Notify func(message string)
	// Progress receives the progress of a slow step. total is 0 if it is unknown.
	Progress func(step string, done, total int64)
	// Confirm asks the user a question. If it is nil, the answer is no.
	Confirm func(question string) bool
	// ApplySettings fills request from the current settings, and fails if they are not trusted. A run that starts
	// from a stored request takes from it the values that the repository's settings had supplied. If it is nil,
	// those values are dropped.
	ApplySettings func(client *Client, request *api.Request) error
	// Log receives debug messages.
	Log *zerolog.Logger
}

// Client runs and reviews the runs of one work tree. It is safe for concurrent use, also beside other processes,
// and needs no closing.
type Client struct {
	options Options
	engines []engine.Engine

	tree     *worktree.Tree
	policies *policyload.Loader
	reviewer *review.Reviewer
	runner   *runner.Runner
	liveRuns *supervisor.Client
}

// Open returns a client for the work tree that contains options.Dir. If there is none, only the methods that need
// no work tree succeed.
func Open(options Options) (*Client, error) {
	if err := options.setDefaults(); err != nil {
		return nil, err
	}
	var engines []engine.Engine
	for _, handle := range append([]api.Engine{native.New()}, options.Engines...) {
		implementation, ok := handle.(engine.Engine)
		if !ok {
			return nil, api.NewInvalidArgumentError(fmt.Sprintf("Options.Engines has a %T, which is not an engine", handle),
				"Pass the result of docker.New or kube.New.")
		}
		engines = append(engines, implementation)
	}
	return newClient(options, engines, worktree.Open(options.StateDir, options.Dir)), nil
}

func newClient(options Options, engines []engine.Engine, tree *worktree.Tree) *Client {
	c := &Client{
		options:  options,
		engines:  engines,
		tree:     tree,
		policies: &policyload.Loader{Tree: tree, Notify: options.Notify, Confirm: options.Confirm},
		reviewer: &review.Reviewer{Tree: tree, Notify: options.Notify, Confirm: options.Confirm},
	}
	config := runner.Config{
		Tree:     tree,
		Engines:  engines,
		Policies: c.policies,
		Reviewer: c.reviewer,
		Notify:   options.Notify,
		Progress: options.Progress,
		Log:      options.Log,
	}
	if options.ApplySettings != nil {
		config.ApplySettings = func(request *api.Request) error { return options.ApplySettings(c, request) }
	}
	c.runner = runner.New(config)
	c.liveRuns = &supervisor.Client{Runs: c.runner, Store: tree.Store, Notify: options.Notify}
	return c
}

func (o *Options) setDefaults() error {
	dir, err := filepath.Abs(o.Dir)
	if err == nil {
		o.Dir, err = filepath.EvalSymlinks(dir)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return api.NewInvalidArgumentError("the working directory does not exist", "Change to a directory of your project.")
	}
	if err != nil {
		return fmt.Errorf("resolve the working directory: %w", err)
	}
	if o.StateDir == "" {
		o.StateDir, err = store.GetStateDir()
	} else {
		o.StateDir, err = filepath.Abs(o.StateDir)
	}
	if err != nil {
		return err
	}
	if o.Notify == nil {
		o.Notify = func(string) {}
	}
	if o.Progress == nil {
		o.Progress = func(string, int64, int64) {}
	}
	if o.Log == nil {
		o.Log = new(zerolog.Nop())
	}
	return nil
}

// Root returns the root of the work tree, or "" if there is none.
func (c *Client) Root() string { return c.tree.Root }

// RelativizePaths converts paths as a user types them in Options.Dir to paths relative to Root.
func (c *Client) RelativizePaths(paths []string) ([]string, error) {
	var relativePaths []string
	for _, name := range paths {
		relative, inside := c.tree.RelativizePath(name)
		if !inside {
			return nil, api.NewInvalidArgumentError(fmt.Sprintf("%q is not in the workspace", name),
				"Name a file or directory of "+c.tree.Root+".")
		}
		relativePaths = append(relativePaths, relative)
	}
	return relativePaths, nil
}
