package changeset

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
)

func TestWriteBlobMatchesGitInEachFormat(t *testing.T) {
	t.Parallel()
	for _, format := range []ObjectFormat{SHA1, SHA256} {
		root := t.TempDir()
		expected := runScript(t, root, "git init -q --object-format="+string(format)+"; printf text > a; git hash-object a")
		store := Open(root, t.TempDir())
		entry := writeEntry(t, store, "text")
		if string(entry.ID) != expected || !entry.MatchesFile(root+"/a") || entry.MatchesFile(root+"/absent") {
			t.Errorf("%s: blob ID is %s, expected %s and a match for the file a only", format, entry.ID, expected)
		}
	}
}

func TestWriteBlobRejectsShortInputAndRepairsTruncatedObject(t *testing.T) {
	t.Parallel()
	store := Open(t.TempDir(), t.TempDir())
	if _, err := store.WriteBlob(strings.NewReader("short"), 6); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("WriteBlob of short input returned %v", err)
	}
	entry := writeEntry(t, store, "content")
	requireNoError(t, os.Truncate(store.getLoosePath(entry.ID), 3))
	writeEntry(t, store, "content")

	reader, err := store.NewReader(t.Context())
	requireNoError(t, err)
	defer reader.Close()
	_, _, err = reader.Open(entry.ID) // the next call must skip the unread content
	requireNoError(t, err)
	if _, err := reader.ReadAll(SHA1.ZeroID()); !errors.Is(err, ErrNoObject) {
		t.Errorf("reading a missing object returned %v", err)
	}
	if content, err := reader.ReadAll(entry.ID); err != nil || string(content) != "content" {
		t.Errorf("read %q, %v", content, err)
	}
}

func TestGCRemovesOnlyUnreachableObjects(t *testing.T) {
	t.Parallel()
	store, changes := newRunWithGitState(t)
	loose, packed := writeEntry(t, store, "loose garbage"), writeEntry(t, store, "packed garbage")
	for _, id := range []ID{packed.ID, changes.Files[0].New.ID} {
		runScript(t, store.dir, "echo "+string(id)+" | git pack-objects -q objects/pack/pack; git prune-packed")
	}
	var before, after strings.Builder
	requireNoError(t, store.Diff(t.Context(), changes, &before, DiffOptions{}))
	freed, err := store.GC(t.Context(), []*Changes{changes})
	requireNoError(t, errors.Join(err, store.Diff(t.Context(), changes, &after, DiffOptions{})))
	if freed == 0 || before.String() != after.String() {
		t.Errorf("GC freed %d bytes and left the diff:\n%s", freed, after.String())
	}
	runScript(t, store.dir, fmt.Sprintf("! git cat-file -e %s && ! git cat-file -e %s", loose.ID, packed.ID))
}

func TestChangesFormatIsStable(t *testing.T) {
	t.Parallel()
	const entry = `{"mode":33188,"id":"1"}`
	const stored = `{"snapshot":"s","base":{"branch":"b","commit":"1"},"head":{"commit":"2"},` +
		`"refs":[{"name":"b","old":"1","new":"2"}],` +
		`"files":[{"path":"a\\xff","old":` + entry + `,"new":` + entry + `,"uncommittable":true,"permissions":384}],` +
		`"directories":{"d":448},"squash_only":"x","synthetic_base":"3","stashes":[{"commit":"4","message":"m"}],` +
		`"staged":[{"path":"a","initial":` + entry + `,"final":` + entry + `,"committed":` + entry + `,"index_only":true}],` +
		`"unfinished":{"command":"merge","state_files":[{"path":"MERGE_HEAD"}],"commits":["5"],` +
		`"unmerged":[{"path":"a","stage":2,"version":` + entry + `}]}}`
	var changes Changes
	requireNoError(t, json.Unmarshal([]byte(stored), &changes))
	encoded, err := json.Marshal(changes)
	requireNoError(t, err)
	if string(encoded) != stored || changes.Files[0].Path != "a\xff" {
		t.Errorf("changes encode as\n%s\nexpected\n%s", encoded, stored)
	}
}
