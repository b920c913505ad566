package merge

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/sandbox/api"
)

func TestMain(m *testing.M) {
	for name, value := range map[string]string{
		"GIT_CONFIG_GLOBAL": os.DevNull, "GIT_CONFIG_NOSYSTEM": "1", "XDG_CONFIG_HOME": os.DevNull,
		"GIT_AUTHOR_NAME": "Test", "GIT_AUTHOR_EMAIL": "test@example.com",
		"GIT_COMMITTER_NAME": "Test", "GIT_COMMITTER_EMAIL": "test@example.com",
	} {
		_ = os.Setenv(name, value)
	}
	// When the tests run from a git hook, these would direct the scripts to the project's repository.
	for _, name := range []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"} {
		_ = os.Unsetenv(name)
	}
	os.Exit(m.Run())
}

// scriptPrelude defines `edit FILE OLD NEW`, which replaces the line OLD, and `commit MESSAGE`.
const scriptPrelude = `
edit() { content=$(sed "s/^$2\$/$3/" "$1"); echo "$content" > "$1"; }
commit() { git add -A; git commit -qm "$1"; }
`

// fixture is a repository on the branch main with the committed files a (the lines 1 to 7) and dir/b.
type fixture struct {
	t              *testing.T
	root, stateDir string
	store          *changeset.ObjectStore
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{t: t, root: t.TempDir(), stateDir: t.TempDir()}
	f.runScript("git init -q --template= -b main; seq 7 > a; mkdir dir; echo b > dir/b; commit base")
	f.store = changeset.Open(f.root, f.stateDir)
	return f
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func runScriptIn(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", scriptPrelude+script)
	cmd.Dir = dir
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, stderr.String())
	}
	return string(output)
}

func (f *fixture) runScript(script string) string {
	f.t.Helper()
	return runScriptIn(f.t, f.root, script)
}

// assertOutput compares the output of script with expected, ignoring differences in white space.
func (f *fixture) assertOutput(script, expected string) {
	f.t.Helper()
	if actual := strings.Join(strings.Fields(f.runScript(script)), " "); actual != expected {
		f.t.Errorf("%s\n  printed %q\n expected %q", script, actual, expected)
	}
}

// dumpState returns the files, index, refs, HEAD and stash list of the checkout.
func (f *fixture) dumpState() string {
	return fmt.Sprint(f.readFiles(f.root)) + f.runScript(
		"find . -name .git -prune -o -print | sort; git ls-files -s; git show-ref; cat .git/HEAD; git stash list")
}

func (f *fixture) assertState(expected string) {
	f.t.Helper()
	if actual := f.dumpState(); actual != expected {
		f.t.Errorf("state of the checkout:\n%s\nexpected:\n%s", actual, expected)
	}
	if _, err := os.Lstat(filepath.Join(f.root, ".git/index.lock")); err == nil || hasJournalDir(f.stateDir) {
		f.t.Error("index.lock or the journal directory was not removed")
	}
}

func (f *fixture) writeBlob(content string) changeset.TreeEntry {
	id, err := f.store.WriteBlob(strings.NewReader(content), int64(len(content)))
	requireNoError(f.t, err)
	return changeset.TreeEntry{Mode: changeset.Regular, ID: id}
}

// readFiles stores every file under dir, except those of .git, and returns their entries.
func (f *fixture) readFiles(dir string) entriesByPath {
	entries := entriesByPath{}
	tree, err := openWorkTree(dir)
	requireNoError(f.t, err)
	defer tree.root.Close()
	m := &merger{store: f.store, format: changeset.SHA1}
	requireNoError(f.t, fs.WalkDir(tree.root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if name == ".git" {
			return fs.SkipDir
		}
		if err == nil && !entry.IsDir() {
			entries[changeset.Path(name)], err = tree.readEntry(m, changeset.File{Path: changeset.Path(name)})
		}
		return err
	}))
	return entries
}

// recordRun executes script in a copy of the checkout and returns the resulting changeset.
func (f *fixture) recordRun(script string) *changeset.Changes {
	f.t.Helper()
	dir := f.t.TempDir()
	f.runScript("cp -Rp . '" + dir + "'")
	before, after := findCheckout(f.root), findCheckout(dir)
	oldFiles := f.readFiles(dir)
	runScriptIn(f.t, dir, script)
	newFiles := f.readFiles(dir)
	requireNoError(f.t, errors.Join(before.loadRefs(f.t.Context()), after.loadRefs(f.t.Context())))

	c := &changeset.Changes{Snapshot: "snapshot", Base: before.head, Head: after.head}
	allFiles := maps.Clone(oldFiles)
	maps.Copy(allFiles, newFiles)
	for _, path := range slices.Sorted(maps.Keys(allFiles)) {
		if oldFiles[path] != newFiles[path] {
			c.Files = append(c.Files, changeset.File{Path: path, Old: oldFiles[path], New: newFiles[path]})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(after.branches)) {
		if before.resolveRef(name) != after.resolveRef(name) {
			c.Refs = append(c.Refs, changeset.Ref{Name: name, Old: before.resolveRef(name), New: after.resolveRef(name)})
		}
	}
	repo, err := f.store.Repo(f.t.Context())
	requireNoError(f.t, err)
	output := runScriptIn(f.t, dir, "cp -Rf .git/objects/?? '"+repo.GitDir+"/objects'\n"+
		"git diff-index --cached HEAD; git stash list --format='%H %gs'")
	for line := range strings.Lines(output) {
		fields := strings.Fields(strings.TrimPrefix(line, ":"))
		if !strings.HasPrefix(line, ":") {
			stash := changeset.Stash{Commit: changeset.ID(fields[0]), Message: strings.Join(fields[1:], " ")}
			c.Stashes = slices.Insert(c.Stashes, 0, stash)
			continue
		}
		path := changeset.Path(fields[5])
		committed, final := changeset.ParseTreeEntry(fields[0], fields[2]), changeset.ParseTreeEntry(fields[1], fields[3])
		c.Staged = append(c.Staged, changeset.StagedFile{
			Path: path, Initial: committed, Committed: committed, Final: final, IndexOnly: final != newFiles[path],
		})
	}
	return c
}

func (f *fixture) newRequest(c *changeset.Changes, options api.MergeOptions) Request {
	return Request{Root: f.root, StateDir: f.stateDir, Run: "9", Changes: c, Options: options}
}

func (f *fixture) requireMerge(request Request) *Outcome {
	f.t.Helper()
	outcome, err := Apply(f.t.Context(), f.store, request)
	requireNoError(f.t, err)
	return outcome
}

// assertRefused checks that the merge fails with reason and a message that contains text, and modifies nothing.
func (f *fixture) assertRefused(request Request, reason api.Reason, text string) {
	f.t.Helper()
	before := f.dumpState()
	_, err := Apply(f.t.Context(), f.store, request)
	if err == nil || api.Explain(err).Reason != reason || !strings.Contains(err.Error(), text) {
		f.t.Errorf("merge returned %v, expected %s with %q", err, reason, text)
	}
	f.assertState(before)
}
