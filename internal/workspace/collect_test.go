package workspace_test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/layer"
	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/internal/workspace"
	"github.com/cordon/cordon/policy"
)

// runAndCollect runs script in a copy of active's tree, and collects the copy as an upper layer.
// Such a layer has no whiteouts, so it cannot express a deletion.
func (f *fixture) runAndCollect(active *workspace.ActiveSnapshot, script string) *workspace.CollectResult {
	f.T.Helper()
	dir := f.T.TempDir()
	f.Sh(fmt.Sprintf("cp -Rp %q/. %q; cd %[2]q; chmod -R u+w .\n", active.LowerDirs[0].Dir, dir) + commitFunction + script)
	upper, err := layer.OpenUpper(dir)
	testkit.Must(f.T, err)
	defer upper.Close()
	collected, err := active.Collect(f.T.Context(), upper)
	testkit.Must(f.T, err)
	return collected
}

// commitFunction defines the shell function `commit PATH CONTENT`.
const commitFunction = `commit() { echo "$2" > "$1"; git add -f "$1"; git commit -qm "$2"; }; `

// summarizeCollected lists the collected files and git state, and then each left-out path after a !.
func summarizeCollected(collected *workspace.CollectResult) string {
	changes := collected.Changes
	var words []string
	for _, file := range changes.Files {
		words = append(words, string(file.Path))
	}
	for _, ref := range changes.Refs {
		name, _, _ := strings.Cut(changeset.ShortenBranchName(ref.Name), "-")
		words = append(words, "branch:"+name)
	}
	for range changes.Stashes {
		words = append(words, "stash")
	}
	for _, staged := range changes.Staged {
		words = append(words, fmt.Sprintf("staged:%s:%t", staged.Path, staged.IndexOnly))
	}
	if operation := changes.Unfinished; operation != nil {
		words = append(words, fmt.Sprintf("%s:%d", operation.Command, len(operation.Commits)))
	}
	for _, entry := range collected.LeftOut {
		words = append(words, "!"+entry.Path)
	}
	return strings.Join(words, " ")
}

func TestCollectKeepsGitState(t *testing.T) {
	t.Parallel()
	const conflictingBranch = "git checkout -qb side; commit README.md side; git checkout -q -; commit README.md main; "
	for name, test := range map[string]struct{ setUp, script, expected string }{
		"commit of an ignored file": {
			"echo '*.log' > .git/info/exclude", "commit a.log a; touch b.log", "a.log branch:main !b.log",
		},
		"stash and index-only content": {
			"", "echo a > README.md; git stash -q; echo b > new; git add new; echo c > new", "new stash staged:new:true",
		},
		"abandoned detached HEAD": {
			"", "git checkout -q --detach; commit a a; git checkout -q main", "branch:cordon/detached",
		},
		"branch with an unsupported name": {
			"", "git checkout -q --detach; commit a a; git update-ref refs/heads/-x @; git checkout -q main; rm -r .git/logs",
			"branch:cordon/detached !.git/refs/heads/-x",
		},
		"protected path on one of two branches": {
			"", "git checkout -qb bad; commit locked a; git checkout -q main; commit a a",
			"a branch:main !.git/refs/heads/bad",
		},
		"merge of an annotated tag": {
			conflictingBranch + "git tag -am tag v1 side", "! git merge v1", "README.md merge:1 !.git/MERGE_HEAD",
		},
		"conflict in an ignored path": {
			`echo '*.log' > .git/info/exclude; commit a.log base; git checkout -qb side; commit a.log side
			git checkout -q main; git rm -q a.log; git commit -qm removed`,
			"! git merge side; echo resolved > a.log", "a.log merge:2 !.git/MERGE_HEAD",
		},
		"autostash beside a rejected commit": {
			conflictingBranch,
			`git checkout -qb bad; commit locked a; git checkout -q main; echo edit > README.md
			! git merge --autostash side; git rev-parse bad > .git/ORIG_HEAD; git branch -qD bad`,
			"README.md merge:2 !.git/ORIG_HEAD !.git/MERGE_HEAD",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, commitFunction+test.setUp)
			active := f.mustPrepare(workspace.Options{Files: policy.Files{ReadOnly: newPatterns("locked")}})
			collected := f.runAndCollect(active, test.script)
			if actual := summarizeCollected(collected); actual != test.expected {
				t.Errorf("got %q, expected %q; left out: %v", actual, test.expected, collected.LeftOut)
			}
			_, archive, err := active.ExportChanges(t.Context(), collected.Changes)
			testkit.Must(t, err)
			defer archive.Close()
			_, err = io.Copy(io.Discard, archive)
			testkit.Must(t, err)
		})
	}
}

// Collection tells invalid content from a retryable failure by git's message, which varies between versions.
func TestGitRejectsCorruptObjects(t *testing.T) {
	t.Parallel()
	const (
		functions = `object() { git rev-parse "$1" | sed 's|..|.git/objects/&/|'; }
			put() { git hash-object --literally -w --stdin -t "$1"; }
			point() { echo "$1" > .git/refs/heads/bad; }
			tree() { point "$(git commit-tree -m bad "$(put tree)")"; }
			git checkout -qb bad; commit x x; git checkout -q main; echo kept > kept; chmod -R u+w .git
			`
		objectID = "aaaaaaaaaaaaaaaaaaaa"
		branch   = ".git/refs/heads/bad"
		index    = ".git/index"
	)
	for name, test := range map[string]struct{ script, expectedPath string }{
		"missing commit":      {"rm $(object bad)", branch},
		"missing tree":        {"rm $(object bad:)", branch},
		"missing blob":        {"rm $(object bad:x)", branch},
		"empty commit file":   {": > $(object bad)", branch},
		"uncompressed tree":   {"echo text > $(object bad:)", branch},
		"truncated blob":      {"truncate -s -6 $(object bad:x)", branch},
		"trailing bytes":      {"echo text >> $(object bad)", branch},
		"blob with wrong ID":  {"cp $(object $(echo y | put blob)) $(object bad:x)", branch},
		"tree of wrong type":  {"cp $(object bad:x) $(object bad:)", branch},
		"malformed commit":    {"point $(echo text | put commit)", branch},
		"commit lacks author": {"point $(echo tree $(git rev-parse bad:) | put commit)", branch},
		"malformed tree":      {"echo text | tree", branch},
		"empty file name":     {`printf '100644 \0` + objectID + `' | tree`, branch},
		"git directory": {
			"point $(git commit-tree -m bad $(printf '100644 blob %s\\t.git' $(git rev-parse bad:x) | git mktree))", branch,
		},
		"truncated pack":     {"git repack -qad; chmod -R u+w .git; truncate -s -30 .git/objects/pack/*.pack", branch},
		"pack signature":     {"git repack -qad; for p in .git/objects/pack/*.pack; do rm -f $p; seq 99 > $p; done", branch},
		"empty index":        {": > .git/index", index},
		"index signature":    {"seq 99 > .git/index", index},
		"index version":      {`printf '\11' | dd of=.git/index bs=1 seek=7 conv=notrunc`, index},
		"no shared index":    {"git update-index --split-index; rm .git/sharedindex.*", index},
		"corrupt index blob": {"git add kept; chmod -R u+w .git; truncate -s -6 $(object :kept)", "kept"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, "")
			collected := f.runAndCollect(f.mustPrepare(workspace.Options{}), functions+test.script)
			words := strings.Fields(summarizeCollected(collected))
			if !slices.Contains(words, "kept") || !slices.Contains(words, "!"+test.expectedPath) {
				t.Errorf("got %q, expected the file kept, and %s to be left out", words, test.expectedPath)
			}
		})
	}
}
