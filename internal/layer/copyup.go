package layer

import (
	"context"
	"io"
	"io/fs"
	"path"
	"strings"
	"sync"
)

// CopyUpDirectory is the staging directory in which the guest rebuilds a directory of a lower layer, so that an
// overlay can rename it. While PARENT/NAME is rebuilt, part of its content is in PARENT/CopyUpDirectory/NAME.
const CopyUpDirectory = ".cordon-copy-up"

// WithoutCopyUpStaging returns reader with staged entries back at their original paths. A sandbox that was killed
// during a directory copy-up then has the content that it had before the rename.
//
// An original path may be visited as Deleted and then again with its content, as under an OpaqueDir.
func WithoutCopyUpStaging(reader Reader) Reader { return &unstagedReader{source: reader} }

type unstagedReader struct {
	source Reader
	// stagedPaths maps the original path of each staged entry to its path in source.
	stagedPaths sync.Map
}

func (r *unstagedReader) Walk(ctx context.Context, visit func(Entry) error) error {
	// A directory that is being rebuilt exists twice. It is visited once, and that result applies to both.
	directoryResults := map[string]error{}
	return r.source.Walk(ctx, func(entry Entry) error {
		isDirectory := entry.Kind == Dir || entry.Kind == OpaqueDir
		if isDirectory && path.Base(entry.Path) == CopyUpDirectory {
			return nil
		}
		sourcePath := entry.Path
		entry.Path = removeStagingComponents(sourcePath)
		if result, visited := directoryResults[entry.Path]; visited {
			if isDirectory {
				return result
			}
			return nil
		}
		if entry.Path == sourcePath {
			if _, isStaged := r.stagedPaths.Load(entry.Path); isStaged {
				return skipEntry(isDirectory)
			}
		} else if !isDirectory && !r.claimPath(ctx, entry.Path, sourcePath) {
			return nil
		}
		result := visit(entry)
		if isDirectory {
			directoryResults[entry.Path] = result
		}
		return result
	})
}

// claimPath makes Open read originalPath from stagedPath, unless another file has that path. Only a workload that
// creates a CopyUpDirectory itself can cause such a duplicate.
func (r *unstagedReader) claimPath(ctx context.Context, originalPath, stagedPath string) bool {
	if duplicate, err := r.source.Open(ctx, originalPath); err == nil {
		_ = duplicate.Close()
		return false
	}
	claimedPath, _ := r.stagedPaths.LoadOrStore(originalPath, stagedPath)
	return claimedPath == stagedPath
}

func (r *unstagedReader) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	if stagedPath, found := r.stagedPaths.Load(name); found {
		name = stagedPath.(string)
	}
	return r.source.Open(ctx, name)
}

func skipEntry(isDirectory bool) error {
	if isDirectory {
		return fs.SkipDir
	}
	return nil
}

func removeStagingComponents(name string) string {
	const component = "/" + CopyUpDirectory + "/"
	if !strings.Contains(name, CopyUpDirectory) {
		return name
	}
	return strings.ReplaceAll("/"+name, component, "/")[1:]
}
