// Package engine defines the interface that the native, Docker and Kubernetes engines implement, and the Plan that
// they take.
package engine

import (
	"context"
	"errors"
	"io"

	"github.com/cordon/cordon/internal/layer"
	"github.com/cordon/cordon/internal/wire"
	"github.com/cordon/cordon/sandbox/api"
)

// Engine provides isolation. It starts the guest with a byte stream to it, and retains what the sandbox writes. The
// caller implements everything else, once for all engines.
type Engine interface {
	Name() string
	// GetCapabilities returns the features that a plan may use. It is fast, and fails if the engine is unreachable.
	GetCapabilities(ctx context.Context, config api.EngineConfig) (Capabilities, error)
	// Probe checks each of the engine's requirements, for `cordon doctor`.
	Probe(ctx context.Context, config api.EngineConfig) []api.CheckResult
	// Start starts the guest. If it fails, no workload has run, and the caller must still call Remove. ctx bounds
	// only the start.
	Start(ctx context.Context, plan *Plan) (Container, error)
	// OpenDiff returns what the exited sandbox ref wrote, or ErrSandboxNotFound. It works from any process, and
	// after a crash.
	OpenDiff(ctx context.Context, ref SandboxRef) (*Diff, error)
	// Remove deletes all resources of the sandbox ref. It is idempotent.
	Remove(ctx context.Context, ref SandboxRef) error
}

// ErrSandboxNotFound means that a sandbox has no remaining state. It is distinct from fs.ErrNotExist, so that an
// unrelated missing file never causes a run's work to be abandoned.
var ErrSandboxNotFound = errors.New("the sandbox no longer exists")

// Capabilities tell the caller how to prepare a plan for an engine.
type Capabilities struct {
	// SupportsHostPaths is set if host directories can be mounted, which the host image requires.
	SupportsHostPaths bool
	Form              ImageForm
	// Platform is the sandbox's OS and architecture, such as linux/amd64.
	Platform string
}

// ImageForm is the form in which an engine takes an image.
type ImageForm uint8

// The image forms, each with the fields that it uses.
const (
	FormUnpacked  ImageForm = iota // Image.RootFS
	FormDaemon                     // Image.Ref, or Image.Archive to load
	FormReference                  // Image.Ref, which the engine pulls
)

// Container is a sandbox whose guest has been started.
type Container interface {
	// Stream returns the connection to the guest. Closing it makes the guest kill all processes and exit.
	Stream() io.ReadWriteCloser
	// Kill terminates every process in the sandbox immediately.
	Kill()
	// Wait returns after the last process in the sandbox has exited.
	Wait() ExitStatus
}

// GuestInitializer is a Container that a container runtime created. Its guest completes the initialization,
// monitors the limits, and serves the Diff after the workload exits.
type GuestInitializer interface {
	// Init must precede every other request to guest.
	Init(ctx context.Context, guest *wire.Client) error
	// Shutdown makes guest terminate the workload, and replaces Kill and Wait. The Diff can be read while the stream
	// is open. If it is nil, the caller must use Engine.OpenDiff.
	Shutdown(ctx context.Context, guest *wire.Client) (ExitStatus, *Diff, error)
}

// ExitStatus describes how a container exited.
type ExitStatus struct {
	// Err is set if the sandbox, not the workload, caused the exit: a limit (ReasonOutOfMemory, ReasonLimit), a
	// failed initialization or an unreachable daemon.
	Err error
	// Notes name the default limits that could not be enforced.
	Notes []string
	// Image is the reference pinned by digest, if only the engine could resolve it.
	Image string
}

// Diff has the upper layers of a sandbox's workspace and home directory.
type Diff struct {
	Work, Home layer.Reader
	io.Closer
	// Local is set if the layers are in the state directory.
	Local *LocalDiff
}

// LocalDiff lets a caller free the disk space of a Diff's files.
type LocalDiff struct {
	WorkDir, HomeDir string
	// RemoveScratch deletes what the sandbox wrote elsewhere, such as in /tmp and in caches.
	RemoveScratch func() error
}

// NewGuestDiff returns the Diff that guest serves after its shutdown. Closing the Diff closes closer.
func NewGuestDiff(guest *wire.Client, closer io.Closer) *Diff {
	return &Diff{Work: guest.OpenLayer(wire.WorkLayer), Home: guest.OpenLayer(wire.HomeLayer), Closer: closer}
}
