package bundle

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

// The limits on a bundle's uncompressed size, in bytes. They match the limits on a sandbox's changes.
const (
	maxManifestSize = 256 << 20
	maxEntrySize    = 2 << 30
	maxTotalSize    = 16 << 30
)

// Reader reads a bundle. All of its content is untrusted.
type Reader struct {
	Manifest
	decompressed io.Reader
	archive      *tar.Reader
}

// Open reads and validates the manifest at the start of source.
func Open(source io.Reader) (*Reader, error) {
	decompressor, err := gzip.NewReader(source)
	if err != nil {
		return nil, wrapCorruptError(err)
	}
	r := &Reader{decompressed: io.LimitReader(decompressor, maxTotalSize)}
	r.archive = tar.NewReader(r.decompressed)
	header, err := r.archive.Next()
	if err != nil || header.Name != manifestName || header.Size > maxManifestSize {
		return nil, wrapCorruptError(errors.New("it does not start with " + manifestName))
	}
	err = json.NewDecoder(r.archive).Decode(&r.Manifest)
	switch {
	case r.Format > formatVersion:
		return nil, api.NewMissingDependencyError("the run was exported by a newer Cordon", "Upgrade Cordon.")
	case err != nil:
		return nil, wrapCorruptError(err)
	case r.Format != formatVersion || !r.Result.State.Ended() || r.Result.ExitCode == nil || r.Result.Ended == nil:
		return nil, wrapCorruptError(errors.New("its manifest does not describe a finished run"))
	}
	return r, nil
}

// Unpack reads the remaining entries. It writes the audit log and the commit pack to files, and passes each blob of
// the manifest to storeBlob, which returns the recomputed ID. Any other entry is an error.
func (r *Reader) Unpack(storeBlob func(io.Reader, int64) (changeset.ID, error), files Files) error {
	missingBlobs := map[changeset.ID]bool{}
	for _, id := range r.Changes.ListBlobs() {
		missingBlobs[id] = true
	}
	for {
		header, err := r.archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return wrapCorruptError(err)
		}
		id := changeset.ID(strings.TrimPrefix(header.Name, blobPrefix))
		switch {
		case header.Size > maxEntrySize:
			err = fmt.Errorf("an entry has %d bytes, more than the limit of %d", header.Size, int64(maxEntrySize))
		case header.Format == tar.FormatPAX || header.Typeflag != tar.TypeReg: // a PAX entry could be a sparse file
			err = errors.New("an entry is not a regular file")
		case header.Name == auditName:
			err = saveFile(files.Audit, r.archive)
		case header.Name == commitsName:
			err = saveFile(files.Commits, r.archive)
		case missingBlobs[id]:
			id, err = storeBlob(r.archive, header.Size)
			delete(missingBlobs, id)
		default:
			err = fmt.Errorf("it has the unexpected entry %q", textutil.Truncate(header.Name, 80))
		}
		if err != nil {
			return wrapCorruptError(err)
		}
	}
	if len(missingBlobs) > 0 {
		return wrapCorruptError(errors.New("a file's content is missing or changed"))
	}
	_, err := io.Copy(io.Discard, r.decompressed) // verifies the gzip checksum, which comes last
	return wrapCorruptError(err)
}

func saveFile(path string, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

// wrapCorruptError reports err as an invalid bundle. It returns nil and ENOSPC unchanged.
func wrapCorruptError(err error) error {
	if err == nil || errors.Is(err, syscall.ENOSPC) {
		return err
	}
	return api.NewInvalidArgumentError("the file is not an exported run, or is damaged: "+err.Error(),
		"Create it again with `cordon export`.")
}
