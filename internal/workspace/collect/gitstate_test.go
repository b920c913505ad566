package collect

import (
	"context"
	"fmt"
	"io"
	"slices"
	"syscall"
	"testing"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/git"
)

func TestOnlyInvalidContentIsRejected(t *testing.T) {
	newGitError := func(code int, stderr string) error {
		return fmt.Errorf("wrapped: %w", &git.Error{Args: []string{"index-pack"}, Code: code, Stderr: stderr})
	}
	for _, test := range []struct {
		err        error
		isRejected bool
	}{
		{rejectionError("too many commits"), true},
		{newGitError(128, "error: object 12ab: hasDotgit: contains '.git'\nfatal: fsck error in packed object"), true},
		{newGitError(128, "fatal: bad object 12ab"), true},
		{newGitError(128, "fatal: loose object 12ab (stored in objects/12/ab) is corrupt"), true},
		{nil, false},
		{context.Canceled, false},
		{io.ErrUnexpectedEOF, false},
		{syscall.EIO, false},
		{git.ErrKilled, false},
		{newGitError(137, "fatal: bad object 12ab"), false},
		{newGitError(128, ""), false},
		{newGitError(128, "fatal: unable to read 12ab: Input/output error"), false},
		{newGitError(128, "error: unable to open 12ab: Too many open files\nfatal: bad object 12ab"), false},
		{newGitError(128, "error: inflate: out of memory\nfatal: loose object 12ab is corrupt"), false},
		{newGitError(128, "fatal: write error: Disk quota exceeded"), false},
	} {
		if _, isRejected := findRejection(test.err); isRejected != test.isRejected {
			t.Errorf("findRejection(%v) = %t, expected %t", test.err, isRejected, test.isRejected)
		}
	}
}

func TestDiffIndexesIgnoresWhatTheCommitsExplain(t *testing.T) {
	newIndex := func(id changeset.ID) *gitIndex {
		index := &gitIndex{merged: map[changeset.Path]changeset.TreeEntry{}}
		if id != "" {
			index.merged["file"] = changeset.TreeEntry{Mode: changeset.Regular, ID: id}
		}
		return index
	}
	commit := []changeset.File{{Path: "file", Old: newIndex("a").merged["file"], New: newIndex("b").merged["file"]}}
	for name, test := range map[string]struct {
		initial, final changeset.ID
		committed      []changeset.File
		isListed       bool
	}{
		"unchanged":                       {"a", "a", nil, false},
		"staged":                          {"a", "b", nil, true},
		"added":                           {"", "a", nil, true},
		"removed":                         {"a", "", nil, true},
		"committed":                       {"a", "b", commit, false},
		"staged after a commit":           {"a", "c", commit, true},
		"restored after a commit":         {"a", "a", commit, true},
		"committed over the user's entry": {"c", "b", commit, true},
	} {
		paths := diffIndexes(newIndex(test.initial), newIndex(test.final), test.committed)
		if isListed := len(paths) == 1; isListed != test.isListed {
			t.Errorf("%s: got %q, expected a listed path: %t", name, paths, test.isListed)
		}
	}
}

func TestAbandonedDetachedHeadsOmitBranchTips(t *testing.T) {
	actual := listAbandonedDetachedHeads([]reflogEntry{
		{"aa", "aa", "checkout: moving from main to aa"},
		{"aa", "bb", "commit: detached"},
		{"bb", "aa", "checkout: moving from bb to main"},
		{"aa", "cc", "checkout: moving from main to cc"},
		{"cc", "cc", "checkout: moving from cc to topic"},
		{"cc", "dd", "checkout: moving from topic to dd"},
		{"dd", "aa", "checkout: moving from dd to aa"},
		{"aa", "cc", "checkout: moving from aa to topic"},
	})
	if expected := []string{"dd", "bb"}; !slices.Equal(actual, expected) {
		t.Errorf("got %q, expected %q", actual, expected)
	}
}
