package kube

import (
	"cmp"
	"fmt"
	"maps"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/engine/engineutil"
	"github.com/cordon/cordon/internal/wire"
)

const (
	sandboxLabel       = "cordon.dev/sandbox"
	containerName      = "sandbox"
	defaultGracePeriod = time.Hour
	// maxUploadPolls is how many times PID 1 checks for the guest executable: ten minutes at 20 ms each.
	maxUploadPolls = 30_000
)

// bootstrapScript waits until the guest is uploaded to $0, then execs it with the grace period $1.
var bootstrapScript = fmt.Sprintf(
	`n=0; until [ -x "$0" ]; do [ $((n += 1)) -lt %d ] || exit 0; `+
		`sleep 0.02 || sleep 1; done; exec "$0" pod "$1"`, maxUploadPolls)

// newJob wraps the pod in a job only so that the cluster deletes it once the
// guest has had no client for the grace period.
func newJob(plan *engine.Plan) *batchv1.Job {
	config := plan.Config.Kube
	labels := map[string]string{sandboxLabel: plan.Sandbox.ID, "app.kubernetes.io/managed-by": "cordon"}
	pod := corev1.PodSpec{
		Hostname: plan.Spec.Hostname, RestartPolicy: corev1.RestartPolicyOnFailure,
		TerminationGracePeriodSeconds: new(int64(1)),
		AutomountServiceAccountToken:  new(false), EnableServiceLinks: new(false),
		NodeSelector: map[string]string{corev1.LabelOSStable: "linux", corev1.LabelArchStable: getNodeArch(config)},
		Containers:   []corev1.Container{newContainer(plan)},
	}
	maps.Copy(pod.NodeSelector, config.NodeSelector)
	if config.RuntimeClass != "" {
		pod.RuntimeClassName = &config.RuntimeClass
	}
	for _, name := range config.PullSecrets {
		pod.ImagePullSecrets = append(pod.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
	}
	addVolume := func(name string, medium corev1.StorageMedium, paths ...string) {
		volume := corev1.Volume{Name: name, EmptyDir: &corev1.EmptyDirVolumeSource{Medium: medium}}
		pod.Volumes = append(pod.Volumes, volume)
		for _, path := range paths {
			mount := corev1.VolumeMount{Name: name, MountPath: path}
			pod.Containers[0].VolumeMounts = append(pod.Containers[0].VolumeMounts, mount)
		}
	}
	addVolume("guest", corev1.StorageMediumDefault, wire.ProgramDir)
	addVolume("shm", corev1.StorageMediumMemory, "/dev/shm")
	addVolume(wire.HomeLayer, corev1.StorageMediumDefault, plan.Home.Path, wire.LayersDir+"/"+wire.HomeLayer)
	addVolume(wire.WorkLayer, corev1.StorageMediumDefault, plan.Work.Path, wire.LayersDir+"/"+wire.WorkLayer)
	return &batchv1.Job{
		Name: plan.Sandbox.ID, Labels: labels,
		Spec: batchv1.JobSpec{
			TTLSecondsAfterFinished: new(int32(0)),
			Template: corev1.PodTemplateSpec{
				// Eviction would lose the changes, and a service mesh's sidecar needs a network.
				ObjectMeta: metav1.ObjectMeta{Labels: labels, Annotations: map[string]string{
					"cluster-autoscaler.kubernetes.io/safe-to-evict": "false", "sidecar.istio.io/inject": "false",
				}},
				Spec: pod,
			},
		},
	}
}

func newContainer(plan *engine.Plan) corev1.Container {
	capabilities := &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}
	for _, name := range engineutil.InitCapabilities() {
		capabilities.Add = append(capabilities.Add, corev1.Capability(name))
	}
	// Kubernetes treats a limit as a request too, so default limits are omitted.
	limits := corev1.ResourceList{}
	if memory := plan.RequiredLimits.Memory; memory > 0 {
		limits[corev1.ResourceMemory] = *resource.NewQuantity(memory, resource.BinarySI)
	}
	if cpus := plan.RequiredLimits.CPUs; cpus > 0 {
		limits[corev1.ResourceCPU] = *resource.NewMilliQuantity(max(int64(cpus*1000), 1), resource.DecimalSI)
	}
	script := strings.ReplaceAll(bootstrapScript, "$", "$$") // Kubernetes expands $(NAME) in a command
	gracePeriod := cmp.Or(plan.Config.Kube.Grace, defaultGracePeriod)
	return corev1.Container{
		Name: containerName, Image: plan.Image.Ref, ImagePullPolicy: corev1.PullIfNotPresent, WorkingDir: "/",
		Command:   []string{"/bin/sh", "-c", script, engineutil.GuestPath, gracePeriod.String()},
		Resources: corev1.ResourceRequirements{Limits: limits},
		SecurityContext: &corev1.SecurityContext{
			RunAsUser: new(int64(0)), RunAsGroup: new(int64(0)),
			AllowPrivilegeEscalation: new(false), Capabilities: capabilities,
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}
}
