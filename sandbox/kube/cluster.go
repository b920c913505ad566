package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

// clusterRef is the stored state with which a later process finds a pod, regardless of its own configuration.
type clusterRef struct {
	// Files is the value of KUBECONFIG.
	Files     string `json:"Files"`
	Context   string `json:"Context"`
	Namespace string `json:"Namespace"`
}

// cluster is a client for one namespace. It uses plain REST clients, because a
// clientset would slow down the start of every cordon command.
type cluster struct {
	clusterRef
	config      *rest.Config
	core, batch *rest.RESTClient
}

// newCluster loads the kubeconfig for ref, and fills in its default context and namespace.
func newCluster(ref clusterRef) (*cluster, error) {
	klog.SetSlogLogger(slog.New(slog.DiscardHandler)) // keep client-go's logs off the user's stderr
	rules := &clientcmd.ClientConfigLoadingRules{
		Precedence: filepath.SplitList(cmp.Or(ref.Files, clientcmd.RecommendedHomeFile)),
	}
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules,
		&clientcmd.ConfigOverrides{CurrentContext: ref.Context})
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, api.NewMissingDependencyError("no Kubernetes cluster is configured",
			"Point KUBECONFIG at a kubeconfig file.")
	}
	if err != nil {
		return nil, api.NewMissingDependencyError("the kubeconfig cannot be used: "+err.Error(),
			"Check KUBECONFIG and the `kube.context` setting.")
	}
	raw, _ := loader.RawConfig()
	namespace, _, _ := loader.Namespace()
	ref.Context = cmp.Or(ref.Context, raw.CurrentContext)
	ref.Namespace = cmp.Or(ref.Namespace, namespace)
	config.QPS = -1 // no client-side rate limit, because the API server has its own
	config.UserAgent = "cordon"
	config.WarningHandler = rest.NoWarnings{}

	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), batchv1.AddToScheme(scheme)); err != nil {
		return nil, fmt.Errorf("register Kubernetes types: %w", err)
	}
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	newClient := func(path string, version schema.GroupVersion) (*rest.RESTClient, error) {
		groupConfig := rest.CopyConfig(config)
		groupConfig.APIPath = path
		groupConfig.GroupVersion = &version
		return rest.RESTClientFor(groupConfig)
	}
	c := &cluster{clusterRef: ref, config: config}
	c.core, err = newClient("/api", corev1.SchemeGroupVersion)
	if err == nil {
		c.batch, err = newClient("/apis", batchv1.SchemeGroupVersion)
	}
	if err != nil {
		return nil, api.NewMissingDependencyError("the kubeconfig cannot be used: "+err.Error(),
			"Check it with `kubectl get pods`.")
	}
	return c, nil
}

func (c *cluster) newPodsRequest(sandboxRef engine.SandboxRef) *rest.Request {
	return c.core.Get().Namespace(c.Namespace).Resource("pods").Param("labelSelector", sandboxLabel+"="+sandboxRef.ID)
}

func (c *cluster) listPods(ctx context.Context, sandboxRef engine.SandboxRef) ([]corev1.Pod, error) {
	var list corev1.PodList
	err := c.newPodsRequest(sandboxRef).Timeout(requestTimeout).Do(ctx).Into(&list)
	return list.Items, c.wrapError("list pods", err)
}

const requestTimeout = 30 * time.Second

// wrapError adds the failed operation and a fix to err. It returns nil and an *api.Error unchanged.
func (c *cluster) wrapError(operation string, err error) error {
	if _, hasFix := errors.AsType[*api.Error](err); err == nil || hasFix {
		return err
	}
	fix := "Check that the cluster is reachable, with `kubectl get pods`."
	if apierrors.IsForbidden(err) {
		fix = c.suggestRole()
	} else if apierrors.IsNotFound(err) || apierrors.IsInvalid(err) {
		fix = "Check the `kube` settings."
	}
	cause := "Kubernetes: cannot " + operation + ": " + textutil.Truncate(err.Error(), 600)
	return api.NewError(api.ReasonSandboxFailed, cause, fix)
}

func (c *cluster) suggestRole() string {
	return "Ask for the role in Cordon's docs/examples/rbac.yml, in the namespace " + c.Namespace + "."
}
