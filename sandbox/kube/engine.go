// Package kube implements the engine that runs each sandbox as a pod. The cluster does
// the scheduling; policy, secrets and results stay on the client.
package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/engine/engineutil"
	"github.com/cordon/cordon/sandbox/api"
)

// kubeEngine caches a client for each cluster that it has used.
type kubeEngine struct {
	mu       sync.Mutex
	clusters map[clusterRef]*cluster
}

// New returns the engine. It selects the cluster as kubectl does.
func New() api.Engine { return &kubeEngine{clusters: map[clusterRef]*cluster{}} }

func (*kubeEngine) Name() string { return "kube" }

func (e *kubeEngine) getCluster(ref clusterRef) (*cluster, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if c := e.clusters[ref]; c != nil {
		return c, nil
	}
	c, err := newCluster(ref)
	if err != nil {
		return nil, err
	}
	e.clusters[ref] = c
	return c, nil
}

func (e *kubeEngine) getConfiguredCluster(config api.KubeConfig) (*cluster, error) {
	// Store absolute paths, because the command that recovers a run may have another working directory.
	files := filepath.SplitList(os.Getenv("KUBECONFIG"))
	files = slices.DeleteFunc(files, func(file string) bool { return file == "" })
	for i := range files {
		absolute, err := filepath.Abs(files[i])
		if err != nil {
			return nil, fmt.Errorf("resolve KUBECONFIG: %w", err)
		}
		files[i] = absolute
	}
	return e.getCluster(clusterRef{
		Files:     strings.Join(files, string(filepath.ListSeparator)),
		Context:   config.Context,
		Namespace: config.Namespace,
	})
}

func (e *kubeEngine) getStoredCluster(sandboxRef engine.SandboxRef) (*cluster, error) {
	ref, err := engine.LoadState[clusterRef](sandboxRef)
	if err != nil {
		return nil, err
	}
	return e.getCluster(ref)
}

// getNodeArch returns the architecture in the node selector of config, or else the client's.
func getNodeArch(config api.KubeConfig) string {
	return cmp.Or(config.NodeSelector[corev1.LabelArchStable], runtime.GOARCH)
}

func (e *kubeEngine) GetCapabilities(_ context.Context, config api.EngineConfig) (engine.Capabilities, error) {
	_, err := e.getConfiguredCluster(config.Kube)
	return engine.Capabilities{Form: engine.FormReference, Platform: "linux/" + getNodeArch(config.Kube)}, err
}

func (e *kubeEngine) OpenDiff(ctx context.Context, sandboxRef engine.SandboxRef) (*engine.Diff, error) {
	c, err := e.getStoredCluster(sandboxRef)
	if err != nil {
		return nil, err
	}
	pods, err := c.listPods(ctx, sandboxRef)
	if err != nil {
		return nil, err
	}
	for _, pod := range pods {
		if pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil {
			continue
		}
		// After an OOM kill, the container restarts with the same volumes.
		if _, err := c.waitUntilRunning(ctx, sandboxRef); err != nil {
			return nil, err
		}
		stream, err := c.connectToGuest(ctx, pod.Name, nil)
		if errors.Is(err, errNoGuest) {
			continue
		}
		if err != nil {
			return nil, err
		}
		return engineutil.OpenLayers(ctx, stream)
	}
	return nil, engine.ErrSandboxNotFound
}

func (e *kubeEngine) Remove(ctx context.Context, sandboxRef engine.SandboxRef) error {
	c, err := e.getStoredCluster(sandboxRef)
	if err == nil {
		err = c.batch.Delete().Namespace(c.Namespace).Resource("jobs").Name(sandboxRef.ID).
			Param("propagationPolicy", "Background").Do(ctx).Error()
	}
	// A user who is forbidden to delete jobs could not have created this one.
	if err != nil && !errors.Is(err, engine.ErrSandboxNotFound) &&
		!apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return c.wrapError("delete the job", err)
	}
	return os.RemoveAll(sandboxRef.Dir)
}
