package changeset

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestMain(m *testing.M) {
	_ = os.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	_ = os.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	os.Exit(m.Run())
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// runScript runs a shell script in dir with a minimal environment and returns its trimmed output.
func runScript(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CEILING_DIRECTORIES=" + filepath.Dir(dir),
		"GIT_AUTHOR_NAME=Test", "GIT_COMMITTER_NAME=Test", "EMAIL=test@example.com",
	}
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

func writeEntry(t *testing.T, store *ObjectStore, content string) TreeEntry {
	t.Helper()
	id, err := store.WriteBlob(strings.NewReader(content), int64(len(content)))
	requireNoError(t, err)
	return TreeEntry{Mode: Regular, ID: id}
}

// newRunWithGitState returns a store and a changeset with a commit of
// .envrc, a stash with an untracked file, and a staged-only file.
func newRunWithGitState(t *testing.T) (*ObjectStore, *Changes) {
	t.Helper()
	store := Open(t.TempDir(), t.TempDir())
	staged := StagedFile{Path: "staged", Final: writeEntry(t, store, "in the index\n"), IndexOnly: true}
	ids := strings.Fields(runScript(t, t.TempDir(), `git init -q --template=; git commit -q --allow-empty -m base
		echo committed > .envrc; git add .envrc; git commit -qm 'add a hook'; echo stashed > untracked; git stash -qu
		cp -Rf .git/objects/?? '`+store.getObjectsDir()+`'; git rev-parse HEAD~ HEAD stash`))
	const branch = BranchPrefix + "main"
	return store, &Changes{
		Base: Head{branch, ID(ids[0])}, Head: Head{branch, ID(ids[1])}, Refs: []Ref{{branch, ID(ids[0]), ID(ids[1])}},
		Files:   []File{{Path: "final", New: writeEntry(t, store, "in the work tree\n")}},
		Stashes: []Stash{{ID(ids[2]), "saved"}}, Staged: []StagedFile{staged},
	}
}
