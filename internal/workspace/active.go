package workspace

import (
	"context"
	"iter"
	"slices"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/layer"
	"github.com/cordon/cordon/internal/workspace/collect"
	"github.com/cordon/cordon/internal/workspace/scan"
	"github.com/cordon/cordon/internal/workspace/snapshot"
	"github.com/cordon/cordon/policy"
)

// ImportedPackPath is the path of the pack with the imported commits, relative to the dir parameter of Admit.
const ImportedPackPath = collect.ImportedPackPath

// CollectResult is the result of Collect.
type CollectResult = collect.Result

// ActiveSnapshot is a snapshot that is leased to one run.
type ActiveSnapshot struct {
	// ID identifies the snapshot in changeset.Changes.Snapshot and Options.SnapshotID.
	ID string
	// LowerDirs are the lower directories of the workspace's overlay, topmost first.
	LowerDirs []engine.LowerDir
	// ReadOnly lists the relative paths to mount read-only.
	ReadOnly []string
	// Base is HEAD on the host.
	Base changeset.Head
	// Notes are messages for the run's report.
	Notes []string

	snapshotter *snapshotter
	lease       *snapshot.Lease
	// omittedFiles are the sorted files of an earlier snapshot that the current file rules do not select.
	omittedFiles []string
}

func (s *snapshotter) newActiveSnapshot(lease *snapshot.Lease, omittedFiles []string) *ActiveSnapshot {
	manifest := lease.Manifest
	active := &ActiveSnapshot{
		ID:           manifest.OriginID(),
		LowerDirs:    []engine.LowerDir{{Dir: lease.TreeDir(), Version: manifest.ID}},
		ReadOnly:     manifest.ReadOnly,
		Base:         manifest.Git.Base,
		Notes:        manifest.Notes,
		snapshotter:  s,
		lease:        lease,
		omittedFiles: omittedFiles,
	}
	if manifest.RulesDigest != s.rulesDigest {
		active.ReadOnly = listReadOnlyPaths(manifest.Entries, s.options.Files.ReadOnly)
	}
	if len(omittedFiles) > 0 {
		active.Notes = append(slices.Clip(active.Notes), scan.DescribeDisallowedPaths(omittedFiles))
	}
	if manifest.DependenciesKey != "" && s.options.Dependencies {
		dir, _ := s.pool.FindDependencies(manifest.DependenciesKey)
		active.LowerDirs = append(active.LowerDirs, engine.LowerDir{Dir: dir, Version: manifest.DependenciesKey})
	}
	return active
}

// Release ends the lease. If retain is true, a later Prepare can restore the snapshot.
func (a *ActiveSnapshot) Release(retain bool) error { return a.lease.Release(retain) }

// ListPaths returns the sorted files and symlinks that were copied from the work tree.
func (a *ActiveSnapshot) ListPaths() iter.Seq[string] { return a.selectFiles(snapshot.Generated, 0) }

// ListIgnoredPaths returns those of Paths that git ignores.
func (a *ActiveSnapshot) ListIgnoredPaths() iter.Seq[string] {
	return a.selectFiles(snapshot.Ignored, snapshot.Ignored)
}

// selectFiles returns the files and symlinks whose flags under mask equal expected.
func (a *ActiveSnapshot) selectFiles(mask, expected snapshot.Flags) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, entry := range a.lease.Manifest.Entries {
			if !entry.IsDir() && entry.Flags&mask == expected && !yield(entry.Path) {
				return
			}
		}
	}
}

// Collect validates upper, the sandbox's upper layer, and stores its changes
// relative to the snapshot. It can be called again after an error.
func (a *ActiveSnapshot) Collect(ctx context.Context, upper layer.Reader) (*CollectResult, error) {
	return collect.ReadChanges(ctx, a.newCollectRequest(layer.WithoutCopyUpStaging(upper)))
}

// ListDisposable returns the files of upper that Collect would omit as ignored. It removes tempDir when done.
func (a *ActiveSnapshot) ListDisposable(ctx context.Context, upper layer.Reader, tempDir string) ([]string, error) {
	return collect.ListDisposable(ctx, a.newCollectRequest(upper), tempDir)
}

// ImportChanges validates changes from another clone against files, and stores their commits, which are in
// dir/ImportedPackPath.
func (a *ActiveSnapshot) ImportChanges(
	ctx context.Context,
	changes *changeset.Changes,
	files policy.Files,
	dir string,
) error {
	commits, err := layer.OpenUpper(dir)
	if err != nil {
		return err
	}
	defer commits.Close()
	request := a.newCollectRequest(commits)
	request.Files = files
	return collect.ImportChanges(ctx, request, changes)
}

func (a *ActiveSnapshot) newCollectRequest(upper layer.Reader) collect.Request {
	s := a.snapshotter
	return collect.Request{
		Root: s.root, Lease: a.lease, Store: s.store, Files: s.options.Files, ExcludedDirs: s.excludedDirs, Layer: upper,
	}
}
