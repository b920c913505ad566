package changeset

import (
	"bufio"
	"compress/zlib"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cordon/cordon/internal/fsutil"
)

// WriteBlob stores the next size bytes of r. The blob is visible to git immediately,
// and durable after Flush. WriteBlob is safe for concurrent use.
func (s *ObjectStore) WriteBlob(r io.Reader, size int64) (ID, error) {
	id, err := s.writeObject("blob", r, size)
	if err != nil {
		return "", err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unsyncedPaths = append(s.unsyncedPaths, s.getLoosePath(id))
	return id, nil
}

// HashBlob returns the ID of the next size bytes of r as a blob, without storing it.
func (f ObjectFormat) HashBlob(r io.Reader, size int64) (ID, error) {
	return f.encodeObject(io.Discard, "blob", r, size)
}

func (f ObjectFormat) encodeObject(w io.Writer, kind string, r io.Reader, size int64) (ID, error) {
	sum := f.NewHash()
	w = io.MultiWriter(sum, w)
	if _, err := fmt.Fprintf(w, "%s %d\x00", kind, size); err != nil {
		return "", err
	}
	if _, err := io.CopyN(w, r, size); errors.Is(err, io.EOF) {
		return "", io.ErrUnexpectedEOF
	} else if err != nil {
		return "", err
	}
	return ID(hex.EncodeToString(sum.Sum(nil))), nil
}

// deflater is a pooled zlib writer. Allocating one costs more than compressing a small file.
type deflater struct {
	buffer *bufio.Writer
	zlib   *zlib.Writer
}

func (s *ObjectStore) acquireDeflater(w io.Writer) *deflater {
	d, ok := s.deflaters.Get().(*deflater)
	if !ok {
		d = &deflater{buffer: bufio.NewWriterSize(nil, 64<<10)}
		d.zlib, _ = zlib.NewWriterLevel(nil, zlib.BestSpeed) // fails only on a bad level
	}
	d.buffer.Reset(w)
	d.zlib.Reset(d.buffer)
	return d
}

func (d *deflater) flush() error { return errors.Join(d.zlib.Close(), d.buffer.Flush()) }

// writeObject stores a loose object without starting git.
func (s *ObjectStore) writeObject(kind string, r io.Reader, size int64) (ID, error) {
	format, err := s.Format(context.Background())
	if err != nil {
		return "", err
	}
	temp, err := os.CreateTemp(s.getObjectsDir(), "tmp_obj_")
	if err != nil {
		return "", err
	}
	d := s.acquireDeflater(temp)
	defer s.deflaters.Put(d)
	id, err := format.encodeObject(d.zlib, kind, r, size)
	err = errors.Join(err, d.flush(), temp.Close())
	if err == nil {
		err = installObject(temp.Name(), s.getLoosePath(id))
	}
	if err != nil {
		_ = os.Remove(temp.Name())
		return "", err
	}
	return id, nil
}

// installObject renames tempPath to path. An existing file of the same size is kept, because it may already
// be durable, and its mtime is refreshed. One of another size, as after a power failure, is replaced.
func installObject(tempPath, path string) error {
	if hasSameSize(path, tempPath) {
		if err := os.Chtimes(path, time.Time{}, time.Now()); err == nil {
			return os.Remove(tempPath)
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.Rename(tempPath, path)
}

func hasSameSize(path, otherPath string) bool {
	info, err := os.Stat(path)
	if err != nil {
		return false
	}
	otherInfo, err := os.Stat(otherPath)
	return err == nil && info.Size() == otherInfo.Size()
}

func (s *ObjectStore) getLoosePath(id ID) string {
	return filepath.Join(s.getObjectsDir(), string(id[:2]), string(id[2:]))
}

// Flush makes all blobs written so far durable. After an error, the next call retries them.
func (s *ObjectStore) Flush() error {
	s.flushMutex.Lock()
	defer s.flushMutex.Unlock()
	s.mu.Lock()
	paths := s.unsyncedPaths
	s.unsyncedPaths = nil
	s.mu.Unlock()
	if len(paths) == 0 {
		return nil
	}
	err := SyncFiles(append(paths, filepath.Join(s.getObjectsDir(), "pack")))
	if errors.Is(err, fs.ErrNotExist) {
		// Garbage collection has removed the blobs of an earlier, failed collection.
		err = syncFileSystem(s.getObjectsDir())
	}
	if err != nil {
		s.mu.Lock()
		s.unsyncedPaths = append(s.unsyncedPaths, paths...)
		s.mu.Unlock()
	}
	return err
}

// SyncFiles makes paths, which must be on one file system, and their directory entries durable.
func SyncFiles(paths []string) error {
	const maxIndividualSyncs = 64
	if len(paths) > maxIndividualSyncs {
		return syncFileSystem(filepath.Dir(paths[0]))
	}
	var group errgroup.Group // concurrent fsync calls share one file system journal commit
	for _, path := range paths {
		group.Go(func() error { return fsutil.Sync(path) })
		group.Go(func() error { return fsutil.Sync(filepath.Dir(path)) })
	}
	return group.Wait()
}
