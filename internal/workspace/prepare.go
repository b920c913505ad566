package workspace

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sync/errgroup"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/workspace/gitdir"
	"github.com/cordon/cordon/internal/workspace/scan"
	"github.com/cordon/cordon/internal/workspace/snapshot"
	"github.com/cordon/cordon/policy"
)

// snapshotter takes or restores the snapshot for one set of Options.
type snapshotter struct {
	root    string
	pool    snapshot.Pool
	store   *changeset.ObjectStore
	options Options
	// excludedDirs are Cordon's own directories in the work tree, relative to root.
	excludedDirs []string
	// rulesDigest is equal for options that select the same files.
	rulesDigest string
}

func (w *Workspace) newSnapshotter(options Options) *snapshotter {
	s := &snapshotter{
		root: w.root, pool: w.pool, store: w.store, options: options, excludedDirs: []string{".cordon/results"},
	}
	for _, dir := range append(slices.Clip(options.StateDirs), w.stateDir) {
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			dir = resolved
		}
		if relative, ok := fsutil.RelativeWithin(dir, w.root); ok {
			s.excludedDirs = append(s.excludedDirs, relative)
		}
	}
	s.rulesDigest = s.computeRulesDigest()
	return s
}

func (s *snapshotter) computeRulesDigest() string {
	files := s.options.Files
	input := fmt.Appendf(
		nil,
		"%q %q %q %q %t %t%s",
		files.Hide.ListGlobs(),
		files.ReadOnly.ListGlobs(),
		files.Include.ListGlobs(),
		s.excludedDirs,
		s.options.NoHistory,
		s.options.Dependencies,
		scan.RulesVersion,
	)
	for _, name := range []string{
		"HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM",
	} {
		input = append(append(input, 0), os.Getenv(name)...)
	}
	// A manifest watches absolute paths, so a snapshot from before the work tree moved is not current.
	input = append(append(input, 0), s.root...)
	return strconv.FormatUint(xxhash.Sum64(input), 16)
}

func (s *snapshotter) newScanRequest() scan.Request {
	return scan.Request{
		Root: s.root, Files: s.options.Files, ExcludedDirs: s.excludedDirs, Dependencies: s.options.Dependencies,
	}
}

// takeSnapshot returns a snapshot of the current work tree. It starts git only if
// a path was added or removed, or git's state changed, since the latest snapshot.
func (s *snapshotter) takeSnapshot(ctx context.Context) (*snapshot.Slot, error) {
	latest, err := s.pool.OpenLatest(s.rulesDigest)
	if err != nil {
		return nil, err
	}
	if latest == nil {
		return s.rescan(ctx, nil, true)
	}
	delta, err := latest.Manifest.Check(ctx, s.root)
	switch {
	case err != nil:
		return nil, err
	case delta.NeedsRescan:
		return s.rescan(ctx, latest, delta.GitDirChanged || latest.Manifest.Git.Present != changeset.IsGitWorkTree(s.root))
	case !delta.IsEmpty():
		return s.pool.Update(ctx, latest, latest.Manifest.WithEdits(delta.Edited), nil, s.options.Progress)
	case delta.StatRefreshed:
		return latest, latest.Save()
	}
	return latest, nil
}

// rescan selects the files again, and builds the git directory concurrently.
// It reuses the git directory of latest unless rebuildGitDir is set.
func (s *snapshotter) rescan(ctx context.Context, latest *snapshot.Slot, rebuildGitDir bool) (*snapshot.Slot, error) {
	request := s.newScanRequest()
	var err error
	request.FallbackRepo, err = s.store.Repo(ctx)
	if err != nil {
		return nil, gitdir.TranslateError(s.root, err)
	}
	var gitDir *gitdir.Result
	var scanned *scan.Result
	group, groupCtx := errgroup.WithContext(ctx)
	// The git directory's watches must be older than everything that the scan reads.
	watched := make(chan struct{})
	group.Go(func() (err error) {
		gitDir, err = s.prepareGitDir(groupCtx, latest, rebuildGitDir, func() { close(watched) })
		return err
	})
	group.Go(func() (err error) {
		select {
		case <-watched:
			scanned, err = scan.Scan(groupCtx, request)
		case <-groupCtx.Done():
			err = context.Cause(groupCtx)
		}
		return gitdir.TranslateError(s.root, err)
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	desired := &snapshot.Manifest{
		RulesDigest: s.rulesDigest,
		Git:         gitDir.Git,
		GitWatches:  gitDir.Watches,
		Watches:     scanned.Watches,
		Entries:     slices.Concat(gitDir.Entries, scanned.Entries),
		NestedRepos: scanned.NestedRepos,
		Notes:       scanned.Notes,
	}
	if len(gitDir.FilteredPaths) > 0 {
		desired.Notes = append(desired.Notes, scan.DescribeFilteredPaths(gitDir.FilteredPaths))
	} else if !rebuildGitDir && len(gitDir.Git.Filters) > 0 {
		if index := slices.IndexFunc(latest.Manifest.Notes, scan.IsFilteredPathsNote); index >= 0 {
			desired.Notes = append(desired.Notes, latest.Manifest.Notes[index])
		}
	}
	snapshot.SortEntries(desired.Entries)
	desired.ReadOnly = listReadOnlyPaths(desired.Entries, s.options.Files.ReadOnly)
	if err := s.addDependencies(ctx, desired, scanned.DependencyDirs); err != nil {
		return nil, err
	}
	return s.pool.Update(ctx, latest, desired, gitDir.Content, s.options.Progress)
}

func (s *snapshotter) prepareGitDir(
	ctx context.Context, latest *snapshot.Slot, rebuild bool, onWatched func(),
) (*gitdir.Result, error) {
	if !changeset.IsGitWorkTree(s.root) {
		onWatched()
		return &gitdir.Result{}, nil
	}
	if !rebuild {
		onWatched()
		manifest := latest.Manifest
		entries := append([]snapshot.Entry{*manifest.Find(".git")}, manifest.ListDescendants(".git")...)
		return &gitdir.Result{Git: manifest.Git, Watches: manifest.GitWatches, Entries: entries}, nil
	}
	tempDir, err := s.pool.ResetTempDir()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(tempDir)
	return gitdir.Build(ctx, gitdir.Request{
		Root: s.root, ObjectsDir: s.pool.ObjectsDir(), TempDir: tempDir, Store: s.store,
		Hide: s.options.Files.Hide, NoHistory: s.options.NoHistory, OnWatched: onWatched,
	})
}

// addDependencies records dirs in manifest, and copies them to the pool unless it has that version.
func (s *snapshotter) addDependencies(
	ctx context.Context, manifest *snapshot.Manifest, dirs []scan.DependencyDir,
) error {
	if len(dirs) == 0 {
		return nil
	}
	for _, dir := range dirs {
		manifest.DependencyDirs = append(manifest.DependencyDirs, dir.Path)
	}
	request := s.newScanRequest()
	manifest.DependenciesKey = scan.ComputeDependenciesKey(request, dirs)
	if _, exists := s.pool.FindDependencies(manifest.DependenciesKey); exists {
		return nil
	}
	entries, err := scan.ListDependencyFiles(ctx, request, dirs)
	if err != nil {
		return err
	}
	return s.pool.CopyDependencies(ctx, manifest.DependenciesKey, entries, s.options.Progress)
}

// listReadOnlyPaths returns the topmost of entries that match patterns. It omits
// symlinks, which a mount would follow. Collection enforces the rule for those.
func listReadOnlyPaths(entries []snapshot.Entry, patterns policy.Patterns) (paths []string) {
	if patterns.IsEmpty() {
		return nil
	}
	for _, entry := range entries {
		_, isMatch := patterns.Match(entry.Path)
		if !isMatch || entry.IsSymlink() || entry.Flags&snapshot.Generated != 0 {
			continue
		}
		parent := filepath.Dir(entry.Path)
		if _, isParentMatch := patterns.Match(parent); !isParentMatch || parent == "." {
			paths = append(paths, entry.Path)
		}
	}
	return paths
}
