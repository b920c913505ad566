package collect

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/layer"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/internal/workspace/gitdir"
	"github.com/cordon/cordon/internal/workspace/snapshot"
)

// An ignored directory is reported as a whole if it has more files or subdirectories than this.
const (
	maxListedIgnoredFiles = 3
	maxVisitedIgnoredDirs = 20
)

// walker classifies the work tree entries of a layer.
type walker struct {
	collector *collector
	ignore    *ignoreMatcher
	// writtenFiles are the files and symlinks that are candidates for collection.
	writtenFiles map[string]writtenFile
	// isRemoved has the snapshot's files that a whiteout, an opaque directory or another type of entry hides.
	isRemoved map[string]bool
	// directories are those whose children are visited.
	directories map[string]*directory
	// ignoredRoots are the topmost ignored ones of directories, in order.
	ignoredRoots []string
	// newEntryCount is the sum of the counts of the quotas that are not exceeded.
	newEntryCount int
	// hasLoadedIndex records a call of markAbsentFilesTracked.
	hasLoadedIndex bool
}

type writtenFile struct {
	entry     layer.Entry
	isIgnored bool
	// quota is nil unless the file is new.
	quota *quota
}

type directory struct {
	isNew bool
	quota *quota
	// permissions is zero if the layer does not report them.
	permissions fs.FileMode
	// ignoredRoot is the topmost ignored directory at or above this one, or "".
	ignoredRoot string
	// In an ignoredRoot, omittedFiles are the first files under it that are left
	// out, and visitedDirCount counts the directories that were read to find them.
	omittedFiles    []string
	visitedDirCount int
}

func (d *directory) isTooLargeToList() bool {
	return len(d.omittedFiles) > maxListedIgnoredFiles || d.visitedDirCount > maxVisitedIgnoredDirs
}

// quota counts the new entries under a topmost new directory, or directly in an existing one.
type quota struct {
	dir        string
	count      int
	isExceeded bool
}

// collectFiles sets Changes.Files and Changes.Directories.
func (c *collector) collectFiles(ctx context.Context) error {
	w := &walker{
		collector:    c,
		ignore:       c.newIgnoreMatcher(ctx),
		writtenFiles: map[string]writtenFile{},
		isRemoved:    map[string]bool{},
		directories:  map[string]*directory{".": {quota: &quota{dir: "."}}},
	}
	err := c.request.Layer.Walk(ctx, func(entry layer.Entry) error {
		descend, err := w.visitEntry(ctx, entry)
		if err != nil || descend {
			return err
		}
		return skipChildren(entry)
	})
	w.ignore.close()
	if err != nil {
		return err
	}
	w.reportIgnoredRoots()
	if err := c.commitChanges(ctx, w.listChanges()); err != nil {
		return err
	}
	w.recordDirectoryPermissions(c.result.Changes)
	return nil
}

func (w *walker) visitEntry(ctx context.Context, entry layer.Entry) (descend bool, err error) {
	c := w.collector
	parent := w.directories[path.Dir(entry.Path)]
	_, isWritten := w.writtenFiles[entry.Path]
	isDuplicate := isWritten || w.directories[entry.Path] != nil
	if parent == nil || isDuplicate || (entry.Path == ".git" && c.manifest.Git.Present) {
		return false, nil
	}
	original := c.manifest.Find(entry.Path)
	if entry.Kind == layer.Deleted {
		w.markRemoved(original)
		return false, nil
	}
	isNew := original == nil || original.IsDir() != isDirectory(entry)
	if reason := validateEntry(entry, isNew, c.request.ExcludedDirs); reason != "" {
		delete(w.isRemoved, entry.Path)
		c.reportLeftOut(textutil.Truncate(entry.Path, maxPathLength), reason, "")
		return false, nil
	}
	if isNew || entry.Kind == layer.OpaqueDir {
		w.markRemoved(original)
	}
	if isNew && !w.tryChargeQuota(parent.quota) {
		return false, nil
	}
	isIgnored := !isNew && original.Flags&snapshot.Ignored != 0
	if isNew {
		isIgnored, err = w.isNewEntryIgnored(ctx, entry, parent)
		if err != nil {
			return false, fmt.Errorf("match %q against the ignore rules: %w", entry.Path, err)
		}
	}
	if isDirectory(entry) {
		return w.addDirectory(entry, parent, isNew, isIgnored), nil
	}
	w.addFile(entry, parent, isNew, isIgnored)
	return false, nil
}

// validateEntry returns the reason for which entry cannot be collected, or "".
func validateEntry(entry layer.Entry, isNew bool, excludedDirs []string) string {
	isSymlink := entry.Kind == layer.Symlink
	if reason := validatePath(entry.Path, isSymlink); reason != "" && (isNew || isSymlink) {
		return reason
	}
	switch {
	case isReservedPath(excludedDirs, entry.Path, isSymlink):
		return reservedPathReason
	case isSymlink &&
		(entry.Target == "" || len(entry.Target) > layer.MaxPathLength || strings.ContainsRune(entry.Target, 0)):
		return "the symlink has no valid target"
	case !isDirectory(entry) && !isSymlink && (entry.Kind != layer.File || entry.Size < 0):
		return "it is not a regular file or a symlink"
	}
	return ""
}

// markRemoved adds the snapshot's files at or under original, which may be nil, to w.isRemoved.
func (w *walker) markRemoved(original *snapshot.Entry) {
	if original == nil {
		return
	}
	if !original.IsDir() {
		w.isRemoved[original.Path] = true
		return
	}
	for _, entry := range w.collector.manifest.ListDescendants(original.Path) {
		if !entry.IsDir() {
			w.isRemoved[entry.Path] = true
		}
	}
}

// tryChargeQuota counts one new entry against q. Once q is exceeded, none of its entries is collected.
func (w *walker) tryChargeQuota(q *quota) bool {
	if q.isExceeded {
		return false
	}
	if q.count == maxEntriesPerQuota || w.newEntryCount == maxNewEntries {
		q.isExceeded = true
		w.newEntryCount -= q.count
		w.collector.reportLeftOut(q.dir+"/",
			fmt.Sprintf("it has too many new files: the limit is %d in a directory and %d in total",
				maxEntriesPerQuota, maxNewEntries),
			"If they are build output, add them to .gitignore.")
		return false
	}
	q.count++
	w.newEntryCount++
	return true
}

func (w *walker) isNewEntryIgnored(ctx context.Context, entry layer.Entry, parent *directory) (bool, error) {
	_, isDependency := snapshot.FindEnclosingDir(w.collector.manifest.DependencyDirs, entry.Path)
	if isDependency || parent.ignoredRoot != "" {
		return true, nil
	}
	isIgnored, err := w.ignore.match(ctx, entry.Path, isDirectory(entry))
	if err != nil || !isIgnored || w.hasLoadedIndex {
		return isIgnored, err
	}
	w.hasLoadedIndex = true
	return true, w.collector.markAbsentFilesTracked(ctx)
}

// markAbsentFilesTracked marks the paths that were in the initial index but not in
// the work tree. If the workload restores one, the ignore rules do not apply to it.
func (c *collector) markAbsentFilesTracked(ctx context.Context) error {
	if !c.manifest.Git.Present {
		return nil
	}
	index, err := gitdir.ListIndex(ctx, c.getSnapshotRepo())
	for _, name := range index.Paths {
		if c.manifest.Find(name) == nil {
			c.markTracked(name)
		}
	}
	return err
}

func (w *walker) addDirectory(entry layer.Entry, parent *directory, isNew, isIgnored bool) (descend bool) {
	c := w.collector
	if denial, isDenied := findDenial(c.request.Files, entry.Path, false); isDenied && isNew {
		c.reportDenial(denial)
		c.reportLeftOut(entry.Path+"/", denial.Why, denial.Fix)
		return false
	}
	dir := &directory{isNew: isNew, quota: parent.quota, permissions: entry.Permissions.Perm()}
	if !parent.isNew {
		dir.quota = &quota{dir: entry.Path}
	}
	w.directories[entry.Path] = dir
	if !isIgnored {
		return true
	}
	dir.ignoredRoot = cmp.Or(parent.ignoredRoot, entry.Path)
	if dir.ignoredRoot == entry.Path {
		w.ignoredRoots = append(w.ignoredRoots, entry.Path)
	}
	if !isNew || c.isTracked[entry.Path] || c.request.Files.Export.MayMatchUnder(entry.Path) {
		return true
	}
	// Nothing under entry is collected, so it is read only for the report.
	root := w.directories[dir.ignoredRoot]
	root.visitedDirCount++
	if root.isTooLargeToList() {
		delete(w.directories, entry.Path)
		return false
	}
	return true
}

func (w *walker) addFile(entry layer.Entry, parent *directory, isNew, isIgnored bool) {
	c := w.collector
	file := writtenFile{entry: entry, isIgnored: isIgnored && !c.isTracked[entry.Path]}
	if _, isExported := c.request.Files.Export.Match(entry.Path); file.isIgnored && isNew && !isExported {
		parent.quota.count--
		w.newEntryCount--
		w.omitIgnoredFile(entry.Path, parent)
		return
	}
	if isNew {
		file.quota = parent.quota
	}
	w.writtenFiles[entry.Path] = file
}

func (w *walker) omitIgnoredFile(name string, parent *directory) {
	if parent.ignoredRoot == "" {
		w.collector.reportIgnored(name)
	} else if root := w.directories[parent.ignoredRoot]; !root.isTooLargeToList() {
		root.omittedFiles = append(root.omittedFiles, name)
	}
}

// reportIgnoredRoots reports the files of each small ignored directory, and each large one as a whole.
func (w *walker) reportIgnoredRoots() {
	for _, name := range w.ignoredRoots {
		root := w.directories[name]
		if root.isTooLargeToList() {
			w.collector.reportIgnored(name + "/")
			continue
		}
		for _, file := range root.omittedFiles {
			w.collector.reportIgnored(file)
		}
	}
}

// listChanges returns the candidate changes, sorted by path.
func (w *walker) listChanges() (changes []*change) {
	c := w.collector
	for name, file := range w.writtenFiles {
		delete(w.isRemoved, name)
		if file.quota == nil || !file.quota.isExceeded {
			changes = append(changes, &change{path: name, written: &file.entry, isIgnored: file.isIgnored})
		}
	}
	for name, indexEntry := range c.sparsePaths {
		_, isWritten := w.writtenFiles[name]
		isAbsent := !isWritten && (w.isRemoved[name] || c.manifest.Find(name) == nil)
		if isAbsent && indexEntry.Exists() {
			changes = append(changes, &change{path: name, sparseEntry: indexEntry})
		}
		delete(w.isRemoved, name)
	}
	for name := range w.isRemoved {
		isIgnored := c.manifest.Find(name).Flags&snapshot.Ignored != 0 && !c.isTracked[name]
		changes = append(changes, &change{path: name, isIgnored: isIgnored})
	}
	for _, ch := range changes {
		if original := c.manifest.Find(ch.path); original != nil && !original.IsDir() {
			ch.original = original
		}
	}
	slices.SortFunc(changes, func(a, b *change) int { return strings.Compare(a.path, b.path) })
	return changes
}

// recordDirectoryPermissions sets changes.Directories for the new
// directories that have custom permissions and contain a collected file.
func (w *walker) recordDirectoryPermissions(changes *changeset.Changes) {
	for _, file := range changes.Files {
		for name := path.Dir(string(file.Path)); name != "."; name = path.Dir(name) {
			dir := w.directories[name]
			if dir == nil || !dir.isNew || dir.permissions == 0 || dir.permissions|0o700 == 0o755 {
				continue
			}
			if changes.Directories == nil {
				changes.Directories = map[changeset.Path]fs.FileMode{}
			}
			changes.Directories[changeset.Path(name)] = dir.permissions | 0o700
		}
	}
}
