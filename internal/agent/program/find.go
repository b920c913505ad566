// Package program finds an agent's executable on the host, and installs it in a sandbox with any image and engine.
package program

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/cordon/cordon/internal/yamlconf"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

// ShimMarker is the second line of a shim. It distinguishes the shim from the agent's executable.
const ShimMarker = "# A shim made by Cordon."

// Spec is the `program` key of an agent file.
type Spec struct {
	// Name is searched on PATH, unless it contains a slash.
	Name string `yaml:"name"`
	// InImage is set if the image provides the program, so the host need not.
	InImage bool `yaml:"in_image"`
	// InstallHint tells the user how to install a program that has no Package.
	InstallHint string `yaml:"install"`
	// Package is the name of the program's npm package.
	Package string `yaml:"package"`
	// BinaryGlob matches the native Linux executable in node_modules, which runs without Node.js.
	BinaryGlob string `yaml:"binary"`
	// MarkerFile identifies the directory tree that the native executable needs around it.
	MarkerFile string `yaml:"marker"`
	// Tools are programs that the agent requires and an image may lack.
	Tools []string `yaml:"tools"`
}

// UnmarshalNode implements yamlconf.Unmarshaler. A scalar is shorthand for Name.
func (s *Spec) UnmarshalNode(node *yamlconf.Node) error {
	if node.Kind == yamlconf.Scalar {
		return node.Decode(&s.Name)
	}
	type fields Spec
	return node.Decode((*fields)(s))
}

// Program is an agent's program on the host.
type Program struct {
	spec Spec
	// Path is the executable as found on PATH, with symlinks unresolved. It is empty if Spec.InImage is set.
	Path string
	// ExtraTools are host programs to add to the sandbox's PATH. Unlike Spec.Tools, they apply to the host image too.
	ExtraTools []string
}

// Find locates the program of spec, skipping Cordon's shims.
func Find(spec Spec) (*Program, error) {
	if spec.InImage {
		return &Program{spec: spec}, nil
	}
	path := LookPath(spec.Name)
	if path != "" {
		return &Program{spec: spec, Path: path}, nil
	}
	fix := "Install it, or give its full path in the agent file."
	switch {
	case spec.InstallHint != "":
		fix = "Install it: " + spec.InstallHint
	case spec.Package != "":
		fix = "Install it: `npm install -g " + spec.Package + "`."
	}
	return nil, api.NewMissingDependencyError(
		fmt.Sprintf("the agent's program %q is not installed, or not on PATH", spec.Name), fix)
}

// LookPath returns the absolute path of the executable name, or "". It skips shims, and also relative PATH entries,
// through which a repository could supply its own executable.
func LookPath(name string) string {
	var candidates []string
	if strings.Contains(name, "/") {
		candidates = []string{policy.ResolvePath(name, "/", os.Getenv("HOME"))}
	} else {
		for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
			candidates = append(candidates, filepath.Join(dir, name))
		}
	}
	for _, path := range candidates {
		if _, err := exec.LookPath(path); err == nil && filepath.IsAbs(path) && !IsShim(path) {
			return path
		}
	}
	return ""
}

// IsShim reports whether the file at path is one of Cordon's shims.
func IsShim(path string) bool {
	return bytes.HasPrefix(readHeader(path), []byte("#!/bin/sh\n"+ShimMarker))
}

// readHeader returns the first 4 KiB of the file at path, or nil if it is unreadable.
func readHeader(path string) []byte {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, 4096))
	return data
}

type executableType int

const (
	nativeBinary executableType = iota
	nodeScript
	otherScript
)

func detectExecutableType(header []byte) executableType {
	firstLine, _, _ := bytes.Cut(header, []byte("\n"))
	switch {
	case !bytes.HasPrefix(firstLine, []byte("#!")):
		return nativeBinary
	case bytes.Contains(firstLine, []byte("node")):
		return nodeScript
	}
	return otherScript
}

// resolveExecutable follows symlinks, version managers' shims and package managers' wrapper scripts from path to
// the real executable.
func resolveExecutable(path string) (string, error) {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	manager := findVersionManager(target)
	if manager != "" {
		return queryVersionManager(manager, filepath.Base(path))
	}
	header := readHeader(target)
	if detectExecutableType(header) != otherScript {
		return target, nil
	}
	// This is the line with which a wrapper, such as pnpm's, starts a file in node_modules.
	execLine := regexp.MustCompile(`(?m)^\s*exec .*"((?:\$basedir)?/[^"$]*node_modules/[^"$]+)" +"\$@"`)
	match := execLine.FindSubmatch(header)
	if match == nil {
		return target, nil
	}
	return filepath.EvalSymlinks(strings.Replace(string(match[1]), "$basedir", filepath.Dir(target), 1))
}

// findVersionManager returns the executable of the version manager to which the shim at path belongs, or "".
func findVersionManager(path string) string {
	dir := filepath.Dir(path)
	switch {
	case filepath.Base(path) == "mise":
		return path
	case filepath.Base(path) == "volta-shim":
		return filepath.Join(dir, "volta")
	case filepath.Base(dir) == "shims": // ~/.asdf/shims, ~/.nodenv/shims
		return LookPath(strings.TrimPrefix(filepath.Base(filepath.Dir(dir)), "."))
	}
	return ""
}

func queryVersionManager(manager, name string) (string, error) {
	cmd := exec.Command(manager, "which", name)
	cmd.Dir = os.Getenv("HOME") // a repository's configuration for the manager can execute code
	output, err := cmd.Output()
	if err != nil {
		return "", api.NewMissingDependencyError(fmt.Sprintf("`%s which %s` failed: %v", manager, name, err),
			"Set a global version of it, or give its full path in the agent file.")
	}
	return filepath.EvalSymlinks(strings.TrimSpace(string(output)))
}
