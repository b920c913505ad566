package collect

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/git"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

// ImportedPackPath is the path in Request.Layer of the pack with the commits of imported changes.
const ImportedPackPath = ".git/objects/pack/commits.pack"

// ImportChanges validates changes from another clone by the rules for a layer, and stores their
// commits. The store must already have their blobs. Any invalid part rejects all of changes.
func ImportChanges(ctx context.Context, request Request, changes *changeset.Changes) error {
	c := newCollector(request)
	defer c.removeTempDir()
	c.result.Changes = changes
	changes.Snapshot = c.manifest.OriginID()
	err := c.validateImport(ctx)
	if reason, isRejected := findRejection(err); isRejected {
		return api.NewInvalidArgumentError("the run is refused, because "+textutil.EscapeLine(string(reason)),
			"Export it again, from a clone of this repository.")
	}
	return err
}

func (c *collector) validateImport(ctx context.Context) error {
	if err := c.validateImportedFiles(); err != nil {
		return err
	}
	if err := c.importHistory(ctx); err != nil {
		return err
	}
	if err := c.validateImportedStashesAndIndex(); err != nil {
		return err
	}
	return c.validateImportedOperation()
}

func (c *collector) validateImportedFiles() error {
	files := c.result.Changes.Files
	if len(files) > maxNewEntries {
		return rejectionError("it changes too many files")
	}
	ignoresCase := isCaseInsensitive(c.request.Root)
	foldedRules := foldRules(c.request.Files)
	index := caseFoldIndex{}
	for i, file := range files {
		name := string(file.Path)
		isSymlink := file.New.Mode == changeset.Symlink
		denial, isDenied := findDenial(c.request.Files, name, isSymlink)
		if ignoresCase && !isDenied {
			denial, isDenied = findDenial(foldedRules, textutil.FoldPath(name), isSymlink)
		}
		reason := validatePath(name, isSymlink)
		switch {
		case reason != "":
		case i > 0 && files[i-1].Path >= file.Path,
			!isBlobOrAbsent(file.Old) || !isBlobOrAbsent(file.New) || file.Old == file.New:
			reason = "its entry is malformed"
		case isDenied:
			reason = denial.Why
		case isReservedPath(c.request.ExcludedDirs, name, isSymlink):
			reason = reservedPathReason
		case file.New.Exists() && hasFileAsAncestor(files, name):
			reason = "it lies under a file or a link"
		case file.New.Exists() && ignoresCase && index.insert(name) != "":
			reason = "this machine's file system does not distinguish it from another changed path"
		}
		if reason != "" {
			return rejectionError(fmt.Sprintf("it changes %s, and %s", textutil.Truncate(name, 200), reason))
		}
	}
	return nil
}

func hasFileAsAncestor(files []changeset.File, name string) bool {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if ancestor, _ := changeset.FindFile(files, changeset.Path(dir)); ancestor.New.Exists() {
			return true
		}
	}
	return false
}

// importHistory ensures that each commit of the changes is either in this clone, or validated and shown in a review.
func (c *collector) importHistory(ctx context.Context) error {
	changes := c.result.Changes
	if changes.Base == (changeset.Head{}) && !hasCommits(changes) {
		return nil
	}
	if !c.manifest.Git.Present {
		return rejectionError("it has commits, and this directory is not a git repository")
	}
	format, err := c.request.Store.Format(ctx)
	if err != nil {
		return err
	}
	if !areRefsWellFormed(changes, format) {
		return rejectionError("its branches are malformed")
	}
	if err := c.requireBaseCommits(ctx); err != nil || !hasCommits(changes) {
		return err
	}
	entries := newGitDirEntries()
	if err := c.request.Layer.Walk(ctx, entries.visitEntry); err != nil {
		return fmt.Errorf("list the imported objects: %w", err)
	}
	g, err := c.newGitImporter(ctx, entries)
	if err != nil {
		return err
	}
	changes.SquashOnly = ""
	headUpdate := changeset.Ref{Old: changes.Base.Commit, New: changes.Head.Commit}
	if err := g.validateRefs(ctx, append(listRefUpdates(changes), headUpdate)); err != nil {
		return err
	}
	return g.storeAcceptedPacks(ctx)
}

// areRefsWellFormed reports whether changes has valid names and IDs, sorted refs, and a HEAD that agrees with them.
func areRefsWellFormed(changes *changeset.Changes, format changeset.ObjectFormat) bool {
	isValidOrEmptyID := func(id changeset.ID) bool { return id == "" || isValidID(string(id), format) }
	for _, head := range []changeset.Head{changes.Base, changes.Head} {
		if (head.Branch != "" && !isValidBranch(head.Branch)) || !isValidOrEmptyID(head.Commit) {
			return false
		}
	}
	for i, ref := range changes.Refs {
		isValid := isValidBranch(ref.Name) && isValidID(string(ref.New), format) && isValidOrEmptyID(ref.Old)
		isSorted := i == 0 || changes.Refs[i-1].Name < ref.Name
		agreesWithHead := ref.Name != changes.Head.Branch || ref.New == changes.Head.Commit
		if !isValid || !isSorted || !agreesWithHead {
			return false
		}
	}
	hasInvalidRoot := slices.ContainsFunc(changes.ListRootCommits(), func(id changeset.ID) bool {
		return !isValidID(string(id), format)
	})
	return !hasInvalidRoot && changes.SyntheticBase == "" && len(changes.Refs) <= maxRefCount
}

// requireBaseCommits returns an error unless the snapshot has every commit that the changes start from.
func (c *collector) requireBaseCommits(ctx context.Context) error {
	changes := c.result.Changes
	ids := []changeset.ID{changes.Base.Commit}
	isHeadUpdated := changes.Head.Branch == ""
	for _, ref := range changes.Refs {
		ids = append(ids, ref.Old)
		isHeadUpdated = isHeadUpdated || ref.Name == changes.Head.Branch
	}
	if !isHeadUpdated {
		ids = append(ids, changes.Head.Commit)
	}
	for _, id := range slices.Compact(ids) {
		if id == "" {
			continue
		}
		objectType, err := c.getSnapshotRepo().OutputText(ctx, "cat-file", "-t", string(id))
		if err != nil && !git.ExitedWith(err, 128) {
			return err
		}
		if objectType != "commit" {
			return api.NewInvalidArgumentError(
				"the run started on the commit "+id.Short()+", which no branch of this clone has",
				"Fetch that commit, or check it out, and import the run again.")
		}
	}
	return nil
}

// validateImportedStashesAndIndex validates the staged entries, and sanitizes the stash messages.
func (c *collector) validateImportedStashesAndIndex() error {
	changes := c.result.Changes
	if len(changes.Stashes) > maxStashCount || len(changes.Staged) > maxStagedCount {
		return rejectionError("it has too many stashes or staged files")
	}
	for i := range changes.Stashes {
		changes.Stashes[i].Message = sanitizeMessage(changes.Stashes[i].Message)
	}
	for i, staged := range changes.Staged {
		reason := c.validateIndexEntry(staged.Path, staged.Final)
		if (i > 0 && changes.Staged[i-1].Path >= staged.Path) || !isBlobOrAbsent(staged.Committed) ||
			(staged.Committed.Exists() && !isHex(string(staged.Committed.ID))) {
			reason = "its entry is malformed"
		}
		if reason != "" {
			return rejectionError(fmt.Sprintf("it stages %s, and %s", textutil.Truncate(string(staged.Path), 200), reason))
		}
	}
	return nil
}

func (c *collector) validateImportedOperation() error {
	operation := c.result.Changes.Unfinished
	if operation == nil {
		return nil
	}
	isKnownCommand := operation.Command == "" || slices.ContainsFunc(operationMarkers, func(marker operationMarker) bool {
		return marker.command == operation.Command
	})
	hasInvalidFile := slices.ContainsFunc(operation.StateFiles, func(file changeset.File) bool {
		return !isStatePath(string(file.Path)) || file.New.Mode != changeset.Regular
	})
	hasInvalidEntry := slices.ContainsFunc(operation.Unmerged, func(entry changeset.UnmergedEntry) bool {
		return entry.Stage < 1 || entry.Stage > 3 || c.validateIndexEntry(entry.Path, entry.Version) != ""
	})
	if !isKnownCommand || hasInvalidFile || hasInvalidEntry {
		return rejectionError("the state of its unfinished git operation is malformed")
	}
	return nil
}
