package workspace

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/internal/workspace/gitdir"
	"github.com/cordon/cordon/internal/workspace/scan"
	"github.com/cordon/cordon/internal/workspace/snapshot"
	"github.com/cordon/cordon/sandbox/api"
)

const newRunHint = "Merge or discard that run, and start a new one."

// restoreSnapshot returns the snapshot Options.SnapshotID under the current file rules. It omits the ignored and
// secret files that those do not select, and returns their sorted paths. It refuses a snapshot with hidden content.
func (s *snapshotter) restoreSnapshot(ctx context.Context) (slot *snapshot.Slot, omittedFiles []string, err error) {
	slot, err = s.pool.Restore(ctx, s.options.SnapshotID, s.options.Progress)
	if errors.Is(err, snapshot.ErrNotRetained) {
		return nil, nil, api.NewInvalidArgumentError(
			"the snapshot that the earlier run started on is no longer kept", "Merge that run, and start a new one.")
	}
	if err != nil || slot.Manifest.RulesDigest == s.rulesDigest {
		return slot, nil, err
	}
	hasHiddenContent, err := s.hasHiddenContent(ctx, slot)
	if err != nil {
		return nil, nil, err
	}
	if hasHiddenContent {
		return nil, nil, api.NewInvalidArgumentError(
			"the earlier run's snapshot has files or history that the policy now hides", newRunHint)
	}
	omittedPaths, err := scan.ListDisallowedPaths(ctx, s.newScanRequest(), slot)
	if err != nil || len(omittedPaths) == 0 {
		return slot, nil, err
	}
	omittedFiles = slices.DeleteFunc(slices.Clone(omittedPaths), func(name string) bool {
		return slot.Manifest.Find(name).IsDir()
	})
	slot, err = s.pool.CreateSubset(ctx, slot, omittedPaths, s.options.Progress)
	return slot, omittedFiles, err
}

func (s *snapshotter) isHidden(name string) bool {
	_, isHidden := s.options.Files.Hide.Match(name)
	return isHidden
}

// hasHiddenContent reports whether slot has a path in files.hide, or a history that Options.NoHistory excludes.
func (s *snapshotter) hasHiddenContent(ctx context.Context, slot *snapshot.Slot) (bool, error) {
	manifest := slot.Manifest
	if s.options.NoHistory && manifest.Git.Present && manifest.Git.SyntheticReason == "" {
		return true, nil
	}
	if s.options.Files.Hide.IsEmpty() {
		return false, nil
	}
	hasHiddenEntry := slices.ContainsFunc(manifest.Entries, func(entry snapshot.Entry) bool {
		return entry.Flags&snapshot.Generated == 0 && s.isHidden(entry.Path)
	})
	if hasHiddenEntry || s.hasHiddenDependency(manifest) {
		return true, nil
	}
	if !manifest.Git.Present {
		return false, nil
	}
	repo := gitdir.NewSnapshotRepo(slot.TreeDir())
	index, err := gitdir.ListIndex(ctx, repo)
	if err != nil {
		return false, err
	}
	if slices.ContainsFunc(index.Paths, s.isHidden) {
		return true, nil
	}
	tips, err := gitdir.ReadInitialTips(slot)
	if err != nil {
		return false, err
	}
	name, err := gitdir.FindPathInHistory(ctx, repo, tips, nil, s.isHidden)
	return name != "", err
}

func (s *snapshotter) hasHiddenDependency(manifest *snapshot.Manifest) (found bool) {
	if manifest.DependenciesKey == "" || !s.options.Dependencies {
		return false
	}
	dir, _ := s.pool.FindDependencies(manifest.DependenciesKey)
	_ = filepath.WalkDir(dir, func(path string, _ os.DirEntry, _ error) error {
		if path != dir && s.isHidden(path[len(dir)+1:]) {
			found = true
			return fs.SkipAll
		}
		return nil
	})
	return found
}

// validateInheritedChanges returns an error if applying changes would expose a hidden or omitted file.
func (a *ActiveSnapshot) validateInheritedChanges(ctx context.Context, changes *changeset.Changes) error {
	name, err := a.findWithheldPath(ctx, changes)
	switch {
	case err != nil || name == "":
		return err
	case a.snapshotter.isHidden(name):
		return api.NewInvalidArgumentError(
			"the earlier run changed "+textutil.EscapeLine(name)+", which the policy now hides", newRunHint)
	}
	return api.NewInvalidArgumentError(
		"the earlier run changed or committed "+textutil.EscapeLine(name)+
			", an ignored or secret file that this run may not read",
		"Add it to files.include in .cordon/policy.yml. Or merge or discard that run, and start a new one.")
}

// findWithheldPath returns a hidden or omitted path in the files, index or commits of changes, or "".
func (a *ActiveSnapshot) findWithheldPath(ctx context.Context, changes *changeset.Changes) (string, error) {
	s := a.snapshotter
	if len(a.omittedFiles) == 0 && s.options.Files.Hide.IsEmpty() {
		return "", nil
	}
	isWithheld := func(name string) bool {
		_, isOmitted := slices.BinarySearch(a.omittedFiles, name)
		return isOmitted || s.isHidden(name)
	}
	paths := listChangedPaths(changes)
	if i := slices.IndexFunc(paths, isWithheld); i >= 0 {
		return paths[i], nil
	}
	commits := changes.ListRootCommits()
	if len(commits) == 0 {
		return "", nil
	}
	store, err := s.store.Repo(ctx)
	if err != nil {
		return "", err
	}
	initialTips, err := gitdir.ReadInitialTips(a.lease.Slot)
	if err != nil {
		return "", err
	}
	if changes.Base.Commit != "" {
		initialTips = append(initialTips, changes.Base.Commit) // absent from a snapshot with a synthetic commit
	}
	return gitdir.FindPathInHistory(ctx, store, commits, initialTips, isWithheld)
}

// listChangedPaths returns the paths whose content changes has for the work tree or the index.
func listChangedPaths(changes *changeset.Changes) (paths []string) {
	for _, file := range changes.Files {
		paths = append(paths, string(file.Path))
	}
	for _, staged := range changes.Staged {
		paths = append(paths, string(staged.Path))
	}
	if changes.Unfinished != nil {
		paths = append(paths, changes.Unfinished.ListUnmergedPaths()...)
	}
	return paths
}
