package program

import (
	"context"
	"fmt"
	"maps"
	"path"
	"runtime"
	"slices"
	"strings"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

const (
	// mountedBundleDir contains the bundle if the engine can mount host paths.
	mountedBundleDir = engine.RuntimeDir + "/agent"
	// copiedBundleDir, in the home directory, contains the bundle otherwise.
	copiedBundleDir = ".cordon-agent"
	// toolScriptsDir, in the home directory, contains a wrapper script for each tool.
	toolScriptsDir = ".cordon-tools"
)

// launcherScript runs a program with the image's libraries if they are compatible, and otherwise with the host's.
// The test runs in the sandbox because the image may exist only on a remote machine.
const launcherScript = `bundle=$1 loader=$2; shift 2
"$loader" --list "$1" >/dev/null 2>&1 && exec "$@"
exec "$bundle/` + bundledLoader + `" --library-path "$bundle/` + bundledLibraryDir + `" "$@"`

// Target describes the engine on which a program will run.
type Target struct {
	Capabilities engine.Capabilities
	// CacheDir stores copies and downloads of programs between runs.
	CacheDir string
	Notify   func(message string)
}

// Installation describes a program in a sandbox.
type Installation struct {
	// Args is the command that starts the program.
	Args []string
	// Scripts are executable files that the caller creates in the home directory.
	Scripts []engine.File
}

// Install adds the program's files to plan, as read-only mounts or as a lower directory of the home directory.
func (p *Program) Install(ctx context.Context, plan *engine.Plan, target Target) (*Installation, error) {
	if p.spec.InImage {
		return &Installation{Args: []string{p.spec.Name}}, nil
	}
	executable, err := resolveExecutable(p.Path)
	if err != nil {
		return nil, fmt.Errorf("resolve %s: %w", p.Path, err)
	}
	bundleDir := mountedBundleDir
	if !target.Capabilities.SupportsHostPaths {
		bundleDir = path.Join(plan.Home.Path, copiedBundleDir)
	}
	_, arch, _ := strings.Cut(target.Capabilities.Platform, "/")
	if runtime.GOOS != "linux" || arch != "" && arch != runtime.GOARCH {
		b, err := p.newCrossPlatformBundle(ctx, executable, convertToNPMArch(arch), target)
		if err != nil {
			return nil, err
		}
		return &Installation{Args: []string{path.Join(bundleDir, b.entryPoint)}}, b.addToPlan(plan, bundleDir, target)
	}
	b := p.spec.newBundle(executable, convertToNPMArch(runtime.GOARCH))
	installation, err := p.addHostDependencies(b, bundleDir, plan)
	if err != nil {
		return nil, err
	}
	return installation, b.addToPlan(plan, bundleDir, target)
}

func convertToNPMArch(goArch string) string {
	if goArch == "amd64" {
		return "x64"
	}
	return goArch
}

func (b *bundle) addToPlan(plan *engine.Plan, bundleDir string, target Target) error {
	if !target.Capabilities.SupportsHostPaths {
		lowerDir, err := b.copyToCache(target.CacheDir)
		if err != nil {
			return err
		}
		plan.Home.LowerDirs = append(plan.Home.LowerDirs, lowerDir)
		return nil
	}
	for _, bundlePath := range slices.Sorted(maps.Keys(b.hostPaths)) {
		plan.Spec.Mounts = append(plan.Spec.Mounts, specs.Mount{
			Type:        engine.MountBind,
			Source:      b.hostPaths[bundlePath],
			Destination: path.Join(bundleDir, bundlePath),
			Options:     []string{"ro"},
		})
	}
	return nil
}

// addHostDependencies adds to b what the image may lack: Node.js, shared libraries and tools. The tools come last on
// PATH, so that the project uses the image's versions.
func (p *Program) addHostDependencies(b *bundle, bundleDir string, plan *engine.Plan) (*Installation, error) {
	installation := &Installation{Args: []string{path.Join(bundleDir, b.entryPoint)}}
	executable := b.entryPoint
	if b.entryType == nodeScript {
		node, err := b.addTool("node")
		if err != nil {
			return nil, err
		}
		executable = node
		installation.Args = slices.Insert(installation.Args, 0, path.Join(bundleDir, node))
	}
	tools := p.ExtraTools
	if plan.Image.Ref != api.HostImage {
		tools = slices.Concat(tools, p.spec.Tools)
		if b.entryType != otherScript {
			installation.Args = b.wrapWithLauncher(bundleDir, executable, installation.Args)
		}
	}
	for _, name := range tools {
		tool, err := b.addTool(name)
		if err != nil {
			continue // the image may have it
		}
		command := b.wrapWithLauncher(bundleDir, tool, []string{path.Join(bundleDir, tool)})
		script := "#!/bin/sh\nexec " + textutil.FormatCommand(command) + ` "$@"` + "\n"
		installation.Scripts = append(installation.Scripts,
			engine.File{Path: toolScriptsDir + "/" + name, Data: []byte(script)})
	}
	for i, entry := range plan.Spec.Process.Env {
		if strings.HasPrefix(entry, "PATH=") && len(installation.Scripts) > 0 {
			plan.Spec.Process.Env[i] += ":" + path.Join(plan.Home.Path, toolScriptsDir)
		}
	}
	return installation, nil
}

// wrapWithLauncher adds the libraries of executable, a path in the bundle, and returns a command that runs args on
// any image.
func (b *bundle) wrapWithLauncher(bundleDir, executable string, args []string) []string {
	loader := b.addLibraries(b.getHostPath(executable))
	if loader == "" {
		return args
	}
	return append([]string{"/bin/sh", "-c", launcherScript, path.Base(executable), bundleDir, loader}, args...)
}
