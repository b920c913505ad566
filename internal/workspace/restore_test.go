package workspace_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/internal/workspace"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

// newParentFixture returns a snapshot with ignored files and an untracked secret file, which files.include selected.
func newParentFixture(t *testing.T) (*fixture, *workspace.ActiveSnapshot) {
	t.Helper()
	f := newFixture(t, filesFunction+`printf 'conf\nCLAUDE.md\n' > .git/info/exclude
		files .env tracked.pem conf/a conf/sub/b CLAUDE.md; echo x > conf/.gitignore; git add tracked.pem`)
	return f, f.mustPrepare(workspace.Options{Files: policy.Files{Include: newPatterns(".env", "conf")}})
}

func TestRestoredSnapshotFollowsTheCurrentFileRules(t *testing.T) {
	t.Parallel()
	const allFiles = ".env CLAUDE.md README.md conf/.gitignore conf/a conf/sub/b tracked.pem"
	f, parent := newParentFixture(t)
	testkit.Must(t, parent.Release(true))
	for _, test := range []struct {
		include  []string
		expected string
	}{
		{nil, "CLAUDE.md README.md tracked.pem"},
		{[]string{"conf/sub"}, "CLAUDE.md README.md conf/sub/b tracked.pem"},
		{[]string{".env", "conf", "other"}, allFiles},
		{nil, "CLAUDE.md README.md tracked.pem"},
	} {
		options := workspace.Options{SnapshotID: parent.ID, Files: policy.Files{Include: newPatterns(test.include...)}}
		assertPaths(t, f.readSnapshot(options), test.expected)
	}
	// The subset does not pass for the latest snapshot of the parent's rules.
	assertPaths(t, f.readSnapshot(workspace.Options{Files: policy.Files{Include: newPatterns(".env", "conf")}}), allFiles)
}

func TestChangesOnASubsetAreRelativeToItsOrigin(t *testing.T) {
	t.Parallel()
	f, parent := newParentFixture(t)
	child := f.mustPrepare(workspace.Options{SnapshotID: parent.ID})
	hasNote := strings.Contains(strings.Join(child.Notes, ""), ".env")
	if child.LowerDirs[0].Version == parent.LowerDirs[0].Version || !hasNote {
		t.Errorf("got %v with the notes %q, expected another version and a note about .env", child.LowerDirs, child.Notes)
	}
	if id := f.runAndCollect(child, "touch new").Changes.Snapshot; id != parent.ID || child.ID != parent.ID {
		t.Errorf("got the snapshot IDs %s and %s, expected %s", id, child.ID, parent.ID)
	}

	// The child's lease keeps the origin restorable after the parent is discarded.
	testkit.Must(t, parent.Release(true))
	testkit.Must(t, os.Chtimes(f.stateDir+"/snapshots/kept/"+parent.ID, time.Time{}, time.Unix(1, 0)))
	f.Sh("echo later > README.md")
	f.readSnapshot(workspace.Options{})
	_, err := f.GC(t.Context(), nil)
	testkit.Must(t, err)
	assertPaths(t, f.readSnapshot(workspace.Options{SnapshotID: parent.ID}), "CLAUDE.md README.md tracked.pem")
}

func TestInheritedChangesCannotExposeAWithheldFile(t *testing.T) {
	t.Parallel()
	for script, isRefused := range map[string]bool{
		"commit other a":    false,
		"echo more >> .env": true,
		"git add .env":      true,
		"git add -f conf/a; git commit -qm a; git rm -q --cached conf/a; git commit -qm b": true,
		"commit hidden a; git rm -q hidden; git commit -qm b":                              true,
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			f, parent := newParentFixture(t)
			changes := f.runAndCollect(parent, script).Changes
			child := f.mustPrepare(workspace.Options{SnapshotID: parent.ID, Files: policy.Files{Hide: newPatterns("hidden")}})
			_, archive, err := child.ExportChanges(t.Context(), changes)
			if err == nil {
				defer archive.Close()
			}
			if (err != nil) != isRefused || (isRefused && api.ExitCode(err) != 3) {
				t.Errorf("got %v, expected a refusal: %t", err, isRefused)
			}
		})
	}
}
