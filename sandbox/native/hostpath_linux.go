package native

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/moby/sys/mountinfo"
	specs "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

// mountTable lists the mounts of the supervisor's namespace.
type mountTable []*mountinfo.Info

// findSubmount returns a mount point strictly under dir, or "".
func (t mountTable) findSubmount(dir string) string {
	for _, mount := range t {
		if mount.Mountpoint != dir && fsutil.IsWithin(mount.Mountpoint, dir) {
			return mount.Mountpoint
		}
	}
	return ""
}

// resolveSymlinks resolves the symlinks in the longest existing prefix of path.
func resolveSymlinks(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolveSymlinks(parent), filepath.Base(path))
	}
	return path
}

func (b *treeBuilder) isMasked(source string) bool {
	return slices.ContainsFunc(b.maskedPaths, func(dir string) bool { return fsutil.IsWithin(source, dir) })
}

func (b *treeBuilder) addHostPath(path string, mount specs.Mount) error {
	source := resolveSymlinks(mount.Source)
	newError := func(reason, fix string) error {
		return api.NewInvalidArgumentError(
			fmt.Sprintf("cannot mount %s in the sandbox: %s", textutil.QuoteShell(mount.Source), reason), fix)
	}
	mask := engine.GetMaskDirectory(mount)
	info, err := os.Stat(source)
	switch {
	case err != nil:
		return newError(err.Error(), "Check the path.")
	case b.isMasked(source):
		return newError("it is in a directory that is masked in every sandbox",
			"Copy the files that the task needs to another directory.")
	case isReservedPath(source):
		return newError("it would expose the host's processes and devices", "Specify a subdirectory.")
	case !info.IsDir() && !info.Mode().IsRegular():
		return newError("it is a socket, a pipe or a device", "To reach a service of the host, use --host-port.")
	case mount.Type == engine.MountCache && info.IsDir() && b.mounts.findSubmount(source) == "":
		b.add(&node{
			path: path, kind: kindCache, sources: stackMask(mask, source), idMap: idMapOrEmpty,
			whiteouts: b.listWhiteouts(source),
		})
	default:
		b.addReadOnly(path, source, mask, info.Mode())
	}
	return nil
}

// addReadOnly mounts a directory as an overlay instead of a bind mount, because a
// socket or FIFO seen through an overlay is not connected to the host's.
func (b *treeBuilder) addReadOnly(path, source, mask string, mode fs.FileMode) {
	switch {
	case mode.IsRegular():
		b.add(&node{path: path, kind: kindHostFile, sources: []string{cmp.Or(mask, source)}})
	case mode&fs.ModeSymlink != 0:
		if target, err := os.Readlink(source); err == nil {
			b.add(&node{path: path, kind: kindSymlink, data: target})
		}
	case mode.IsDir() && b.mounts.findSubmount(source) == "":
		b.add(&node{
			path: path, kind: kindReadOnlyDir, sources: stackMask(mask, source), whiteouts: b.listWhiteouts(source),
		})
	case mode.IsDir():
		b.addEntries(path, source, mask)
	}
}

// addEntries adds each entry of source separately, because one overlay cannot span its submounts.
func (b *treeBuilder) addEntries(path, source, mask string) {
	b.add(&node{path: path, kind: kindReadOnlyDir})
	entries, _ := os.ReadDir(source) // an unreadable directory is empty in the sandbox
	for _, entry := range entries {
		sandboxPath := filepath.Join(path, entry.Name())
		hostPath := filepath.Join(source, entry.Name())
		// entry.Type would be the type of the file underneath a mount point.
		info, err := os.Lstat(hostPath)
		entryMask, isWhiteout := engine.FindMaskEntry(mask, entry.Name())
		if err == nil && b.nodes[sandboxPath] == nil && !b.isMasked(hostPath) && !isWhiteout {
			b.addReadOnly(sandboxPath, hostPath, entryMask, info.Mode())
		}
	}
}

// stackMask returns the layers of source under mask, which may be "".
func stackMask(mask, source string) []string {
	if mask == "" {
		return []string{source}
	}
	return []string{mask, source}
}

// listWhiteouts returns the masked paths under source, without that prefix.
func (b *treeBuilder) listWhiteouts(source string) []string {
	var names []string
	for _, dir := range b.maskedPaths {
		if !fsutil.IsWithin(dir, source) {
			continue
		}
		// Mask the topmost missing ancestor, so that no directory is created just to contain the whiteout.
		for len(filepath.Dir(dir)) > len(source) && !pathExists(filepath.Dir(dir)) {
			dir = filepath.Dir(dir)
		}
		names = append(names, dir[len(source):])
	}
	slices.Sort(names)
	return names
}

func pathExists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
