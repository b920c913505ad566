package bundle

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/sandbox/api"
)

func FuzzRead(f *testing.F) {
	const blob = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
	const manifest = `{"format": 1, "result": {"state": "done", "exit_code": 0, "ended": "2027-01-01T00:00:00Z"},
		"changes": {"files": [{"path": "a", "new": {"mode": 33188, "id": "` + blob + `"}}]}}`
	var seed bytes.Buffer
	archive := archiveWriter{tar.NewWriter(&seed)}
	for _, entry := range [][2]string{{manifestName, manifest}, {auditName, "{}"}, {blobPrefix + blob, ""}} {
		_ = archive.addEntry(entry[0], int64(len(entry[1])), strings.NewReader(entry[1]))
	}
	_ = archive.Close()
	f.Add(seed.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		var compressed bytes.Buffer
		compressor, _ := gzip.NewWriterLevel(&compressed, gzip.NoCompression)
		_, _ = compressor.Write(data)
		_ = compressor.Close()
		dir, stored := t.TempDir(), map[changeset.ID]bool{}
		reader, err := Open(&compressed)
		if err == nil {
			err = reader.Unpack(func(content io.Reader, size int64) (changeset.ID, error) {
				id, err := changeset.SHA1.HashBlob(content, size)
				stored[id] = true
				return id, err
			}, Files{Audit: dir + "/audit", Commits: dir + "/commits"})
		}
		createdFiles, _ := os.ReadDir(dir)
		if len(createdFiles) > 2 {
			t.Fatalf("Unpack created %v, expected at most the audit log and the pack", createdFiles)
		}
		if api.Explain(err).Reason == api.ReasonInternalError || (err != nil && bytes.Equal(data, seed.Bytes())) {
			t.Fatalf("unexpected error: %v", err)
		}
		isMissing := func(id changeset.ID) bool { return !stored[id] }
		if err == nil && slices.ContainsFunc(reader.Changes.ListBlobs(), isMissing) {
			t.Fatal("Unpack accepted a bundle with a missing blob")
		}
	})
}
