package bundle

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/sandbox/api"
)

func hashBlob(content io.Reader, size int64) (changeset.ID, error) {
	return changeset.SHA1.HashBlob(content, size)
}

func unpackBundle(data []byte, dir string) (*Reader, error) {
	reader, err := Open(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return reader, reader.Unpack(hashBlob, Files{Audit: dir + "/audit", Commits: dir + "/commits"})
}

func TestWrittenBundleUnpacksAndDetectsTruncation(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	store := changeset.Open(t.TempDir(), t.TempDir())
	id, err := store.WriteBlob(strings.NewReader("content"), 7)
	var manifest Manifest
	err = errors.Join(err, json.Unmarshal([]byte(formatManifest(1, id)), &manifest),
		os.WriteFile(dir+"/source", []byte("audit log"), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	var data bytes.Buffer
	if err := Write(t.Context(), &data, manifest, store, Files{Audit: dir + "/source"}); err != nil {
		t.Fatal(err)
	}
	reader, err := unpackBundle(data.Bytes(), dir)
	if err != nil {
		t.Fatal(err)
	}
	audit, _ := os.ReadFile(dir + "/audit")
	if !reflect.DeepEqual(reader.Changes, manifest.Changes) || string(audit) != "audit log" {
		t.Errorf("unpacked %+v and the audit log %q", reader.Changes, audit)
	}
	for length := data.Len() - 1; length >= 0; length -= 13 {
		if _, err := unpackBundle(data.Bytes()[:length], t.TempDir()); api.Explain(err).Reason != api.ReasonBadInput {
			t.Errorf("the first %d of %d bytes gave %v", length, data.Len(), err)
		}
	}
}

func formatManifest(version int, blob changeset.ID) string {
	return fmt.Sprintf(`{"format": %d, "result": {"state": "done", "exit_code": 0, "ended": "2027-01-01T00:00:00Z"},
		"changes": {"files": [{"path": "a", "new": {"mode": 33188, "id": %q}}]}}`, version, blob)
}

func TestUnpackValidatesEntries(t *testing.T) {
	t.Parallel()
	const emptyBlobID = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
	type entry struct{ name, content string }
	manifest, blob := entry{manifestName, formatManifest(1, emptyBlobID)}, entry{blobPrefix + emptyBlobID, ""}
	for name, test := range map[string]struct {
		entries  []entry
		expected string // a part of the error message, or empty for success
	}{
		"valid":              {[]entry{manifest, blob}, ""},
		"manifest not first": {[]entry{blob, manifest}, "does not start with"},
		"invalid JSON":       {[]entry{{manifestName, "{"}}, "damaged"},
		"newer format":       {[]entry{{manifestName, formatManifest(2, emptyBlobID)}}, "newer Cordon"},
		"unfinished run":     {[]entry{{manifestName, `{"format": 1}`}}, "finished run"},
		"missing blob":       {[]entry{manifest}, "missing or changed"},
		"modified blob":      {[]entry{manifest, {blob.name, "x"}}, "missing or changed"},
		"unexpected entry":   {[]entry{manifest, blob, {"../other", ""}}, "unexpected entry"},
		"duplicate entry":    {[]entry{manifest, blob, {auditName, ""}, {auditName, ""}}, "exists"},
	} {
		var data bytes.Buffer
		compressor := gzip.NewWriter(&data)
		archive := archiveWriter{tar.NewWriter(compressor)}
		var err error
		for _, e := range test.entries {
			err = errors.Join(err, archive.addEntry(e.name, int64(len(e.content)), strings.NewReader(e.content)))
		}
		if err := errors.Join(err, archive.Close(), compressor.Close()); err != nil {
			t.Fatal(err)
		}
		_, err = unpackBundle(data.Bytes(), t.TempDir())
		if (err == nil) != (test.expected == "") || !strings.Contains(fmt.Sprint(err), test.expected) {
			t.Errorf("%s: got %v, expected %q", name, err, test.expected)
		}
	}
}
