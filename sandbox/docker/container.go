package docker

import (
	"cmp"
	"context"
	"io"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/pkg/stdcopy"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/engine/engineutil"
	"github.com/cordon/cordon/internal/wire"
	"github.com/cordon/cordon/sandbox/api"
)

const (
	// sandboxLabel has the sandbox's ID on each of its containers and volumes.
	sandboxLabel = "dev.cordon.sandbox"
	// shutdownTimeout bounds the wait for a container that is being killed or removed.
	shutdownTimeout     = time.Minute
	removeRetryInterval = 20 * time.Millisecond
)

func newLabels(ref engine.SandboxRef) map[string]string {
	return map[string]string{sandboxLabel: ref.ID}
}

// newGuestConfig returns the configuration of a container that runs the guest until its stdin closes.
func newGuestConfig(ref engine.SandboxRef, image string) (*container.Config, *container.HostConfig) {
	config := &container.Config{
		Image: image, Entrypoint: []string{engineutil.GuestPath}, User: "0:0", WorkingDir: "/", Labels: newLabels(ref),
		OpenStdin: true, StdinOnce: true, AttachStdin: true, AttachStdout: true, AttachStderr: true,
		NetworkDisabled: true, Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
	}
	hostConfig := &container.HostConfig{
		NetworkMode: "none", IpcMode: container.IPCModePrivate, Init: new(false),
		LogConfig: container.LogConfig{Type: "none"},
		CapDrop:   []string{"ALL"}, CapAdd: engineutil.InitCapabilities(), SecurityOpt: []string{"no-new-privileges"},
	}
	return config, hostConfig
}

// startHelper starts a guest that runs no workload, to read or write the volumes in mounts.
func (c *daemonCache) startHelper(
	ctx context.Context, ref engine.SandboxRef, mounts ...mount.Mount,
) (*attachStream, error) {
	info, err := c.getDaemonInfo(ctx)
	if err != nil {
		return nil, err
	}
	image, err := c.ensureGuestImage(ctx, info.Platform)
	if err != nil {
		return nil, err
	}
	config, hostConfig := newGuestConfig(ref, image)
	hostConfig.Mounts = mounts
	return c.daemon.runContainer(ctx, "", config, hostConfig)
}

// runContainer creates a container, attaches to it and then starts it, so that no output is lost.
func (d *daemon) runContainer(
	ctx context.Context, name string, config *container.Config, hostConfig *container.HostConfig,
) (*attachStream, error) {
	// The daemon could complete a canceled request after Remove has listed the containers.
	created, err := d.client.ContainerCreate(context.WithoutCancel(ctx), config, hostConfig, nil, nil, name)
	if err != nil {
		return nil, d.wrapError("create the container", err)
	}
	attached, err := d.client.ContainerAttach(ctx, created.ID,
		container.AttachOptions{Stream: true, Stdin: true, Stdout: true, Stderr: true})
	if err != nil {
		return nil, d.wrapError("attach to the container", err)
	}
	stream := newAttachStream(attached)
	if err := d.client.ContainerStart(ctx, created.ID, container.StartOptions{}); err != nil {
		_ = stream.Close()
		return nil, d.wrapError("start the container", err)
	}
	return stream, nil
}

// removeContainers removes the container of the sandbox ref and its helper containers.
func (d *daemon) removeContainers(ctx context.Context, ref engine.SandboxRef) error {
	filter := filters.NewArgs(filters.Arg("label", sandboxLabel+"="+ref.ID))
	containers, err := d.client.ContainerList(ctx, container.ListOptions{All: true, Filters: filter})
	for _, summary := range containers {
		err = cmp.Or(err, d.removeContainer(ctx, summary.ID))
	}
	return d.wrapError("remove the container", err)
}

func (d *daemon) removeContainer(ctx context.Context, id string) error {
	deadline := time.Now().Add(shutdownTimeout)
	for {
		err := d.client.ContainerRemove(ctx, id, container.RemoveOptions{Force: true, RemoveVolumes: true})
		if cerrdefs.IsNotFound(err) {
			return nil
		}
		// A conflict means that a removal is in progress, such as one requested by a process that was then killed.
		if !cerrdefs.IsConflict(err) || time.Now().After(deadline) {
			return err
		}
		time.Sleep(removeRetryInterval)
	}
}

// removeVolume succeeds if the volume does not exist.
func (d *daemon) removeVolume(ctx context.Context, name string) error {
	if err := d.client.VolumeRemove(ctx, name, true); !cerrdefs.IsNotFound(err) {
		return err
	}
	return nil
}

// attachStream reads a container's stdout and writes its stdin.
type attachStream struct {
	stdout   io.ReadCloser
	attached types.HijackedResponse
	stderr   engineutil.FirstLineBuffer
}

func newAttachStream(attached types.HijackedResponse) *attachStream {
	stream := &attachStream{attached: attached}
	stream.stdout = newPipeReader(func(stdout io.Writer) error {
		_, err := stdcopy.StdCopy(stdout, &stream.stderr, attached.Reader)
		return err
	})
	return stream
}

func (s *attachStream) Read(p []byte) (int, error)  { return s.stdout.Read(p) }
func (s *attachStream) Write(p []byte) (int, error) { return s.attached.Conn.Write(p) }

func (s *attachStream) Close() error {
	s.attached.Close()
	return s.stdout.Close()
}

// newPipeReader runs write in a goroutine and returns a reader of its output, which ends with its error.
func newPipeReader(write func(io.Writer) error) io.ReadCloser {
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(write(writer)) }()
	return reader
}

// sandboxContainer implements engine.Container and engine.GuestInitializer.
type sandboxContainer struct {
	daemon *daemon
	plan   *engine.Plan
	stream *attachStream
	// notes name the default limits that are not enforced.
	notes []string
}

func (s *sandboxContainer) Stream() io.ReadWriteCloser { return s.stream }

func (s *sandboxContainer) Init(ctx context.Context, guest *wire.Client) error {
	return guest.Init(ctx, engineutil.NewInitConfig(s.plan))
}

func (s *sandboxContainer) Shutdown(ctx context.Context, guest *wire.Client) (engine.ExitStatus, *engine.Diff, error) {
	status, diff, err := engineutil.Shutdown(ctx, guest, s.plan)
	status.Notes = s.notes
	if s.plan.Config.Runtime != "" {
		diff = nil // gVisor hides whiteouts, so the caller must use OpenDiff
	}
	return status, diff, err
}

func (s *sandboxContainer) Kill() {
	ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
	defer cancel()
	_ = s.daemon.client.ContainerKill(ctx, s.plan.Sandbox.ID, "KILL") // Wait reports a lost daemon
}

func (s *sandboxContainer) Wait() engine.ExitStatus {
	ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
	defer cancel()
	exited, failed := s.daemon.client.ContainerWait(ctx, s.plan.Sandbox.ID, container.WaitConditionNotRunning)
	select {
	case <-exited:
	case <-failed: //nolint:errcheck // ContainerInspect reports the cause
	}
	status := engine.ExitStatus{Notes: s.notes}
	inspected, err := s.daemon.client.ContainerInspect(ctx, s.plan.Sandbox.ID)
	switch {
	case err != nil:
		status.Err = api.NewError(api.ReasonSandboxFailed,
			"the sandbox was lost: "+s.daemon.wrapError("inspect the container", err).Error(),
			"Check that Docker is running.")
	case inspected.State.OOMKilled:
		status.Err = s.plan.NewOutOfMemoryError()
	default:
		status.Err = s.plan.NewGuestCrashError(s.stream.stderr.String())
	}
	return status
}
