package kube

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

const (
	// startTimeout allows for pulling a large image, and for a full cluster to free capacity or scale up.
	startTimeout = 15 * time.Minute
	// eventPollInterval is how often a pending pod's events are read.
	eventPollInterval = 2 * time.Second
	// scaleUpTimeout is how long an autoscaler gets to announce a node for an unschedulable pod.
	scaleUpTimeout = 20 * time.Second
)

// waitUntilRunning returns the pod of sandboxRef once its container is running, or an error if it cannot start.
func (c *cluster) waitUntilRunning(ctx context.Context, sandboxRef engine.SandboxRef) (*corev1.Pod, error) {
	start := time.Now()
	ticker := time.NewTicker(eventPollInterval)
	defer ticker.Stop()
	var pod *corev1.Pod
	var watcher watch.Interface
	for {
		if watcher == nil {
			var err error
			watcher, err = c.newPodsRequest(sandboxRef).Param("watch", "true").Watch(ctx)
			if err != nil {
				return nil, cmp.Or(context.Cause(ctx), c.wrapError("watch pods", err))
			}
			defer watcher.Stop()
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-ticker.C:
			if err := c.checkEvents(ctx, sandboxRef, pod, time.Since(start)); err != nil {
				return nil, err
			}
		case event, isOpen := <-watcher.ResultChan():
			if !isOpen { // the API server closes watches periodically
				watcher = nil
				time.Sleep(eventPollInterval / 10)
				continue
			}
			updated, isPod := event.Object.(*corev1.Pod)
			if !isPod {
				continue
			}
			pod = updated
			if running, err := checkPodStatus(pod); running || err != nil {
				return pod, err
			}
		}
	}
}

func getContainerStatus(pod *corev1.Pod) corev1.ContainerStatus {
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == containerName {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

// getTermination returns the current or else the previous termination of the sandbox's container, or nil.
func getTermination(pod *corev1.Pod) *corev1.ContainerStateTerminated {
	status := getContainerStatus(pod)
	return cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
}

// checkPodStatus reports whether the container is running. It returns an error if it never will be.
func checkPodStatus(pod *corev1.Pod) (running bool, err error) {
	const imageFix = "On Kubernetes an image needs /bin/sh, sleep, head, chmod and mv."
	status := getContainerStatus(pod)
	if terminated := getTermination(pod); terminated != nil && terminated.Reason == "StartError" {
		return false, newPodStartError(terminated.Reason, terminated.Message, imageFix)
	}
	switch waiting := status.State.Waiting; {
	case pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded:
		return false, newPodStartError(cmp.Or(pod.Status.Reason, "it exited"), pod.Status.Message,
			"Check the cluster's events.")
	case waiting == nil:
	case strings.Contains(waiting.Reason, "Image"):
		return false, newPodStartError(waiting.Reason, waiting.Message,
			"Check the image's name, and the `kube.pull_secrets` setting.")
	case strings.HasSuffix(waiting.Reason, "Error"):
		return false, newPodStartError(waiting.Reason, waiting.Message, imageFix)
	}
	return status.State.Running != nil, nil
}

// checkEvents passes the events of pod, or of the job if pod is nil, to diagnoseEvents.
func (c *cluster) checkEvents(
	ctx context.Context, sandboxRef engine.SandboxRef, pod *corev1.Pod, waited time.Duration,
) error {
	name := sandboxRef.ID
	if pod != nil {
		name = pod.Name
	}
	var events corev1.EventList
	_ = c.core.Get().Namespace(c.Namespace).Resource("events").
		Param("fieldSelector", "involvedObject.name="+name).Do(ctx).Into(&events)
	return diagnoseEvents(events.Items, pod, waited)
}

// diagnoseEvents returns an error if events show that pod, which may be nil, cannot start.
// Waiting for quota or capacity is not an error until waited exceeds startTimeout.
func diagnoseEvents(events []corev1.Event, pod *corev1.Pod, waited time.Duration) error {
	isScalingUp := slices.ContainsFunc(events, func(e corev1.Event) bool {
		return e.Reason == "TriggeredScaleUp" || e.Reason == "Nominated"
	})
	isUnscheduled := pod != nil && pod.Spec.NodeName == "" && !isScalingUp && waited > scaleUpTimeout
	lastWarning := corev1.Event{Reason: "timed out after " + startTimeout.String()}
	for _, event := range events {
		if event.Type != corev1.EventTypeWarning {
			continue
		}
		lastWarning = event
		// Events have no structured cause, so only their text identifies a lack of capacity.
		isFull := strings.Contains(event.Message, "exceeded quota") ||
			strings.Contains(event.Message, "Too many pods") ||
			strings.Contains(event.Message, "Insufficient") && !strings.Contains(event.Message, "not helpful")
		switch {
		case event.Reason == "FailedCreate" && !isFull:
			return newPodStartError(event.Reason, event.Message,
				"The namespace needs the Pod Security level privileged. Check the `kube` settings too.")
		case event.Reason == "FailedScheduling" && !isFull && isUnscheduled:
			return newPodStartError("Unschedulable", event.Message,
				"Check the limits, and the `kube.node_selector` setting.")
		}
	}
	if waited > startTimeout {
		return newPodStartError(lastWarning.Reason, lastWarning.Message,
			"Check the cluster's events, or request less with --jobs, --memory and --cpus.")
	}
	return nil
}

func newPodStartError(reason, message, fix string) error {
	cause := "the pod did not start: " + reason + ": " + textutil.Truncate(message, 600)
	return api.NewError(api.ReasonSandboxFailed, strings.TrimRight(cause, ":. "), fix)
}
