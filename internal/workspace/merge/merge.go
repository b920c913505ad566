// Package merge applies a run's changeset to the user's checkout atomically.
//
// A merge has two phases. Planning rebases the changeset onto the current state of the checkout and writes only to
// Cordon's object store. Applying executes that plan under a journal, from which an interrupted merge is rolled back.
// Callers hold the object store's lock, so that garbage collection does not delete the plan's objects.
package merge

import (
	"context"
	"fmt"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/internal/workspace/gitdir"
	"github.com/cordon/cordon/sandbox/api"
)

// Request describes one merge.
type Request struct {
	// Root is the work tree. StateDir contains its merge lock and journal.
	Root, StateDir string
	// Run is the run ID for the commands that error messages suggest.
	Run     string
	Changes *changeset.Changes
	// MergedAncestors lists what earlier merges of this run and its ancestors applied to the checkout, oldest first.
	MergedAncestors []AncestorChanges
	Options         api.MergeOptions
	// ExpectedPlan is the plan of an earlier Preview, or nil. The merge is refused if the new plan differs from it.
	ExpectedPlan *changeset.Changes
	// AllowConflicts makes Preview and Rebase succeed despite conflicts: conflicting lines get
	// conflict markers, and conflicting commits are squashed.
	AllowConflicts bool
}

// Outcome reports what a merge did, or what it would do.
type Outcome struct {
	// FileCount and CommitCount count the changed files and the new commits.
	FileCount, CommitCount int
	// Branch is the short name of the branch that received the commits.
	Branch string
	// Partial reports that part of the changeset remains unmerged.
	Partial bool
	Notes   []string
	// Plan is the changeset relative to the checkout before the merge.
	Plan *changeset.Changes
	// Conflicts lists the conflicts that refused the merge, or that Request.AllowConflicts marked.
	Conflicts []Conflict
	// Flagged lists the sensitive paths that refused the merge, each with its reason.
	Flagged []string
	// Warning names the uncommitted content that the merge removes, if any. It is also an element of Notes.
	Warning string
}

// Snapshot identifies an immutable copy of the work tree.
type Snapshot struct {
	// Dir is the directory that contains the copy.
	ID, Dir string
	Base    changeset.Head
}

// session is the state of one merge.
type session struct {
	request Request
	merger  *merger
	tree    *workTree
	host    *checkout // nil if request.Root is not a git repository
	outcome Outcome
	// isApplying is false for a preview, which must not run the user's filters.
	isApplying bool
	// sideBranches are the branches of a squashed run that its final HEAD does not contain.
	sideBranches []changeset.Ref
	// replacedEntries has, as Old, the user's index entries that the plan overwrites.
	replacedEntries []changeset.File
}

// Apply merges request.Changes into the checkout at request.Root, after any concurrent merge into it has finished.
// The Outcome is non-nil even with an error, and then lists the conflicts or flagged paths.
func Apply(ctx context.Context, store *changeset.ObjectStore, request Request) (*Outcome, error) {
	lock, err := lockAndRecover(ctx, request.Root, request.StateDir)
	if err != nil {
		return &Outcome{}, err
	}
	defer lock.Close()
	s, err := openSession(ctx, store, request, findCheckout(request.Root))
	if err != nil {
		return &Outcome{}, err
	}
	defer s.close()
	s.isApplying = true
	if request.Options.Branch != "" {
		return &s.outcome, s.mergeToBranch(ctx, lock)
	}
	return &s.outcome, s.runTransaction(ctx, lock)
}

// Preview computes the outcome of Into without modifying the checkout. The Outcome is non-nil even with an error.
func Preview(ctx context.Context, store *changeset.ObjectStore, request Request) (*Outcome, error) {
	lock, err := LockShared(ctx, request.Root, request.StateDir)
	if err != nil {
		return &Outcome{}, err
	}
	defer lock.Close()
	s, err := openSession(ctx, store, request, findCheckout(request.Root))
	if err != nil {
		return &Outcome{}, err
	}
	defer s.close()
	return &s.outcome, s.computePlan(ctx)
}

// Rebase is Preview against the snapshot onto. Outcome.Plan is the changeset that
// a run on that snapshot would need to produce the merged result.
func Rebase(ctx context.Context, store *changeset.ObjectStore, request Request, onto Snapshot) (*Outcome, error) {
	request.Root = onto.Dir
	request.Options.AllowFlagged = true
	host := findCheckout(onto.Dir)
	if host != nil {
		host.repo = gitdir.NewSnapshotRepo(onto.Dir)
		if err := host.loadRefs(ctx); err != nil {
			return &Outcome{}, err
		}
		if host.head != onto.Base {
			host = nil // the policy replaced the history with a synthetic commit
		}
	}
	s, err := openSession(ctx, store, request, host)
	if err != nil {
		return &Outcome{}, err
	}
	defer s.close()
	if err := s.computePlan(ctx); err != nil {
		return &s.outcome, err
	}
	plan := s.outcome.Plan
	if !plan.HasHistory() {
		plan.Head = onto.Base
	}
	plan.Snapshot = onto.ID
	plan.Base = onto.Base
	return &s.outcome, nil
}

func openSession(ctx context.Context, store *changeset.ObjectStore, request Request, host *checkout) (*session, error) {
	m, err := newMerger(ctx, store)
	if err != nil {
		return nil, err
	}
	m.writesMarkers = request.AllowConflicts
	tree, err := openWorkTree(request.Root)
	if err != nil {
		return nil, err
	}
	if host != nil {
		host.attachObjectStore(m.repo)
		m.blobs = changeset.NewReader(ctx, host.repoWithStore)
	}
	return &session{request: request, merger: m, tree: tree, host: host}, nil
}

func (s *session) close() {
	s.merger.blobs.Close()
	_ = s.tree.root.Close()
}

// addNote appends a formatted, escaped line to Outcome.Notes.
func (s *session) addNote(format string, args ...any) {
	s.outcome.Notes = append(s.outcome.Notes, textutil.EscapeLine(fmt.Sprintf(format, args...)))
}

// diffCommits returns the files that differ between two commits of the checkout or the store.
// An empty ID denotes the empty tree.
func (s *session) diffCommits(ctx context.Context, from, to changeset.ID) ([]changeset.File, error) {
	return s.merger.format.DiffCommits(ctx, s.host.repoWithStore, from, to)
}
