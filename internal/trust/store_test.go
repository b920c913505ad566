package trust

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/policy"
)

func writeFiles(t *testing.T, root string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		file := filepath.Join(root, name)
		err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(content), 0o644))
		if err != nil {
			t.Fatal(err)
		}
	}
}

func newTestStore(t *testing.T) Store {
	return Store{StateDir: t.TempDir(), Root: resolveSymlinks(t.TempDir())}
}

func acceptRequest(t *testing.T, s Store, request Request) {
	t.Helper()
	if s.Review(request).Trusted {
		t.Fatal("the request is trusted before it is accepted")
	}
	if err := s.Accept([]Review{s.Review(request)}); err != nil {
		t.Fatal(err)
	}
}

func TestCommandsPinTheFilesThatTheyName(t *testing.T) {
	t.Parallel()
	s := newTestStore(t)
	writeFiles(t, s.Root, map[string]string{"a.sh": "", "tools/b.sh": "", "my c.sh": "", "Makefile": "", "out": ""})
	for command, expected := range map[string][]string{
		"./a.sh >out":           {"a.sh"},
		"cd tools && sh b.sh":   {"tools/b.sh"},
		`sh "$ROOT/tools/b.sh"`: {"tools/b.sh"},
		`sh my\ c.sh`:           {"my c.sh"},
		`sh 'my c.sh'`:          {"my c.sh"},
		s.Root + "/a.sh; make":  {"Makefile", "a.sh"},
		"/bin/sh absent.sh":     nil,
	} {
		if pinned := s.Review(Request{File: "f", Commands: []string{command}}).PinnedFiles; !slices.Equal(pinned, expected) {
			t.Errorf("%s pins %q, expected %q", command, pinned, expected)
		}
	}
}

func TestChangesEndTrust(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		modifiedFile, content string
		expectedChanged       []string
	}{
		{modifiedFile: "unrelated"},
		{modifiedFile: "token"},
		{modifiedFile: "a.sh", expectedChanged: []string{"a.sh"}},
		{modifiedFile: "Dockerfile", expectedChanged: []string{"Dockerfile"}},
		{modifiedFile: "unrelated", content: "new", expectedChanged: []string{"f"}},
	} {
		s := newTestStore(t)
		writeFiles(t, s.Root, map[string]string{"a.sh": "", "token": ""})
		request := Request{
			File: "f", Commands: []string{"sh a.sh"},
			Inputs: []string{s.Root + "/Dockerfile"}, PinnedPaths: []string{s.Root + "/token"},
		}
		acceptRequest(t, s, request)
		writeFiles(t, s.Root, map[string]string{c.modifiedFile: "modified"})
		request.Content = []byte(c.content)
		review := s.Review(request)
		if review.Trusted != (c.expectedChanged == nil) || !slices.Equal(review.ChangedFiles, c.expectedChanged) {
			t.Errorf("%+v: trusted = %t, changed = %q", c, review.Trusted, review.ChangedFiles)
		}
	}
}

func TestOnlyALinkedWorkTreeSharesTrust(t *testing.T) {
	t.Parallel()
	mainStore := newTestStore(t)
	linked := Store{StateDir: mainStore.StateDir, Root: resolveSymlinks(t.TempDir())}
	forged := Store{StateDir: mainStore.StateDir, Root: resolveSymlinks(t.TempDir())}
	writeFiles(t, mainStore.Root, map[string]string{".git/worktrees/a/gitdir": linked.Root + "/.git\n"})
	for _, s := range []Store{linked, forged} {
		writeFiles(t, s.Root, map[string]string{".git": "gitdir: " + mainStore.Root + "/.git/worktrees/a\n"})
	}
	request := Request{File: "f"}
	acceptRequest(t, mainStore, request)
	if !linked.Review(request).Trusted || forged.Review(request).Trusted || forged.HasHistory("f") {
		t.Error("expected trust in the linked work tree, and none in the forged one")
	}
	if err := linked.Revoke(); err != nil {
		t.Fatal(err)
	}
	if mainStore.Review(request).Trusted || !mainStore.HasHistory("f") {
		t.Error("expected history and no trust in the main work tree after Revoke")
	}
}

func TestDescribeEscapesAndLimitsStatements(t *testing.T) {
	t.Parallel()
	statement := policy.Statement{Key: "setup", Value: "a\x1b[2K", Source: policy.Source{File: "f", Line: 1}}
	text := FormatReviews([]Review{{File: "f", Statements: slices.Repeat([]policy.Statement{statement}, 3)}}, 1)
	if strings.Contains(text, "\x1b") || strings.Count(text, "f:1: setup") != 1 || !strings.Contains(text, "2 more in f") {
		t.Errorf("Describe = %q", text)
	}
}
