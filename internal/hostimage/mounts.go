package hostimage

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

const (
	// cacheSuffix ends an entry of Request.Toolchains that is mounted copy-on-write.
	cacheSuffix = ":cache"
	// maxCopiedFileSize bounds a file that is copied into every sandbox.
	maxCopiedFileSize = 4 << 20
)

// addTool adds the programs, caches and files of t, if it is installed.
func (b *builder) addTool(t tool) {
	dir := b.getToolDir(t)
	if dir == "" {
		return
	}
	if _, err := os.Lstat(dir); err != nil {
		return
	}
	firstMountIndex := len(b.image.Mounts)
	for _, name := range t.programs {
		b.mountIfSafe(filepath.Join(dir, name), engine.MountBind)
	}
	for _, name := range t.caches {
		b.mountIfSafe(filepath.Join(dir, name), engine.MountCache)
	}
	for name, rules := range t.masks {
		b.addMaskRules(filepath.Join(dir, name), rules)
	}
	for _, name := range t.files {
		b.addToolFile(filepath.Join(dir, name))
	}
	hasMounts := len(b.image.Mounts) > firstMountIndex
	if b.variables[t.variable] != "" && (hasMounts || b.isVisible(dir)) {
		b.setVariable(t.variable, dir)
	}
	// A scratch mount makes dir writable, and covers its credentials if it is below /usr.
	isWritable := fsutil.IsWithin(dir, b.request.Home) || b.isInWorkspace(dir)
	if t.isPrivate && hasMounts && !isWritable && !b.isTooBroad(dir) {
		scratch := specs.Mount{Type: engine.MountScratch, Destination: dir}
		b.image.Mounts = slices.Insert(b.image.Mounts, firstMountIndex, scratch)
	}
}

// getToolDir returns the directory that the variable of t names, else its default, or "" if that is not absolute.
func (b *builder) getToolDir(t tool) string {
	dir, _, _ := strings.Cut(b.variables[t.variable], ":")
	if dir == "" {
		dir = b.expandPath(t.defaultDir)
	}
	if !filepath.IsAbs(dir) {
		return ""
	}
	return filepath.Clean(dir)
}

// addToolchain adds an entry of Request.Toolchains. A missing directory is skipped, since a settings file is shared
// between machines.
func (b *builder) addToolchain(entry string, tools []tool) error {
	path, isCache := strings.CutSuffix(entry, cacheSuffix)
	path = filepath.Clean(b.expandPath(path))
	if !filepath.IsAbs(path) {
		return newToolchainError(entry, "is not an absolute path", "Start it with / or ~/.")
	}
	containsPrivateDir := slices.ContainsFunc(tools, func(t tool) bool {
		return t.isPrivate && fsutil.IsWithin(b.getToolDir(t), path)
	})
	if containsPrivateDir || b.isTooBroad(path) {
		return newToolchainError(entry, "would expose a directory in which credentials are kept",
			"Name the subdirectories that contain the programs.")
	}
	mountType := engine.MountBind
	if isCache {
		mountType = engine.MountCache
	}
	b.mountIfSafe(path, mountType)
	return nil
}

func newToolchainError(entry, problem, fix string) error {
	return api.NewInvalidArgumentError(fmt.Sprintf("the toolchain %s %s", textutil.QuoteShell(entry), problem), fix)
}

// mountIfSafe mounts the directory path at the same path, unless it is absent, already visible or unsafe to expose.
func (b *builder) mountIfSafe(path, mountType string) {
	if mountType == engine.MountBind && (b.isVisible(path) || b.isInWorkspace(path)) {
		return
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return
	}
	source, err := filepath.EvalSymlinks(path)
	// The repository controls a symlink in the workspace, so its target is untrusted.
	if err != nil || b.isTooBroad(source) || source != path && b.isInWorkspace(path) {
		return
	}
	b.addMount(mountType, source, path)
}

func (b *builder) addMount(mountType, source, path string) {
	mount := specs.Mount{Type: mountType, Source: source, Destination: path}
	if mountType == engine.MountBind {
		mount.Options = []string{"ro"}
	}
	b.image.Mounts = append(b.image.Mounts, mount)
	b.visiblePaths = append(b.visiblePaths, path)
}

// addToolFile copies a tool's settings file at path, which must be one that contains no secret.
func (b *builder) addToolFile(path string) {
	if info, err := os.Lstat(path); err == nil && !b.isVisible(path) && !b.isInWorkspace(path) {
		b.copyFile(path, path, info)
	}
}

// copyFile adds the content of source, which info describes, at path. It skips a file that is not small and regular.
func (b *builder) copyFile(source, path string, info fs.FileInfo) {
	if !info.Mode().IsRegular() || info.Size() > maxCopiedFileSize {
		return
	}
	if data, err := os.ReadFile(source); err == nil {
		b.image.Files = append(b.image.Files, engine.File{Path: path, Data: data})
	}
}

// isTooBroad reports whether dir contains more than one tool's files, as with GOCACHE=$HOME.
func (b *builder) isTooBroad(dir string) bool {
	switch dir {
	case "/etc", "/opt", "/run", "/tmp", "/usr", "/usr/local", "/var", "/var/tmp":
		return true
	}
	return fsutil.IsWithin(b.userHome, dir) || fsutil.IsWithin(b.resolvedUserHome, dir) ||
		fsutil.IsWithin(b.request.Root, dir)
}

// isVisible reports whether path has the same content in the sandbox as on the host. The sandbox's home directory
// covers the user's, even if that is below /usr.
func (b *builder) isVisible(path string) bool {
	home := b.request.Home
	return slices.ContainsFunc(b.visiblePaths, func(dir string) bool {
		return fsutil.IsWithin(path, dir) && (!fsutil.IsWithin(path, home) || fsutil.IsWithin(dir, home))
	})
}

func (b *builder) isInWorkspace(path string) bool { return fsutil.IsWithin(path, b.request.Root) }
