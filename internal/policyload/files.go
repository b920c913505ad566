package policyload

import (
	"os"
	"path/filepath"

	"github.com/cordon/cordon/internal/gateway"
	"github.com/cordon/cordon/internal/trust"
	"github.com/cordon/cordon/internal/yamlconf"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

// Files are the policy layers that do not depend on a request, as they were at one time. An absent file is an
// empty layer.
type Files struct {
	loader           *Loader
	ceiling          *policy.Ceiling
	user, repository *policy.Layer
	// trustRequest holds what the repository's file grants, as opposed to restricts.
	trustRequest trust.Request
}

// Build returns the policy of request, with the rights in grants that its agent needs. It checks the ceiling.
// It does not check trust; see RequireTrust.
func (f *Files) Build(request *api.Request, grants policy.Grants) (*policy.Policy, error) {
	layers, err := f.listLayers(request, grants)
	if err != nil {
		return nil, err
	}
	if err := f.checkCeiling(request); err != nil {
		return nil, err
	}
	return policy.New(policy.Options{
		Ceiling:   f.ceiling,
		Presets:   gateway.NewPresetResolver(os.Environ(), f.loader.Tree.GetCacheDir()),
		Defaults:  GetDefaultLimits(),
		Workspace: f.loader.describeWorkspace(),
	}, layers...)
}

// listLayers returns the layers of request, weakest first.
func (f *Files) listLayers(request *api.Request, grants policy.Grants) ([]*policy.Layer, error) {
	layers := []*policy.Layer{f.user, f.repository}
	if request.PolicyFile != "" {
		path := f.loader.Tree.ResolvePath(request.PolicyFile)
		file, err := yamlconf.Read(path)
		if err != nil {
			return nil, err
		}
		extra, err := f.loader.parseLayer(file, filepath.Dir(path))
		if err != nil {
			return nil, err
		}
		layers = append(layers, extra)
	}
	// The grants follow the files, so that an agent's host joins a secret that the files define.
	granted, err := grants.ToLayer()
	if err != nil {
		return nil, err
	}
	flags, err := policy.Flags{
		Allow:     request.Allow,
		Secrets:   request.Secrets,
		Env:       request.Env,
		Include:   request.Include,
		Export:    request.Export,
		HostPorts: request.HostPorts,
		Limits:    request.Limits,
	}.ToLayer()
	if err != nil {
		return nil, err
	}
	layers = append(layers, granted, flags)
	if request.Tighten == "" {
		return layers, nil
	}
	restrictions, err := parseRestrictions(request.Tighten, layers)
	return append(layers, restrictions), err
}

// parseRestrictions parses source as a policy that grants nothing beyond the layers under it.
func parseRestrictions(source string, under []*policy.Layer) (*policy.Layer, error) {
	parsed, err := ParseLayer("the request's policy", []byte(source), "")
	if err != nil {
		return nil, err
	}
	escalations := parsed.ListEscalations(GetDefaultLimits(), under...)
	if len(escalations) == 0 {
		return parsed, nil
	}
	first := escalations[0]
	return nil, &policy.Error{
		Source:  first.Source,
		Problem: first.Key + ": " + first.Value + " allows more, and this policy may only tighten",
		Fix:     "Leave it out. Only the user can allow more, in a policy file.",
	}
}
