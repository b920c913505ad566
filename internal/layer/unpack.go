package layer

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"path"

	"golang.org/x/sys/unix"
)

// Owner is the user and group that extracted entries are chowned to.
type Owner struct{ UID, GID int }

// Unpack deletes the paths in remove, which are relative to dir, then extracts
// the tar stream archive into dir. Neither step can escape dir. owner may be nil.
func Unpack(dir string, remove []string, archive io.Reader, owner *Owner) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return fmt.Errorf("open extraction root: %w", err)
	}
	x := extractor{root: root, owner: owner}
	defer x.close()
	for _, name := range remove {
		if err := root.RemoveAll(name); err != nil && !errors.Is(err, unix.ENOTDIR) {
			return fmt.Errorf("delete %q: %w", name, err)
		}
	}
	reader := tar.NewReader(archive)
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return fmt.Errorf("read archive: %w", err)
		}
		if err := x.extractEntry(header, reader); err != nil {
			return fmt.Errorf("extract %q: %w", header.Name, err)
		}
	}
	// If the sender aborted, its error follows the last entry.
	if _, err := io.Copy(io.Discard, archive); err != nil {
		return fmt.Errorf("read archive: %w", err)
	}
	return nil
}

type extractor struct {
	root  *os.Root
	owner *Owner
	// parent caches the open directory at parentPath, because a directory's entries are adjacent in an archive.
	parent     *os.Root
	parentPath string
}

func (x *extractor) close() {
	if x.parent != nil {
		_ = x.parent.Close()
	}
	_ = x.root.Close()
}

// openParent creates dir if necessary, and makes it x.parent.
func (x *extractor) openParent(dir string) error {
	if dir == x.parentPath {
		return nil
	}
	if err := x.root.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	parent, err := x.root.OpenRoot(dir)
	if err != nil {
		return err
	}
	if x.parent != nil {
		_ = x.parent.Close()
	}
	x.parent = parent
	x.parentPath = dir
	return nil
}

// extractEntry replaces whatever exists at header.Name, except that two directories are merged.
func (x *extractor) extractEntry(header *tar.Header, content io.Reader) error {
	cleanPath := path.Clean(header.Name)
	if err := x.openParent(path.Dir(cleanPath)); err != nil {
		return err
	}
	name := path.Base(cleanPath)
	if existing, err := x.parent.Lstat(name); err == nil {
		if existing.IsDir() && header.Typeflag == tar.TypeDir {
			return nil
		}
		if err := x.parent.RemoveAll(name); err != nil {
			return err
		}
	}
	if err := createEntry(x.parent, name, header, content); err != nil {
		return err
	}
	if x.owner == nil {
		return nil
	}
	return x.parent.Lchown(name, x.owner.UID, x.owner.GID)
}

func createEntry(parent *os.Root, name string, header *tar.Header, content io.Reader) error {
	mode := header.FileInfo().Mode().Perm()
	switch header.Typeflag {
	case tar.TypeDir:
		return parent.Mkdir(name, mode|0o700)
	case tar.TypeSymlink:
		return parent.Symlink(header.Linkname, name)
	case tar.TypeReg:
		file, err := parent.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		if err != nil {
			return err
		}
		_, copyErr := io.Copy(file, content)
		if err := errors.Join(copyErr, file.Close()); err != nil {
			return err
		}
		if header.ModTime.Unix() <= 0 {
			return nil // the archive has no mtime
		}
		return parent.Chtimes(name, header.ModTime, header.ModTime)
	}
	return fmt.Errorf("unsupported tar entry type %q: expected a file, directory or symlink", header.Typeflag)
}
