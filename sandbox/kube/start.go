package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/engine/engineutil"
	"github.com/cordon/cordon/internal/layer"
	"github.com/cordon/cordon/internal/wire"
	"github.com/cordon/cordon/sandbox/api"
)

func (e *kubeEngine) Start(ctx context.Context, plan *engine.Plan) (engine.Container, error) {
	if plan.RequiredLimits.Pids > 0 {
		return nil, engineutil.NewUnenforceableLimitError("process",
			"Kubernetes sets it for a node, with the kubelet's podPidsLimit, and not for a pod")
	}
	program, err := engineutil.FindGuestBinary("linux/" + getNodeArch(plan.Config.Kube))
	if err != nil {
		return nil, err
	}
	c, err := e.getConfiguredCluster(plan.Config.Kube)
	if err != nil {
		return nil, err
	}
	if err := engine.SaveState(plan.Sandbox, c.clusterRef); err != nil {
		return nil, fmt.Errorf("save cluster reference: %w", err)
	}
	job := newJob(plan)
	created := c.batch.Post().Namespace(c.Namespace).Resource("jobs").Body(job).
		Timeout(requestTimeout).Do(context.WithoutCancel(ctx))
	if err := created.Error(); err != nil {
		if _, isUnreachable := errors.AsType[*net.OpError](err); isUnreachable {
			_ = os.RemoveAll(plan.Sandbox.Dir) // no job exists, so Remove must not need the cluster
		}
		return nil, c.wrapError("create the job", err)
	}
	running, err := c.waitUntilRunning(ctx, plan.Sandbox)
	if err != nil {
		return nil, err
	}
	if injected := findInjected(&job.Spec.Template.Spec, &running.Spec); injected != "" {
		return nil, newPodStartError("the cluster changed it", "it was given "+injected+", which policy does not grant",
			"Exempt the namespace from that webhook.")
	}
	stream, err := c.connectToGuest(ctx, running.Name, &program)
	if err != nil {
		return nil, err
	}
	started := &pod{cluster: c, plan: plan, name: running.Name, stream: stream, image: plan.Image.Ref}
	_, digest, hasDigest := strings.Cut(getContainerStatus(running).ImageID, "sha256:")
	if hasDigest && !strings.Contains(started.image, "@") {
		started.image += "@sha256:" + digest
	}
	return started, nil
}

// findInjected describes what an admission webhook added to requested that the workload could access, or returns "".
func findInjected(requested, actual *corev1.PodSpec) string {
	switch {
	case actual.HostNetwork || actual.HostPID || actual.HostIPC:
		return "the node's namespaces"
	case len(actual.Containers) > 1 || len(actual.InitContainers) > 0:
		return "another container"
	case len(actual.Containers[0].VolumeMounts) != len(requested.Containers[0].VolumeMounts):
		return "a volume"
	case len(actual.Containers[0].Env) > 0 || len(actual.Containers[0].EnvFrom) > 0:
		return "variables"
	}
	return ""
}

// pod is a started sandbox.
type pod struct {
	*cluster
	plan   *engine.Plan
	name   string
	stream *execStream
	image  string
}

func (p *pod) Stream() io.ReadWriteCloser { return p.stream }

func (p *pod) Init(ctx context.Context, guest *wire.Client) error {
	config := engineutil.NewInitConfig(p.plan)
	config.NoOverlay = true
	config.DisableInterfaces = true
	if err := guest.Init(ctx, config); err != nil {
		return err
	}
	for _, overlay := range []engine.OverlayMount{p.plan.Home, p.plan.Work} {
		for _, lowerDir := range slices.Backward(overlay.LowerDirs) {
			if err := uploadLowerDir(ctx, guest, lowerDir, overlay.Path); err != nil {
				return fmt.Errorf("upload %s: %w", overlay.Path, err)
			}
		}
	}
	return nil
}

func uploadLowerDir(ctx context.Context, guest *wire.Client, lowerDir engine.LowerDir, targetDir string) error {
	dir, err := layer.OpenUpper(lowerDir.Dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	archive := layer.Pack(ctx, dir, layer.IncludeAll)
	defer archive.Close()
	return guest.ExtractArchive(ctx, targetDir, nil, archive)
}

func (p *pod) Shutdown(ctx context.Context, guest *wire.Client) (engine.ExitStatus, *engine.Diff, error) {
	exitStatus, layers, err := engineutil.Shutdown(ctx, guest, p.plan)
	exitStatus.Image = p.image
	return exitStatus, layers, err
}

// Kill closes the stream, which makes the guest kill the workload. The pod stays, because it holds the changes.
func (p *pod) Kill() { _ = p.stream.Close() }

// Wait is called only if the guest did not shut down normally, so it polls the pod's status for the cause.
func (p *pod) Wait() engine.ExitStatus {
	const maxPolls = 6
	const pollInterval = 500 * time.Millisecond // the kubelet reports once a second
	for range maxPolls {
		pods, err := p.listPods(context.Background(), p.plan.Sandbox)
		// Ignore a replacement pod that the job controller created.
		pods = slices.DeleteFunc(pods, func(other corev1.Pod) bool { return other.Name != p.name })
		switch {
		case err != nil:
			return engine.ExitStatus{Err: err}
		case len(pods) == 0 || pods[0].DeletionTimestamp != nil || pods[0].Status.Phase == corev1.PodFailed:
			return engine.ExitStatus{Err: api.NewError(api.ReasonSandboxFailed,
				"the pod was deleted or evicted, and its changes with it",
				"Check the cluster's events, and run it again.")}
		}
		if terminated := getTermination(&pods[0]); terminated != nil && terminated.Reason == "OOMKilled" {
			return engine.ExitStatus{Err: p.plan.NewOutOfMemoryError()}
		}
		time.Sleep(pollInterval)
	}
	return engine.ExitStatus{}
}
