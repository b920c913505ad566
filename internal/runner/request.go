package runner

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/worktree"
	"github.com/cordon/cordon/sandbox/api"
)

// normalizeRequest makes the paths of request absolute, replaces the rights of a stored request with the current
// ones, and refuses the settings that cannot work on this machine.
func (r *Runner) normalizeRequest(request *api.Request) error {
	tree := r.config.Tree
	request.ResultDir = tree.ResolvePath(request.ResultDir)
	request.PolicyFile = tree.ResolvePath(request.PolicyFile)
	if err := r.config.Policies.RefreshProvenance(request, r.config.ApplySettings); err != nil {
		return err
	}
	request.EngineConfig.CacheDir = tree.GetCacheDir()
	if len(request.Toolchains) > 0 && request.Image != "" && request.Image != api.HostImage {
		r.config.Notify("`toolchains` applies only to the host image; for a directory in " + request.Image + ", use --mount")
	}
	if err := resolveRuntime(request); err != nil {
		return err
	}
	if err := r.resolveKeyFiles(request); err != nil {
		return err
	}
	request.Export = slices.Concat(request.Export, request.Produces)
	request.Mounts = slices.Clone(request.Mounts)
	for i, mount := range request.Mounts {
		request.Mounts[i] = tree.ResolvePath(mount)
		if err := validateMount(tree, request.Mounts[i]); err != nil {
			return err
		}
	}
	return nil
}

// resolveRuntime selects Docker for a request with an OCI runtime, and refuses an engine that would ignore it.
func resolveRuntime(request *api.Request) error {
	runtimeName := request.EngineConfig.Runtime
	engineName := strings.ToLower(request.Engine)
	switch {
	case runtimeName == "default":
		request.EngineConfig.Runtime = ""
	case runtimeName == "" || engineName == "docker":
	case engineName == "" || engineName == api.AutoEngine:
		request.Engine = "docker"
	case engineName == "kube" && request.EngineConfig.Kube.RuntimeClass != "":
	default:
		return api.NewInvalidArgumentError(
			fmt.Sprintf("the %s engine cannot use the runtime %q, which only Docker has", engineName, runtimeName),
			"Use --engine docker, or set CORDON_RUNTIME=default to run without it. On Kubernetes, set kube.runtime_class.")
	}
	return nil
}

// resolveKeyFiles validates request.Setup.KeyFiles and makes them relative to the work tree's root.
func (r *Runner) resolveKeyFiles(request *api.Request) error {
	if request.Setup == nil || len(request.Setup.KeyFiles) == 0 {
		return nil
	}
	patterns, err := r.config.Policies.ParsePatterns(request.Setup.KeyFiles, "setup.key_files")
	if err != nil {
		return err
	}
	resolved := *request.Setup
	resolved.KeyFiles = patterns.ListGlobs()
	repository := &request.Provenance.Repository
	if reflect.DeepEqual(repository.Setup, request.Setup) {
		repository.Setup = &resolved
	}
	request.Setup = &resolved
	return nil
}

// validateMount fails unless the absolute path source can be mounted read-only in a sandbox for tree.
func validateMount(tree *worktree.Tree, source string) error {
	refuse := func(cause, fix string) error {
		return api.NewInvalidArgumentError(fmt.Sprintf("cannot mount %q: %s", source, cause), fix)
	}
	resolved, err := filepath.EvalSymlinks(source)
	if err != nil {
		return refuse("it does not exist", "Give --mount a file or directory of this machine.")
	}
	info, err := os.Stat(resolved)
	if err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		return refuse("it is not a file or a directory", "Sockets and devices stay outside. For a service, use --host-port.")
	}
	contains := func(dir string) bool { return fsutil.IsWithin(resolved, dir) }
	switch {
	case resolved == "/" || slices.ContainsFunc([]string{"/proc", "/sys", "/dev", engine.RuntimeDir}, contains):
		return refuse("the sandbox has its own", "Mount only the files that the task needs.")
	case slices.ContainsFunc(tree.ListPrivateDirs(), contains):
		return refuse("it is Cordon's own state", "Use --from RUN to build on another run.")
	case fsutil.IsWithin(source, tree.Root):
		return refuse("it is in the workspace, which the sandbox has a copy of",
			"For a git-ignored path, use files.include in the policy.")
	default:
		return nil
	}
}
