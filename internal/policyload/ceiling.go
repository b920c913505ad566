package policyload

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/gateway"
	"github.com/cordon/cordon/internal/yamlconf"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

const (
	// ceilingDir is fixed: no variable, flag or option may move the ceiling.
	ceilingDir = "/etc/cordon"
	// ceilingSearchPath resolves the ceiling's presets with the machine's tools, and none that the user can write.
	ceilingSearchPath = "PATH=/usr/local/go/bin:/usr/local/bin:/usr/bin:/bin"
)

// ReadCeiling returns the administrator's bound on every run. Without a file, it bounds nothing.
func ReadCeiling() (*policy.Ceiling, error) { return readCeiling(&parseCache[*policy.Ceiling]{}) }

func readCeiling(cache *parseCache[*policy.Ceiling]) (*policy.Ceiling, error) {
	file, err := yamlconf.Find(ceilingDir, yamlconf.PolicyFileName)
	if err != nil || file == nil {
		return &policy.Ceiling{}, err
	}
	return cache.get(file.Name, file.Data, func() (*policy.Ceiling, error) {
		ceiling, err := ParseCeiling(file.Name, file.Data)
		if err != nil {
			return nil, err
		}
		ceiling.Presets = gateway.NewPresetResolver([]string{ceilingSearchPath}, "")
		return ceiling, nil
	})
}

// checkCeiling refuses what request asks for outside its policy. The engine and the image are checked where they
// are chosen.
func (f *Files) checkCeiling(request *api.Request) error {
	if f.ceiling.File == "" {
		return nil
	}
	var errs []error
	if request.Agent != nil {
		errs = append(errs, f.ceiling.CheckAgent(strings.ToLower(request.Agent.Name)))
	}
	if len(request.Hooks) > 0 {
		errs = append(errs, f.ceiling.CheckHooks())
	}
	for _, mount := range slices.Concat(request.Mounts, request.Toolchains) {
		absolute := f.loader.Tree.ResolvePath(mount)
		resolved, _ := filepath.EvalSymlinks(absolute)
		errs = append(errs, f.ceiling.CheckMount(cmp.Or(resolved, absolute)))
	}
	for _, port := range request.Publish {
		errs = append(errs, f.ceiling.CheckPublish(port.Host))
	}
	return cmp.Or(errs...)
}

// CheckEngine fails if the ceiling forbids the engine name, or the runtime that config selects for it.
func (f *Files) CheckEngine(name string, config api.EngineConfig) error {
	var runtimeName string
	switch name {
	case "docker":
		runtimeName = config.Runtime
	case "kube":
		runtimeName = config.Kube.RuntimeClass
	}
	return cmp.Or(f.ceiling.CheckEngine(name), f.ceiling.CheckRuntime(cmp.Or(runtimeName, "default")))
}
