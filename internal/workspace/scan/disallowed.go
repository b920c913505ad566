package scan

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/workspace/gitdir"
	"github.com/cordon/cordon/internal/workspace/snapshot"
	"github.com/cordon/cordon/policy"
)

// ListDisallowedPaths returns the sorted paths in slot that Scan would omit for request, although an earlier
// request or release selected them: ignored files, untracked files with secret names, and request.ExcludedDirs.
// It lists a directory only together with all its descendants. It does not evaluate request.Files.Hide.
func ListDisallowedPaths(ctx context.Context, request Request, slot *snapshot.Slot) ([]string, error) {
	manifest := slot.Manifest
	trackedPaths := map[string][]string{} // by repository root
	hasAllowedChild := map[string]bool{}
	var disallowed []string
	for _, entry := range slices.Backward(manifest.Entries) {
		if entry.Flags&snapshot.Generated != 0 {
			continue
		}
		_, isIncluded := request.Files.Include.Match(entry.Path)
		isAllowed := isIncluded || hasAllowedChild[entry.Path] || !isOmittedAsIgnored(manifest, entry)
		if isAllowed && !isIncluded && entry.IsFile() && policy.IsSecretFileName(entry.Path) {
			repoRoot, _ := snapshot.FindEnclosingDir(manifest.NestedRepos, entry.Path)
			if _, isLoaded := trackedPaths[repoRoot]; !isLoaded {
				paths, err := listTrackedPaths(ctx, request.Root, slot, repoRoot)
				if err != nil {
					return nil, fmt.Errorf("list the tracked files of the earlier snapshot: %w", err)
				}
				trackedPaths[repoRoot] = paths
			}
			relativePath := strings.TrimPrefix(entry.Path[len(repoRoot):], "/")
			_, isAllowed = slices.BinarySearch(trackedPaths[repoRoot], relativePath)
		}
		if _, isExcluded := snapshot.FindEnclosingDir(request.ExcludedDirs, entry.Path); isExcluded || !isAllowed {
			disallowed = append(disallowed, entry.Path)
		} else {
			hasAllowedChild[path.Dir(entry.Path)] = true
		}
	}
	slices.Reverse(disallowed)
	return disallowed, nil
}

// isOmittedAsIgnored reports whether entry is ignored, and only files.include could have selected it.
func isOmittedAsIgnored(manifest *snapshot.Manifest, entry snapshot.Entry) bool {
	if entry.Flags&snapshot.Ignored == 0 || isInstructionPath(entry.Path) {
		return false
	}
	if !entry.IsFile() || path.Base(entry.Path) != ignoreFileName {
		return true
	}
	parent := manifest.Find(path.Dir(entry.Path))
	return parent != nil && (parent.Flags&snapshot.Ignored != 0 || parent.Path == configDir)
}

// listTrackedPaths returns the sorted paths that the repository at repoRoot in slot tracks.
func listTrackedPaths(ctx context.Context, hostRoot string, slot *snapshot.Slot, repoRoot string) ([]string, error) {
	if repoRoot != "" {
		// A snapshot lacks the index of a nested repository. As in Scan, an unreadable one tracks nothing.
		index, _ := gitdir.ListIndex(ctx, newNestedRepo(hostRoot+"/"+repoRoot))
		return index.Paths, context.Cause(ctx)
	}
	if !slot.Manifest.Git.Present {
		return nil, nil
	}
	index, err := gitdir.ListIndex(ctx, gitdir.NewSnapshotRepo(slot.TreeDir()))
	return index.Paths, err
}
