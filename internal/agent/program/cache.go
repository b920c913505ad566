package program

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/internal/engine"
)

// ensureCacheEntry returns the directory name in cacheDir, and calls populate to create it if it is missing. The
// directory appears atomically, so concurrent runs never see a partial entry.
func ensureCacheEntry(cacheDir, name string, populate func(dir string) error) (string, error) {
	entryDir := filepath.Join(cacheDir, name)
	if _, err := os.Stat(entryDir); err == nil {
		return entryDir, nil
	}
	if err := os.MkdirAll(cacheDir, 0o700); err != nil {
		return "", err
	}
	stagingDir, err := os.MkdirTemp(cacheDir, "partial-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(stagingDir)
	if err := populate(stagingDir); err != nil {
		return "", err
	}
	if err := os.Rename(stagingDir, entryDir); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return entryDir, nil
}

// walkFiles calls visit for each regular file and symlink of the bundle, in a deterministic order.
func (b *bundle) walkFiles(visit func(bundlePath, hostPath string, info fs.FileInfo) error) error {
	for _, prefix := range slices.Sorted(maps.Keys(b.hostPaths)) {
		hostRoot := b.hostPaths[prefix]
		err := filepath.Walk(hostRoot, func(hostPath string, info fs.FileInfo, err error) error {
			if err != nil || !info.Mode().IsRegular() && info.Mode().Type() != fs.ModeSymlink {
				return err
			}
			return visit(prefix+hostPath[len(hostRoot):], hostPath, info)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// copyToCache returns a copy of the bundle as a lower directory for the sandbox's home. The copy is reused while
// the host's files are unchanged.
func (b *bundle) copyToCache(cacheDir string) (engine.LowerDir, error) {
	hash := sha256.New()
	err := b.walkFiles(func(bundlePath, hostPath string, info fs.FileInfo) error {
		_, err := fmt.Fprintln(hash, bundlePath, hostPath, info.Size(), info.Mode(), info.ModTime().UnixNano())
		return err
	})
	if err != nil {
		return engine.LowerDir{}, fmt.Errorf("list the agent's program files: %w", err)
	}
	version := fmt.Sprintf("%.12x", hash.Sum(nil))
	dir, err := ensureCacheEntry(cacheDir, version, func(dir string) error {
		return b.walkFiles(func(bundlePath, hostPath string, info fs.FileInfo) error {
			return copyFile(filepath.Join(dir, copiedBundleDir, bundlePath), hostPath, info)
		})
	})
	if err != nil {
		return engine.LowerDir{}, fmt.Errorf("copy the agent's program to the cache: %w", err)
	}
	return engine.LowerDir{Dir: dir, Version: version}, nil
}

// copyFile copies a regular file or a symlink, and creates the parent directories of targetPath.
func copyFile(targetPath, sourcePath string, info fs.FileInfo) error {
	if err := os.MkdirAll(filepath.Dir(targetPath), 0o755); err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		linkTarget, err := os.Readlink(sourcePath)
		if err != nil {
			return err
		}
		return os.Symlink(linkTarget, targetPath)
	}
	source, err := os.Open(sourcePath)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(targetPath, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm()|0o644)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}
