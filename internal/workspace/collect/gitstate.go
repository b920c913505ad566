package collect

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/git"
	"github.com/cordon/cordon/internal/workspace/gitdir"
)

// gitTimeout limits the validation of a run's git directory. Its expiry is retryable.
const gitTimeout = 10 * time.Minute

const (
	headRef = "HEAD"
	// operationRef labels the commits that the state files of an unfinished operation refer to.
	operationRef = "ORIG_HEAD"
)

// gitImporter validates the git directory of a layer, and records its state in the collector's changes.
type gitImporter struct {
	collector *collector
	changes   *changeset.Changes
	entries   *gitDirEntries
	format    changeset.ObjectFormat

	initialHead changeset.Head
	initialRefs map[string]string
	// initialTips reach all of the snapshot's history.
	initialTips []changeset.ID

	// quarantine has the layer's objects unvalidated, and accepted only those that passed validation.
	quarantine, accepted git.Repo
	// validationCount counts the calls of validateRefs.
	validationCount int
	isHeadRejected  bool
	// blobs reads from quarantine during importIndex, and indexBlobSize is the total size that it copied.
	blobs         *changeset.Reader
	indexBlobSize int64
}

// newGitImporter copies the objects in entries to a quarantine repository.
func (c *collector) newGitImporter(ctx context.Context, entries *gitDirEntries) (g *gitImporter, err error) {
	g = &gitImporter{collector: c, changes: c.result.Changes, entries: entries, initialHead: c.manifest.Git.InitialHead()}
	g.format, err = c.request.Store.Format(ctx)
	if err != nil {
		return nil, err
	}
	g.initialRefs, err = gitdir.ReadInitialRefs(c.request.Lease.Slot)
	if err != nil {
		return nil, err
	}
	g.initialTips, err = gitdir.ReadInitialTips(c.request.Lease.Slot)
	if err != nil {
		return nil, err
	}
	g.quarantine, err = g.createTempRepo()
	if err != nil {
		return nil, err
	}
	g.accepted, err = g.createTempRepo()
	if err != nil {
		return nil, err
	}
	return g, g.copyObjects(ctx)
}

// collectGitState imports the refs, stashes, index and unfinished operation of the layer's git
// directory. If that is invalid as a whole, it reports the reason and imports nothing.
func (c *collector) collectGitState(ctx context.Context, entries *gitDirEntries) error {
	if entries.isUnchanged() {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, gitTimeout,
		fmt.Errorf("validate the run's git objects: timeout after %s", gitTimeout))
	defer cancel()
	err := c.importGitState(ctx, entries)
	if reason, isRejected := findRejection(err); isRejected {
		c.resetChanges()
		c.sparsePaths = nil
		c.reportRejectedCommits(".git", reason)
		return nil
	}
	return err
}

func (c *collector) importGitState(ctx context.Context, entries *gitDirEntries) error {
	if entries.isReplaced {
		return rejectionError("it removed or replaced .git")
	}
	if entries.isOverLimit {
		return rejectionError(fmt.Sprintf("it wrote more than %d refs or %d objects", maxRefCount, maxObjectCount))
	}
	g, err := c.newGitImporter(ctx, entries)
	if err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{g.importOperation, g.importRefs, g.importIndex} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	changes := g.changes
	if state := c.manifest.Git; state.SyntheticCommit != "" && hasCommits(changes) {
		changes.SyntheticBase = state.SyntheticCommit
		changes.SquashOnly = "the sandbox's history was one synthetic commit, because " + state.SyntheticReason
	}
	g.reportOperation()
	return g.storeAcceptedPacks(ctx)
}

func hasCommits(changes *changeset.Changes) bool {
	return changes.HasHistory() || len(changes.ListRootCommits()) > 0
}

// importRefs sets Changes.Refs, Changes.Stashes and Changes.Head, and moves their objects to g.accepted.
func (g *gitImporter) importRefs(ctx context.Context) error {
	finalRefs, err := g.readFinalRefs(ctx)
	if err != nil {
		return err
	}
	g.changes.Refs = g.listMovedBranches(finalRefs)
	g.reportDeletedRefs(finalRefs)
	if len(g.changes.Refs) > maxRefCount {
		return rejectionError(fmt.Sprintf("it moved more than %d branches", maxRefCount))
	}
	head, err := g.readFinalHead(ctx, finalRefs)
	if reason, isRejected := findRejection(err); isRejected {
		g.collector.reportRejectedCommits(".git/"+headRef, reason)
		head = g.initialHead
	} else if err != nil {
		return err
	}
	g.changes.Stashes, err = g.readStashes(ctx, finalRefs)
	if err != nil {
		return err
	}
	if err := g.addRecoveryBranches(ctx, finalRefs, head); err != nil {
		return err
	}
	changeset.SortRefs(g.changes.Refs)

	updates := listRefUpdates(g.changes)
	if head.Commit != g.initialHead.Commit {
		updates = slices.Insert(updates, 0, changeset.Ref{Name: headRef, Old: g.initialHead.Commit, New: head.Commit})
	}
	rejected, err := g.findRejectedRefs(ctx, updates)
	if err != nil {
		return err
	}
	g.removeRejectedRefs(rejected)
	g.isHeadRejected = slices.ContainsFunc(rejected, func(ref changeset.Ref) bool {
		return ref.Name == headRef || ref.Name == head.Branch
	})
	if g.isHeadRejected {
		head = g.initialHead
	}
	g.setHead(head)
	return nil
}

func newStashUpdate(stashes []changeset.Stash, index int) changeset.Ref {
	name := fmt.Sprintf("%s@{%d}", changeset.StashRef, len(stashes)-1-index)
	return changeset.Ref{Name: name, New: stashes[index].Commit}
}

// listRefUpdates returns the branches, stashes and operation commits of changes, each named as in the git directory.
func listRefUpdates(changes *changeset.Changes) []changeset.Ref {
	updates := slices.Clone(changes.Refs)
	for i := range changes.Stashes {
		updates = append(updates, newStashUpdate(changes.Stashes, i))
	}
	if changes.Unfinished != nil {
		for _, id := range changes.Unfinished.Commits {
			updates = append(updates, changeset.Ref{Name: operationRef, New: id})
		}
	}
	return updates
}

// removeRejectedRefs removes from g.changes the elements of listRefUpdates that are in rejected.
func (g *gitImporter) removeRejectedRefs(rejected []changeset.Ref) {
	isRejected := map[changeset.Ref]bool{}
	for _, ref := range rejected {
		isRejected[ref] = true
	}
	changes := g.changes
	changes.Refs = slices.DeleteFunc(changes.Refs, func(ref changeset.Ref) bool { return isRejected[ref] })
	var stashes []changeset.Stash
	for i, stash := range changes.Stashes {
		if !isRejected[newStashUpdate(changes.Stashes, i)] {
			stashes = append(stashes, stash)
		}
	}
	changes.Stashes = stashes
	if operation := changes.Unfinished; operation != nil {
		operation.Commits = slices.DeleteFunc(operation.Commits, func(id changeset.ID) bool {
			return isRejected[changeset.Ref{Name: operationRef, New: id}]
		})
	}
}

// setHead sets Changes.Head to head at the accepted commit of its branch, unless that is the initial HEAD.
func (g *gitImporter) setHead(head changeset.Head) {
	for _, ref := range g.changes.Refs {
		if ref.Name == head.Branch {
			head.Commit = ref.New
		}
	}
	if head != g.initialHead {
		g.changes.Head = head
	}
}

func (c *collector) reportRejectedCommits(name string, reason rejectionError) {
	c.reportLeftOut(name, "the run's commits are not collected, because "+string(reason),
		"The files of its final work tree are collected as uncommitted changes.")
}
