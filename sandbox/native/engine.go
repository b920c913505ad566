// Package native implements the rootless, daemonless engine, directly on Linux
// namespaces, overlayfs, seccomp and cgroups.
//
// The supervisor re-executes its own binary in new namespaces. While that child
// starts up, the supervisor compiles the plan into a list of steps. The child
// executes them in enterSandbox, drops its privileges, and continues as the guest.
package native

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/layer"
	"github.com/cordon/cordon/sandbox/api"
)

// The upper directories in a sandbox's state directory. Stored state depends on these names.
const (
	workUpper = "work"
	homeUpper = "home"
)

const useDockerHint = "use `--engine docker`"

type nativeEngine struct{}

// New returns the native engine.
func New() api.Engine { return nativeEngine{} }

func (nativeEngine) Name() string { return "native" }

func (nativeEngine) OpenDiff(ctx context.Context, sandboxRef engine.SandboxRef) (*engine.Diff, error) {
	if err := waitForGuestExit(ctx, sandboxRef); err != nil {
		return nil, err
	}
	work, err := openUpper(sandboxRef, workUpper)
	if err != nil {
		return nil, err
	}
	home, err := openUpper(sandboxRef, homeUpper)
	if err != nil {
		return nil, errors.Join(err, work.Close())
	}
	local := &engine.LocalDiff{
		WorkDir:       filepath.Join(sandboxRef.Dir, workUpper),
		HomeDir:       filepath.Join(sandboxRef.Dir, homeUpper),
		RemoveScratch: func() error { return removeScratchDirs(sandboxRef) },
	}
	return &engine.Diff{Work: work, Home: home, Closer: upperDirs{work, home}, Local: local}, nil
}

// removeScratchDirs deletes each directory of sandboxRef except workUpper and homeUpper.
func removeScratchDirs(sandboxRef engine.SandboxRef) error {
	entries, err := os.ReadDir(sandboxRef.Dir)
	for _, entry := range entries {
		if name := entry.Name(); entry.IsDir() && name != workUpper && name != homeUpper {
			err = errors.Join(err, fsutil.RemoveAll(filepath.Join(sandboxRef.Dir, name)))
		}
	}
	return err
}

func openUpper(sandboxRef engine.SandboxRef, name string) (*layer.Upper, error) {
	upper, err := layer.OpenUpper(filepath.Join(sandboxRef.Dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		err = engine.ErrSandboxNotFound
	}
	return upper, err
}

type upperDirs struct{ work, home *layer.Upper }

func (u upperDirs) Close() error { return errors.Join(u.work.Close(), u.home.Close()) }

// newStartError returns the error for a host on which this engine cannot start a sandbox.
func newStartError(cause, fix string) error { return api.NewError(api.ReasonSandboxFailed, cause, fix) }
