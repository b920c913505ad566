// Package hostimage builds the host image: the mounts, files and variables that make this machine's toolchains and
// caches available in a sandbox, without their credentials.
//
// Every run builds it, so Build starts no process and reads only a few small files.
package hostimage

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/hostimage/mask"
	"github.com/cordon/cordon/sandbox/api"
)

// Request has the inputs of Build.
type Request struct {
	// Environ is the user's environment, in the format of os.Environ.
	Environ []string
	// Home is the workload's home directory.
	Home string
	// Root is the workspace.
	Root string
	// Toolchains are additional directories to mount: read-only, or copy-on-write with the suffix ":cache".
	Toolchains []string
	// MaskCacheDir is where the layers that mask credentials are cached.
	MaskCacheDir string
}

// Image is the host image and the mask layers of its mounts.
type Image struct {
	*engine.Image
	request Request
	// maskRules are keyed by the directory that their globs start in, without symlinks.
	maskRules map[string][]mask.Rule
	// layers are the mask layers in use.
	layers []*os.File
	// pending is set while the result of StartMasking has not been used.
	pending chan maskResult
}

// builder accumulates an Image.
type builder struct {
	request Request
	image   engine.Image
	// variables are the user's non-empty variables, with the settings of `go env -w` as defaults.
	variables map[string]string
	// userHome is the home directory on the host, and resolvedUserHome the same without symlinks.
	userHome, resolvedUserHome string
	// visiblePaths have the same content in the sandbox as on the host.
	visiblePaths []string
	maskRules    map[string][]mask.Rule
}

// Build returns the host image. The caller must call Release after the last sandbox that uses it has exited.
func Build(request Request) (*Image, error) {
	b := newBuilder(request)
	b.addSystemDirs()
	b.addSystemConfig()
	tools := listKnownTools()
	for _, t := range tools {
		b.addTool(t)
	}
	for _, entry := range request.Toolchains {
		if err := b.addToolchain(entry, tools); err != nil {
			return nil, err
		}
	}
	b.addSearchPath()
	b.addToolVariables()
	b.addLocale()
	b.addTerminfo()
	return &Image{Image: &b.image, request: request, maskRules: b.maskRules}, nil
}

func newBuilder(request Request) *builder {
	b := &builder{
		request:   request,
		image:     engine.Image{Ref: api.HostImage},
		variables: make(map[string]string, len(request.Environ)),
		maskRules: map[string][]mask.Rule{},
	}
	for _, entry := range request.Environ {
		name, value, _ := strings.Cut(entry, "=")
		if value != "" {
			b.variables[name] = value
		}
	}
	b.userHome = filepath.Clean(cmp.Or(b.variables["HOME"], request.Home))
	b.resolvedUserHome, _ = filepath.EvalSymlinks(b.userHome)
	b.readGoSettings()
	return b
}

// readGoSettings adds the directories that `go env -w` has saved to b.variables.
func (b *builder) readGoSettings() {
	settings, _ := os.ReadFile(cmp.Or(b.variables["GOENV"], b.expandPath("$XDG_CONFIG_HOME/go/env")))
	for line := range strings.Lines(string(settings)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		switch name {
		case "GOPATH", "GOBIN", "GOMODCACHE", "GOCACHE":
			b.variables[name] = cmp.Or(b.variables[name], value)
		}
	}
}

// expandPath expands a leading ~, $GOPATH or XDG base directory in path.
func (b *builder) expandPath(path string) string {
	first, rest, _ := strings.Cut(path, "/")
	var defaultDir string
	switch first {
	case "~":
		return filepath.Join(b.userHome, rest)
	case "$XDG_CACHE_HOME":
		defaultDir = ".cache"
	case "$XDG_CONFIG_HOME":
		defaultDir = ".config"
	case "$XDG_DATA_HOME":
		defaultDir = ".local/share"
	case "$GOPATH":
		defaultDir = "go"
	default:
		return path
	}
	base, _, _ := strings.Cut(b.variables[first[1:]], ":")
	if !filepath.IsAbs(base) {
		base = filepath.Join(b.userHome, defaultDir)
	}
	return filepath.Join(base, rest)
}
