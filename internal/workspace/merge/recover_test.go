package merge

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/sandbox/api"
)

// interruptedRun changes the stash list, the branches, HEAD, the index, and files in every possible way.
const interruptedRun = `edit a 1 stashed; git stash -q; git switch -qc topic
	edit a 1 run; rm -r dir; echo file > dir; mkdir -p new/sub; echo c > new/sub/c; commit run`

// interruptMerge leaves the state of a merge of changes that was killed after
// stepCount file steps or, if stepCount is negative, just before it removed its journal.
func (f *fixture) interruptMerge(changes *changeset.Changes, stepCount int) {
	f.t.Helper()
	s, tx, j := f.prepareMerge(changes)
	if stepCount < 0 {
		requireNoError(f.t, s.applyJournal(j, tx))
	} else {
		j.Steps = j.Steps[:stepCount]
		requireNoError(f.t, errors.Join(s.host.pushStashes(tx.lock, j.History.Stashes), s.applyFileSteps(j)))
	}
	requireNoError(f.t, tx.lock.Close())
}

// prepareMerge runs a merge of changes until it has written its journal.
func (f *fixture) prepareMerge(changes *changeset.Changes) (*session, *transaction, *journal) {
	f.t.Helper()
	ctx := f.t.Context()
	lock, err := lockMerges(f.stateDir, fsutil.Exclusive)
	requireNoError(f.t, err)
	s, err := openSession(ctx, f.store, f.newRequest(changes, api.MergeOptions{}), findCheckout(f.root))
	requireNoError(f.t, err)
	f.t.Cleanup(s.close)
	tx := &transaction{dir: getJournalDir(f.stateDir), tree: s.tree, host: s.host, lock: lock, holdsIndexLock: true}
	requireNoError(f.t, errors.Join(os.Mkdir(tx.dir, 0o700), s.host.lockIndex(), s.computePlan(ctx)))
	j, err := s.prepareJournal(ctx, tx.dir)
	requireNoError(f.t, err)
	return s, tx, j
}

func TestRecoverRestoresTheCheckoutAfterEveryStep(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	changes := f.recordRun(interruptedRun)
	f.runScript("edit a 6 x; git stash -q; edit a 7 user; git add a")
	expected := f.dumpState()
	for stepCount := -1; stepCount <= len(changes.Files); stepCount++ {
		f.interruptMerge(changes, stepCount)
		lock, err := LockShared(t.Context(), f.root, f.stateDir)
		requireNoError(t, err)
		requireNoError(t, lock.Close())
		f.assertState(expected)
	}
	f.requireMerge(f.newRequest(changes, api.MergeOptions{}))
	f.assertOutput("cat a dir new/sub/c", "run 2 3 4 5 6 user file c")
}

func TestRecoverPreservesWorkDoneAfterTheCrash(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ user, check, expected string }{
		"edited file": {"echo later > a", "cat a; head -1 a.before-merge", "later 1"},
		"added file":  {"echo later > new/sub/d", "ls new/sub", "d"},
		"staged file": {"rm .git/index.lock; echo later > d; git add d", "git show :d", "later"},
		"new commit": {
			"rm .git/index.lock; git commit -q --allow-empty -m later",
			"git log --format=%s; git status --porcelain", "later run base",
		},
		"backups deleted":        {"rm -r " + stagingDir, "head -1 a; git stash list | wc -l", "run 1"},
		"index.lock held by git": {"rm .git/index.lock; : > .git/index.lock", "ls .git/index.lock", ".git/index.lock"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.interruptMerge(f.recordRun(interruptedRun), -1)
			f.runScript(test.user)
			requireNoError(t, Recover(t.Context(), f.root, f.stateDir))
			f.assertOutput(test.check, test.expected)
		})
	}
}

func TestEditDuringMergeIsDetectedAndPreserved(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"a", "c"} {
		f := newFixture(t)
		s, tx, j := f.prepareMerge(f.recordRun("edit a 1 run; echo run > c; rm dir/b"))
		f.runScript("echo concurrent > " + name)
		if err := s.applyJournal(j, tx); err == nil || !strings.Contains(err.Error(), "changed during the merge") {
			t.Errorf("applying the journal after an edit to %s returned %v", name, err)
		}
		requireNoError(t, errors.Join(tx.close(t.Context()), tx.lock.Close()))
		f.assertOutput("cat dir/b "+name+"; git status --porcelain | wc -l", "b concurrent 1")
	}
}

func TestJournalFormatIsStable(t *testing.T) {
	t.Parallel()
	const stored = `{"Steps":[{"Path":"a","Writes":null},{"Path":"d/b","Writes":{"Size":1,"Modified":2,"Mode":420}}],` +
		`"Folders":["d"],"Index":true,"History":{"snapshot":"","refs":[{"name":"refs/heads/x","new":"1"}]}}`
	var j journal
	requireNoError(t, json.Unmarshal([]byte(stored), &j))
	encoded, err := json.Marshal(j)
	requireNoError(t, err)
	if string(encoded) != stored {
		t.Errorf("journal encodes as %s, expected %s", encoded, stored)
	}
}
