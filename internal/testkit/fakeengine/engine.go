// Package fakeengine is an engine for tests that isolates nothing. It runs each command on the host, in a full copy
// of the snapshot, and lets a test fail any engine or guest call. It cannot represent a deleted file.
package fakeengine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/layer"
	"github.com/cordon/cordon/internal/wire"
	"github.com/cordon/cordon/sandbox/api"
)

// Name selects the engine in api.Request.Engine.
const Name = "fake"

// Engine implements api.Engine.
type Engine struct {
	// Inject is called with the name of each call before it takes effect. An error fails the call.
	Inject func(ctx context.Context, call string) error
}

// Name returns Name.
func (*Engine) Name() string { return Name }

// GetCapabilities reports an engine that can run the host image.
func (e *Engine) GetCapabilities(ctx context.Context, _ api.EngineConfig) (engine.Capabilities, error) {
	capabilities := engine.Capabilities{
		SupportsHostPaths: true,
		Form:              engine.FormUnpacked,
		Platform:          "linux/" + runtime.GOARCH,
	}
	return capabilities, e.Inject(ctx, "engine.GetCapabilities")
}

// Probe has nothing to check.
func (*Engine) Probe(context.Context, api.EngineConfig) []api.CheckResult { return nil }

// Start copies the snapshot into the sandbox's directory and serves a guest from this process.
func (e *Engine) Start(ctx context.Context, plan *engine.Plan) (engine.Container, error) {
	workDir := getWorkDir(plan.Sandbox)
	if err := os.MkdirAll(plan.Sandbox.Dir, 0o700); err != nil {
		return nil, err
	}
	if err := e.Inject(ctx, "engine.Start"); err != nil {
		return nil, err
	}
	if output, err := exec.Command("cp", "-a", plan.Work.LowerDirs[0].Dir, workDir).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("copy snapshot: %w: %s", err, output)
	}
	hostEnd, guestEnd := net.Pipe()
	guestCtx, kill := context.WithCancel(context.Background())
	started := &container{engine: e, stream: hostEnd, kill: kill}
	started.guest = &guest{ctx: guestCtx, inject: e.Inject, dir: workDir}
	go func() {
		_ = wire.NewServer(guestEnd).Serve(started.guest)
		kill()
	}()
	return started, nil
}

// OpenDiff returns the whole copy, in which unchanged files are listed too.
func (e *Engine) OpenDiff(ctx context.Context, sandbox engine.SandboxRef) (*engine.Diff, error) {
	if err := e.Inject(ctx, "engine.OpenDiff"); err != nil {
		return nil, err
	}
	upper, err := layer.OpenUpper(getWorkDir(sandbox))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, engine.ErrSandboxNotFound
	} else if err != nil {
		return nil, err
	}
	return &engine.Diff{Work: &faultyReader{Reader: upper, inject: e.Inject}, Closer: upper}, nil
}

// Remove deletes the sandbox's directory.
func (e *Engine) Remove(ctx context.Context, sandbox engine.SandboxRef) error {
	if err := e.Inject(ctx, "engine.Remove"); err != nil {
		return err
	}
	return fsutil.RemoveAll(sandbox.Dir)
}

func getWorkDir(sandbox engine.SandboxRef) string { return filepath.Join(sandbox.Dir, "work") }

type container struct {
	engine *Engine
	guest  *guest
	stream net.Conn
	kill   context.CancelFunc
}

func (c *container) Stream() io.ReadWriteCloser { return c.stream }

func (c *container) Kill() { c.kill() }

func (c *container) Wait() engine.ExitStatus {
	c.kill()
	c.guest.busy.Lock()
	defer c.guest.busy.Unlock()
	return engine.ExitStatus{Err: c.engine.Inject(context.Background(), "container.Wait")}
}

// faultyReader lets a test fail the reading of a layer.
type faultyReader struct {
	layer.Reader
	inject func(ctx context.Context, call string) error
}

func (r *faultyReader) Walk(ctx context.Context, visit func(layer.Entry) error) error {
	if err := r.inject(ctx, "layer.Walk"); err != nil {
		return err
	}
	return r.Reader.Walk(ctx, visit)
}

func (r *faultyReader) Open(ctx context.Context, path string) (io.ReadCloser, error) {
	if err := r.inject(ctx, "layer.Open"); err != nil {
		return nil, err
	}
	return r.Reader.Open(ctx, path)
}
