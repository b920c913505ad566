package native

import (
	"fmt"
	"maps"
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

// nodeKind is the type of the mount or file at a path in the sandbox.
type nodeKind uint8

const (
	kindReadOnlyDir nodeKind = iota // a read-only overlay of sources, which may be empty
	kindLayer                       // a writable overlay of sources, whose upper directory is collected
	kindCache                       // a writable overlay of sources, whose upper directory is discarded
	kindScratch                     // an empty writable directory on disk
	kindVirtualFS                   // a virtual filesystem such as proc or tmpfs
	kindHostFile                    // a read-only bind mount of a file
	kindDevice
	kindFile // a generated read-only file
	kindSymlink
)

// node is a path in the sandbox. Its children are the nodes for which it is the nearest ancestor.
type node struct {
	path      string
	kind      nodeKind
	sources   []string // host paths without symlinks, topmost layer first
	idMap     idMapMode
	data      string   // by kind: file content, symlink target, upper directory name or filesystem type
	options   string   // mount options for kindVirtualFS
	whiteouts []string // paths to mask, relative to the source
	children  []*node
}

func (n *node) isDir() bool { return n.kind <= kindVirtualFS }

// treeBuilder converts a plan into the tree of the sandbox's mounts and generated files.
type treeBuilder struct {
	plan        *engine.Plan
	mounts      mountTable
	maskedPaths []string
	nodes       map[string]*node // by path; the last one added wins
}

// buildMountTree returns the root node for plan. It reads the host filesystem, and changes nothing.
func buildMountTree(plan *engine.Plan, mounts mountTable) (*node, error) {
	b := &treeBuilder{plan: plan, mounts: mounts, nodes: map[string]*node{}}
	for _, dir := range plan.MaskedPaths {
		b.maskedPaths = append(b.maskedPaths, resolveSymlinks(dir))
	}
	for _, file := range plan.Files {
		if file.Target != "" {
			b.add(&node{path: file.Path, kind: kindSymlink, data: file.Target})
		}
	}
	b.addLayer(plan.Home, homeUpper)
	for _, mount := range plan.Spec.Mounts {
		if err := b.addMount(mount); err != nil {
			return nil, err
		}
	}
	b.addLayer(plan.Work, workUpper)
	for _, file := range plan.Files {
		if file.Target == "" {
			b.add(&node{path: file.Path, kind: kindFile, data: string(file.Data)})
		}
	}
	if err := b.addDefaultMounts(); err != nil {
		return nil, err
	}
	return b.linkNodes()
}

func (b *treeBuilder) add(n *node) {
	n.path = filepath.Join("/", n.path)
	b.nodes[n.path] = n
}

func (b *treeBuilder) addLayer(overlay engine.OverlayMount, upperName string) {
	n := &node{path: overlay.Path, kind: kindLayer, data: upperName, idMap: idMapRequired}
	for _, lowerDir := range overlay.LowerDirs {
		n.sources = append(n.sources, lowerDir.Dir)
	}
	b.add(n)
}

// addDefaultMounts adds the guest executable, /proc, /sys and /dev.
func (b *treeBuilder) addDefaultMounts() error {
	executable, err := os.Executable()
	if err != nil {
		return fmt.Errorf("locate the cordon executable: %w", err)
	}
	b.add(&node{path: engine.GuestPath, kind: kindHostFile, sources: []string{executable}})
	b.add(&node{path: "/proc", kind: kindVirtualFS, data: "proc"})
	b.add(&node{path: "/sys", kind: kindVirtualFS, data: "sysfs"})
	b.add(&node{path: "/dev/pts", kind: kindVirtualFS, data: "devpts", options: "newinstance,ptmxmode=666,mode=620"})
	for _, name := range [...]string{"null", "zero", "full", "random", "urandom", "tty"} {
		device := "/dev/" + name
		b.add(&node{path: device, kind: kindDevice, sources: []string{device}})
	}
	for _, link := range [...][2]string{
		{"/dev/ptmx", "pts/ptmx"}, {"/dev/fd", "/proc/self/fd"},
		{"/dev/stdin", "fd/0"}, {"/dev/stdout", "fd/1"}, {"/dev/stderr", "fd/2"},
	} {
		b.add(&node{path: link[0], kind: kindSymlink, data: link[1]})
	}
	return nil
}

func (b *treeBuilder) addMount(mount specs.Mount) error {
	path := filepath.Join("/", mount.Destination)
	if isReservedPath(path) {
		return api.NewInvalidArgumentError(
			"cannot mount at "+textutil.QuoteShell(path)+": the path is reserved in the sandbox",
			"Specify another directory.")
	}
	switch mount.Type {
	case engine.MountScratch:
		b.add(&node{path: path, kind: kindScratch})
	case engine.MountTmpfs:
		options := "mode=1777"
		if b.plan.DiskLimit > 0 {
			options += fmt.Sprintf(",size=%d", b.plan.DiskLimit)
		}
		b.add(&node{path: path, kind: kindVirtualFS, data: "tmpfs", options: options})
	case engine.MountBind, engine.MountCache:
		return b.addHostPath(path, mount)
	default:
		return fmt.Errorf("the plan has a mount of unknown type %q", mount.Type)
	}
	return nil
}

// isReservedPath reports whether path is the root or in /proc, /sys or /dev, except for /dev/shm.
func isReservedPath(path string) bool {
	return path == "/" || fsutil.IsWithin(path, "/proc") || fsutil.IsWithin(path, "/sys") ||
		fsutil.IsWithin(path, "/dev") && !fsutil.IsWithin(path, "/dev/shm")
}

// linkNodes attaches each node to its nearest ancestor, and returns the root.
func (b *treeBuilder) linkNodes() (*node, error) {
	root := &node{path: "/", kind: kindReadOnlyDir}
	if image := b.plan.Image; image != nil && image.RootFS != "" {
		root.sources = []string{image.RootFS}
		root.idMap = idMapRequired
	}
	resolved := map[string]*node{}
	for _, path := range slices.Sorted(maps.Keys(b.nodes)) {
		n := b.nodes[path]
		n.path = b.resolveParentSymlinks(path, root)
		resolved[n.path] = n
	}
	for _, path := range slices.Sorted(maps.Keys(resolved)) {
		parent := findAncestor(resolved, path, root)
		if !parent.isDir() || path == "/" {
			return nil, api.NewInvalidArgumentError(
				fmt.Sprintf("cannot create %s in the sandbox: it conflicts with %s",
					textutil.QuoteShell(path), textutil.QuoteShell(parent.path)),
				"Use another path.")
		}
		parent.children = append(parent.children, resolved[path])
	}
	return root, nil
}

func findAncestor(nodes map[string]*node, path string, root *node) *node {
	for dir := filepath.Dir(path); dir != "/"; dir = filepath.Dir(dir) {
		if n := nodes[dir]; n != nil {
			return n
		}
	}
	return root
}

// resolveParentSymlinks resolves the sandbox's symlinks in the parent of path, so that a
// symlink such as /lib keeps working when something is mounted under it. It only computes
// a path: mount points are always real directories in a layer above the image, so no
// symlink is ever followed on the host. It returns path unchanged on a symlink loop.
func (b *treeBuilder) resolveParentSymlinks(path string, root *node) string {
	if isReservedPath(path) || fsutil.IsWithin(path, engine.RuntimeDir) {
		return path
	}
	const maxSymlinks = 40 // as in the kernel
	symlinkCount := 0
	dir, rest := "/", path[1:]
	for {
		name, remainder, hasMore := strings.Cut(rest, "/")
		next := filepath.Join(dir, name)
		if !hasMore {
			if isReservedPath(next) || fsutil.IsWithin(next, engine.RuntimeDir) {
				return path
			}
			return next
		}
		target := b.readSymlink(next, root)
		if target == "" {
			dir, rest = next, remainder
			continue
		}
		symlinkCount++
		if symlinkCount > maxSymlinks {
			return path
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(dir, target)
		}
		dir, rest = "/", filepath.Join(target, remainder)[1:]
	}
}

// readSymlink returns the target of the symlink at path in the sandbox, or "".
func (b *treeBuilder) readSymlink(path string, root *node) string {
	if n := b.nodes[path]; n != nil {
		if n.kind == kindSymlink {
			return n.data
		}
		return ""
	}
	if len(root.sources) == 0 || findAncestor(b.nodes, path, root) != root {
		return ""
	}
	target, _ := os.Readlink(filepath.Join(root.sources[0], path))
	return target
}
