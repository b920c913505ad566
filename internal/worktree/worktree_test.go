package worktree

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestRelativizePath(t *testing.T) {
	t.Parallel()
	tree := &Tree{Root: "/project", WorkingDir: "/project/src"}
	for name, expected := range map[string]string{
		"a.go": "src/a.go", "..": ".", "/project/b/../c": "c", "../..": "", "/project-other/a": "",
	} {
		actual, inside := tree.RelativizePath(name)
		if inside != (expected != "") || inside && actual != expected {
			t.Errorf("RelativizePath(%q) = %q, %t; expected %q", name, actual, inside, expected)
		}
	}
}

func TestRelocateFollowsARenameAndNeverReturnsAnotherDirectory(t *testing.T) {
	t.Parallel()
	parent, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	oldRoot, newRoot := filepath.Join(parent, "old"), filepath.Join(parent, "new")
	if err := os.Mkdir(oldRoot, 0o700); err != nil {
		t.Fatal(err)
	}
	tree := Open(t.TempDir(), oldRoot)
	if !tree.identity.IsKnown() {
		t.Skip("this file system does not identify directories")
	}
	if current, found := tree.Relocate(); current != tree || !found {
		t.Errorf("before the rename: root = %s, found = %t", current.Root, found)
	}
	if err := errors.Join(os.Rename(oldRoot, newRoot), os.Mkdir(oldRoot, 0o700)); err != nil {
		t.Fatal(err)
	}
	if current, found := tree.Relocate(); current.Root != newRoot || !found {
		t.Errorf("after the rename: root = %s, found = %t", current.Root, found)
	}
	if err := os.RemoveAll(newRoot); err != nil {
		t.Fatal(err)
	}
	if current, found := tree.Relocate(); current.Root == oldRoot || found {
		t.Errorf("after the removal: root = %s, found = %t", current.Root, found)
	}
}
