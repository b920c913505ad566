package program

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/sandbox/api"
)

// The host's shared libraries and dynamic loader have these paths in a bundle, for an image that lacks them.
const (
	bundledLibraryDir = "lib"
	bundledLoader     = bundledLibraryDir + "/ld.so"
)

// bundle is a program with its dependencies, arranged under one directory of the sandbox.
type bundle struct {
	// hostPaths maps each path in the bundle to a file or directory on the host.
	hostPaths map[string]string
	// entryPoint is the executable's path in the bundle.
	entryPoint string
	entryType  executableType
}

// newBundle collects the files of the program at executable, for Linux on npmArch.
func (s Spec) newBundle(executable, npmArch string) *bundle {
	packageDir := findPackageDir(executable)
	if packageDir != "" && s.BinaryGlob != "" && !isELF(readHeader(executable)) {
		binary := s.findNativeBinary(npmArch, filepath.Join(packageDir, "node_modules"), findModulesDir(packageDir))
		if binary != "" {
			executable = binary
			packageDir = ""
		}
	}
	b := &bundle{hostPaths: map[string]string{}, entryType: detectExecutableType(readHeader(executable))}
	markedDir := s.findMarkedDir(executable)
	switch {
	case markedDir != "":
		b.entryPoint = "package" + strings.TrimPrefix(executable, markedDir)
		b.hostPaths["package"] = markedDir
	case packageDir != "" && b.entryType != nativeBinary:
		packageName := strings.TrimPrefix(packageDir, findModulesDir(packageDir)+"/")
		b.entryPoint = path.Join("node_modules", packageName, strings.TrimPrefix(executable, packageDir))
		b.addPackage(packageName, packageDir)
	default:
		b.entryPoint = "bin/" + filepath.Base(executable)
		b.hostPaths[b.entryPoint] = executable
	}
	return b
}

func isELF(header []byte) bool { return bytes.HasPrefix(header, []byte("\x7fELF")) }

// findNativeBinary returns the first match of BinaryGlob in modulesDirs, or "".
func (s Spec) findNativeBinary(npmArch string, modulesDirs ...string) string {
	glob := strings.ReplaceAll(s.BinaryGlob, "{{arch}}", npmArch)
	for _, dir := range modulesDirs {
		matches, _ := filepath.Glob(filepath.Join(dir, glob))
		if len(matches) > 0 {
			resolved, _ := filepath.EvalSymlinks(matches[0])
			return resolved
		}
	}
	return ""
}

// findMarkedDir returns the parent or grandparent directory of executable that contains MarkerFile, or "".
func (s Spec) findMarkedDir(executable string) string {
	if s.MarkerFile == "" {
		return ""
	}
	parent := filepath.Dir(executable)
	for _, dir := range []string{parent, filepath.Dir(parent)} {
		if _, err := os.Stat(filepath.Join(dir, s.MarkerFile)); err == nil {
			return dir
		}
	}
	return ""
}

// findModulesDir returns the innermost node_modules directory that contains hostPath, or "".
func findModulesDir(hostPath string) string {
	const component = "/node_modules"
	index := strings.LastIndex(hostPath, component+"/")
	if index < 0 {
		return ""
	}
	return hostPath[:index+len(component)]
}

// findPackageDir returns the directory of the npm package that contains hostPath, or "".
func findPackageDir(hostPath string) string {
	modulesDir := findModulesDir(hostPath)
	if modulesDir == "" {
		return ""
	}
	components := strings.Split(hostPath[len(modulesDir)+1:], "/")
	nameLength := 1
	if strings.HasPrefix(components[0], "@") { // @scope/name
		nameLength = 2
	}
	if len(components) <= nameLength {
		return ""
	}
	return filepath.Join(modulesDir, filepath.Join(components[:nameLength]...))
}

type packageManifest struct {
	Dependencies         map[string]string `json:"dependencies"`
	OptionalDependencies map[string]string `json:"optionalDependencies"`
}

// addPackage adds the npm package in packageDir and, recursively, its dependencies that are hoisted to the same
// node_modules directory. Unrelated packages there stay outside the sandbox.
func (b *bundle) addPackage(name, packageDir string) {
	b.hostPaths["node_modules/"+name] = packageDir
	var manifest packageManifest
	data, _ := os.ReadFile(filepath.Join(packageDir, "package.json"))
	_ = json.Unmarshal(data, &manifest)
	dependencies := slices.Concat(
		slices.Sorted(maps.Keys(manifest.Dependencies)), slices.Sorted(maps.Keys(manifest.OptionalDependencies)))
	for _, dependency := range dependencies {
		if _, isAdded := b.hostPaths["node_modules/"+dependency]; isAdded || !filepath.IsLocal(dependency) {
			continue
		}
		dependencyDir, err := filepath.EvalSymlinks(filepath.Join(findModulesDir(packageDir), dependency))
		if err == nil {
			b.addPackage(dependency, dependencyDir)
		}
	}
}

// addTool adds the host's program name, and returns its path in the bundle.
func (b *bundle) addTool(name string) (string, error) {
	hostPath := LookPath(name)
	if hostPath == "" {
		return "", api.NewMissingDependencyError("the agent needs "+name+", which is not on PATH", "Install "+name+".")
	}
	executable, err := resolveExecutable(hostPath)
	if err != nil {
		return "", fmt.Errorf("resolve %s: %w", hostPath, err)
	}
	b.hostPaths["tools/"+name] = executable
	return "tools/" + name, nil
}

// addLibraries adds the shared libraries and the dynamic loader of the host's executable. It returns the loader's
// path as the executable specifies it, or "" for a static executable.
func (b *bundle) addLibraries(executable string) (loader string) {
	output, _ := exec.Command("ldd", executable).Output()
	for line := range strings.Lines(string(output)) {
		// A line is "NAME => PATH (0xADDRESS)" or "PATH (0xADDRESS)". Only the loader's NAME is absolute.
		line, _, _ = strings.Cut(strings.TrimSpace(line), " (0x")
		name, hostPath, hasArrow := strings.Cut(line, " => ")
		if !hasArrow {
			hostPath = name
		}
		resolved, err := filepath.EvalSymlinks(hostPath)
		if err != nil || !filepath.IsAbs(hostPath) {
			continue
		}
		if filepath.IsAbs(name) {
			loader = name
			b.hostPaths[bundledLoader] = resolved
		} else {
			b.hostPaths[bundledLibraryDir+"/"+name] = resolved
		}
	}
	return loader
}

// getHostPath returns the host's file for bundlePath, or "".
func (b *bundle) getHostPath(bundlePath string) string {
	for prefix, hostPath := range b.hostPaths {
		if fsutil.IsWithin(bundlePath, prefix) {
			return hostPath + bundlePath[len(prefix):]
		}
	}
	return ""
}
