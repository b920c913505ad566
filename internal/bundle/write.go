// Package bundle reads and writes an exported run: a gzip-compressed tar archive that another clone can import.
// docs/formats.md describes the format.
package bundle

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/sandbox/api"
)

const formatVersion = 1

// The names of the archive's entries. The manifest must be first.
const (
	manifestName = "run.json"
	auditName    = "audit.jsonl"
	commitsName  = "commits.pack"
	blobPrefix   = "blobs/"
)

// Manifest describes the run. It omits the request, because an imported run must not inherit permissions.
type Manifest struct {
	Format  int               `json:"format"`
	Result  api.Result        `json:"result"`
	Changes changeset.Changes `json:"changes"`
}

// Files has the host paths of the audit log and the commit pack. Write omits a file that does not exist.
type Files struct{ Audit, Commits string }

// Write writes the bundle of manifest to w. It overwrites files.Commits with the pack of the run's commits, which
// must be based on the real history: see merge.PrepareExport.
func Write(ctx context.Context, w io.Writer, manifest Manifest, objects *changeset.ObjectStore, files Files) error {
	manifest.Format = formatVersion
	encoded, err := json.Marshal(manifest)
	if err != nil {
		return fmt.Errorf("encode manifest: %w", err)
	}
	compressor, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // fails only on an invalid level
	archive := archiveWriter{tar.NewWriter(compressor)}
	if err := archive.addEntry(manifestName, int64(len(encoded)), bytes.NewReader(encoded)); err != nil {
		return err
	}
	if err := packCommits(ctx, objects, &manifest.Changes, files.Commits); err != nil {
		return fmt.Errorf("pack commits: %w", err)
	}
	if err := archive.addFile(auditName, files.Audit); err != nil {
		return err
	}
	if err := archive.addFile(commitsName, files.Commits); err != nil {
		return err
	}
	blobs, err := objects.NewReader(ctx)
	if err != nil {
		return err
	}
	defer blobs.Close()
	for _, id := range manifest.Changes.ListBlobs() {
		content, size, err := blobs.Open(id)
		if err != nil {
			return err
		}
		if err := archive.addEntry(blobPrefix+string(id), size, content); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), compressor.Close())
}

func packCommits(ctx context.Context, objects *changeset.ObjectStore, changes *changeset.Changes, path string) error {
	if len(changes.ListRootCommits()) == 0 {
		return nil
	}
	repo, err := objects.Repo(ctx)
	if err != nil {
		return err
	}
	pack, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(repo.Stream(ctx, strings.NewReader(changes.FormatPackInput()), pack,
		"pack-objects", "--quiet", "--revs", "--stdout", "--missing=allow-any"), pack.Close())
}

type archiveWriter struct{ *tar.Writer }

func (w archiveWriter) addEntry(name string, size int64, content io.Reader) error {
	if err := w.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o644}); err != nil {
		return fmt.Errorf("write bundle entry %s: %w", name, err)
	}
	if _, err := io.CopyN(w, content, size); err != nil {
		return fmt.Errorf("write bundle entry %s: %w", name, err)
	}
	return nil
}

func (w archiveWriter) addFile(name, path string) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return w.addEntry(name, info.Size(), file)
}
