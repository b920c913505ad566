package images

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	securejoin "github.com/cyphar/filepath-securejoin"

	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

const (
	whiteoutPrefix = ".wh."
	opaqueMarker   = ".wh..wh..opq"
)

// ensureRootFS returns the directory with the files of image, and unpacks them on first use.
func (c cache) ensureRootFS(ctx context.Context, image *record, progress func(string, int64, int64)) (string, error) {
	root := c.getPath(rootFSDir, image.Config)
	if _, err := os.Stat(root); err == nil {
		return root, nil
	}
	unlock, err := c.lockKey(ctx, image.Config)
	if err != nil {
		return "", err
	}
	defer unlock()
	if _, err := os.Stat(root); err == nil {
		return root, nil
	}
	tempRoot := c.getPath(tempDir, image.Config)
	defer func() { _ = fsutil.RemoveAll(tempRoot) }()
	if err := errors.Join(fsutil.RemoveAll(tempRoot), createDirs(tempRoot)); err != nil {
		return "", fmt.Errorf("create a directory for the image %s: %w", image.Name, err)
	}
	for i, digest := range image.Layers {
		progress("unpacking "+image.Name, int64(i), int64(len(image.Layers)))
		err := applyLayer(ctx, tempRoot, c.getPath(blobsDir, digest))
		if ctx.Err() != nil || errors.Is(err, syscall.ENOSPC) {
			return "", errors.Join(context.Cause(ctx), err)
		}
		if err != nil {
			return "", api.NewMissingDependencyError(
				fmt.Sprintf("cannot unpack the image %s: %s", image.Name, textutil.EscapeLine(err.Error())),
				"Build or pull it again (`cordon image build`, `cordon image pull`), or use another image.")
		}
	}
	return root, os.Rename(tempRoot, root)
}

// applyLayer extracts the tar archive at archivePath over root, which must not change concurrently. Every path is
// resolved as if root were /, so no name or symlink can escape it.
func applyLayer(ctx context.Context, root, archivePath string) error {
	// Whiteouts apply only to lower layers, wherever they are in the archive, so they need a first pass.
	err := walkArchive(ctx, archivePath, func(name string, _ *tar.Header, _ io.Reader) error {
		if !strings.HasPrefix(path.Base(name), whiteoutPrefix) {
			return nil
		}
		return applyWhiteout(root, name)
	})
	if err != nil {
		return err
	}
	return walkArchive(ctx, archivePath, func(name string, header *tar.Header, content io.Reader) error {
		if name == "/" || strings.Contains(name, "/"+whiteoutPrefix) {
			return nil
		}
		return extractEntry(root, name, header, content)
	})
}

// walkArchive calls visit for each entry of the tar archive at archivePath, with its name as a clean absolute path.
func walkArchive(ctx context.Context, archivePath string, visit func(string, *tar.Header, io.Reader) error) error {
	file, err := os.Open(archivePath)
	if err != nil {
		return err
	}
	defer file.Close()
	reader := tar.NewReader(file)
	for ctx.Err() == nil {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("read a tar header: %w", err)
		}
		if err := visit(path.Clean("/"+header.Name), header, reader); err != nil {
			return fmt.Errorf("extract %s: %w", header.Name, err)
		}
	}
	return context.Cause(ctx)
}

// resolveInRoot returns the host path of the clean path name. It follows symlinks except in the last component.
func resolveInRoot(root, name string) (string, error) {
	parent, err := securejoin.SecureJoin(root, path.Dir(name))
	return filepath.Join(parent, path.Base(name)), err
}

func applyWhiteout(root, name string) error {
	marker, err := resolveInRoot(root, name)
	if err != nil {
		return err
	}
	if marker != filepath.Join(root, name) {
		return nil // a parent is a symlink that this layer replaces, so its target must stay intact
	}
	parent := filepath.Dir(marker)
	if info, err := os.Lstat(parent); err != nil || !info.IsDir() {
		return nil //nolint:nilerr // the lower layers have nothing to remove
	}
	if path.Base(name) == opaqueMarker {
		return errors.Join(os.RemoveAll(parent), createDirs(parent))
	}
	removedName := strings.TrimPrefix(path.Base(name), whiteoutPrefix)
	if removedName == "" || removedName == "." || removedName == ".." {
		return fmt.Errorf("invalid whiteout target %q", removedName)
	}
	return os.RemoveAll(filepath.Join(parent, removedName))
}

func extractEntry(root, name string, header *tar.Header, content io.Reader) error {
	target, err := resolveInRoot(root, name)
	if err != nil {
		return err
	}
	if err := createDirs(filepath.Dir(target)); err != nil {
		return err
	}
	if existing, err := os.Lstat(target); err == nil && (!existing.IsDir() || header.Typeflag != tar.TypeDir) {
		if err := os.RemoveAll(target); err != nil {
			return err
		}
	}
	switch header.Typeflag {
	case tar.TypeDir:
		return errors.Join(createDirs(target), os.Chmod(target, getExtractedMode(header)|0o700))
	case tar.TypeReg, tar.TypeGNUSparse:
		return extractFile(target, header, content)
	case tar.TypeSymlink:
		return os.Symlink(header.Linkname, target)
	case tar.TypeLink:
		return createHardLink(root, header.Linkname, target)
	default:
		return nil // devices and FIFOs: the engine provides /dev
	}
}

func createHardLink(root, linkName, target string) error {
	source, err := resolveInRoot(root, path.Clean("/"+linkName))
	if err != nil {
		return err
	}
	// On some systems, link(2) follows a symlink.
	if destination, err := os.Readlink(source); err == nil {
		return os.Symlink(destination, target)
	}
	return os.Link(source, target)
}

func extractFile(target string, header *tar.Header, content io.Reader) error {
	if header.Size > maxLayerSize {
		return errors.New("the file is over 100 GB")
	}
	file, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Chmod(getExtractedMode(header)|0o400), file.Close(),
		os.Chtimes(target, header.ModTime, header.ModTime))
}

// getExtractedMode drops the setuid and setgid bits. Extraction loses ownership, so the read and execute permissions
// of an owner other than root are given to all users.
func getExtractedMode(header *tar.Header) fs.FileMode {
	mode := header.FileInfo().Mode() & (fs.ModePerm | fs.ModeSticky)
	if header.Uid != 0 {
		mode |= (mode & 0o500) >> 6
	}
	return mode
}

// createDirs is os.MkdirAll with mode 0755 regardless of the umask.
func createDirs(dir string) error {
	if info, err := os.Lstat(dir); err == nil && info.IsDir() {
		return nil
	}
	if err := createDirs(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	return os.Chmod(dir, 0o755)
}
