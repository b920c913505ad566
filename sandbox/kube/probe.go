package kube

import (
	"context"
	"encoding/json"
	"path"

	"github.com/cordon/cordon/sandbox/api"
)

// Probe checks the user's RBAC permissions. It starts no pod, because that would need an image.
func (e *kubeEngine) Probe(ctx context.Context, config api.EngineConfig) []api.CheckResult {
	c, err := e.getConfiguredCluster(config.Kube)
	if err != nil {
		return []api.CheckResult{api.NewCheckResult("cluster", "", api.CheckFailed, err)}
	}
	for _, required := range []permission{
		{Verb: "create", Group: "batch", Resource: "jobs"}, {Verb: "delete", Group: "batch", Resource: "jobs"},
		{Verb: "list", Resource: "pods"}, {Verb: "watch", Resource: "pods"}, {Verb: "list", Resource: "events"},
		{Verb: "create", Resource: "pods", Subresource: "exec"},
	} {
		err = c.checkPermission(ctx, required)
		if err != nil {
			break
		}
	}
	detail := c.config.Host + " lets you run sandboxes in the namespace " + c.Namespace
	return []api.CheckResult{api.NewCheckResult("cluster", detail, api.CheckFailed, err)}
}

// permission is the resourceAttributes of a SelfSubjectAccessReview.
type permission struct {
	Namespace   string `json:"namespace"`
	Verb        string `json:"verb"`
	Group       string `json:"group"`
	Resource    string `json:"resource"`
	Subresource string `json:"subresource"`
}

func (c *cluster) checkPermission(ctx context.Context, required permission) error {
	required.Namespace = c.Namespace
	attributes, _ := json.Marshal(required)
	response, err := c.core.Post().AbsPath("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews").
		Timeout(requestTimeout).SetHeader("Content-Type", "application/json").
		Body([]byte(`{"spec":{"resourceAttributes":` + string(attributes) + `}}`)).DoRaw(ctx)
	var review struct{ Status struct{ Allowed bool } }
	if err == nil {
		err = json.Unmarshal(response, &review)
	}
	if err == nil && !review.Status.Allowed {
		action := required.Verb + " " + path.Join(required.Resource, required.Subresource)
		return api.NewMissingDependencyError("you may not "+action+" in the namespace "+c.Namespace, c.suggestRole())
	}
	return c.wrapError("check your permissions", err)
}
