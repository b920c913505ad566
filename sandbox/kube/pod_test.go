package kube

import (
	"slices"
	"testing"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"
	corev1 "k8s.io/api/core/v1"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/policy"
)

func newPodSpec(required policy.Limits) *corev1.PodSpec {
	return &newJob(&engine.Plan{Spec: &specs.Spec{}, Image: &engine.Image{}, RequiredLimits: required}).Spec.Template.Spec
}

func TestPodIsUnprivileged(t *testing.T) {
	pod := newPodSpec(policy.Limits{})
	security := pod.Containers[0].SecurityContext
	for name, holds := range map[string]bool{
		"no service account token": !*pod.AutomountServiceAccountToken,
		"no service variables":     !*pod.EnableServiceLinks,
		"no privilege escalation":  !*security.AllowPrivilegeEscalation,
		"default seccomp profile":  security.SeccompProfile.Type == corev1.SeccompProfileTypeRuntimeDefault,
		"drops capabilities":       slices.Contains(security.Capabilities.Drop, "ALL"),
		"no CAP_SYS_ADMIN":         !slices.Contains(security.Capabilities.Add, "SYS_ADMIN"),
		"only emptyDir volumes": !slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool {
			return v.EmptyDir == nil
		}),
	} {
		if !holds {
			t.Errorf("expected: %s", name)
		}
	}
}

func TestPodHasOnlyRequiredLimits(t *testing.T) {
	for required, expected := range map[policy.Limits]string{
		{}: "0 0", {Memory: 1 << 30, CPUs: 1.5}: "1Gi 1500m", {CPUs: 0.0001}: "0 1m",
	} {
		limits := newPodSpec(required).Containers[0].Resources.Limits
		if actual := limits.Memory().String() + " " + limits.Cpu().String(); actual != expected {
			t.Errorf("%+v: got %q, expected %q", required, actual, expected)
		}
	}
}

func TestFindInjected(t *testing.T) {
	for expected, mutate := range map[string]func(*corev1.PodSpec){
		"":                      func(p *corev1.PodSpec) { p.NodeName = "node" },
		"the node's namespaces": func(p *corev1.PodSpec) { p.HostPID = true },
		"another container":     func(p *corev1.PodSpec) { p.InitContainers = p.Containers },
		"a volume": func(p *corev1.PodSpec) {
			p.Containers[0].VolumeMounts = append(p.Containers[0].VolumeMounts, corev1.VolumeMount{Name: "token"})
		},
		"variables": func(p *corev1.PodSpec) { p.Containers[0].Env = []corev1.EnvVar{{Name: "A"}} },
	} {
		admitted := newPodSpec(policy.Limits{})
		mutate(admitted)
		if actual := findInjected(newPodSpec(policy.Limits{}), admitted); actual != expected {
			t.Errorf("got %q, expected %q", actual, expected)
		}
	}
}

func TestDiagnoseEvents(t *testing.T) {
	for _, test := range []struct {
		reason, message string
		waited          time.Duration
		isError         bool
	}{
		{"FailedCreate", "violates PodSecurity", 0, true},
		{"FailedCreate", "exceeded quota", time.Minute, false},
		{"FailedScheduling", "didn't match node selector", time.Second, false},
		{"FailedScheduling", "didn't match node selector", time.Minute, true},
		{"FailedScheduling", "Insufficient memory", time.Minute, false},
		{"FailedScheduling", "Insufficient memory", time.Hour, true},
	} {
		events := []corev1.Event{{Type: corev1.EventTypeWarning, Reason: test.reason, Message: test.message}}
		if err := diagnoseEvents(events, &corev1.Pod{}, test.waited); (err != nil) != test.isError {
			t.Errorf("%+v: got %v", test, err)
		}
	}
}
