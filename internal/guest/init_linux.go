package guest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cordon/cordon/internal/wire"
)

// maxChownedDirs is the maximum number of directories chowned per cache, because each chown causes a copy-up.
const maxChownedDirs = 2000

// Init initializes a container that a runtime created. No workload has run in
// it yet, so the paths in config need no protection against symlinks.
func (g *guest) Init(config wire.InitConfig) error {
	if g.configureCalled.Load() {
		return errAlreadyConfigured
	}
	g.initConfig = &config
	uid, gid := int(config.UID), int(config.GID)
	// Runtimes create PrivateDir world-readable, and the emptyDir volume at ProgramDir world-writable.
	if err := errors.Join(os.MkdirAll(wire.LayersDir, 0o755), os.Chmod(wire.PrivateDir, 0o700)); err != nil {
		return fmt.Errorf("create private directory: %w", err)
	}
	if config.NoOverlay {
		if err := os.Chmod(wire.ProgramDir, 0o755); err != nil {
			return fmt.Errorf("protect guest executable: %w", err)
		}
	}
	for _, file := range config.Files {
		if err := createFile(file); err != nil {
			return fmt.Errorf("create generated file: %w", err)
		}
	}
	for _, dir := range config.ScratchDirs {
		if err := errors.Join(os.MkdirAll(dir, 0o755), os.Chmod(dir, fs.ModeSticky|0o777)); err != nil {
			return fmt.Errorf("create scratch directory: %w", err)
		}
	}
	for _, dir := range config.OwnedDirs {
		if err := errors.Join(os.MkdirAll(dir, 0o755), os.Chown(dir, uid, gid), os.Chmod(dir, 0o755)); err != nil {
			return fmt.Errorf("create directory for uid %d: %w", uid, err)
		}
		makeTraversable(filepath.Dir(dir))
	}
	for _, dir := range config.ChownDirs {
		chownTree(dir, uid, gid)
	}
	if config.DisableInterfaces {
		return disableInterfaces()
	}
	return nil
}

// createFile creates or replaces file.Path.
func createFile(file wire.File) error {
	if err := os.MkdirAll(filepath.Dir(file.Path), 0o755); err != nil {
		return err
	}
	// This fails for a mount point such as /etc/hosts, which is then overwritten in place.
	_ = os.Remove(file.Path)
	if file.Target == "" {
		return os.WriteFile(file.Path, []byte(file.Data), 0o644)
	}
	if err := os.Symlink(file.Target, file.Path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// makeTraversable adds search permission for all users to dir and its ancestors, such as /root.
func makeTraversable(dir string) {
	for ; dir != "/" && dir != wire.LayersDir; dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err == nil && info.Mode()&0o001 == 0 {
			_ = os.Chmod(dir, info.Mode()|0o011)
		}
	}
}

// chownTree chowns root and up to maxChownedDirs directories under it. It is
// breadth first, because tools add entries near the top of a cache.
func chownTree(root string, uid, gid int) {
	queue := []string{root}
	for i := 0; i < min(len(queue), maxChownedDirs); i++ {
		_ = os.Lchown(queue[i], uid, gid)
		entries, _ := os.ReadDir(queue[i])
		for _, entry := range entries {
			if !entry.IsDir() {
				continue
			}
			// A directory that its owner cannot write, such as an extracted Go module, never changes.
			if info, err := entry.Info(); err == nil && info.Mode()&0o200 != 0 {
				queue = append(queue, filepath.Join(queue[i], entry.Name()))
			}
		}
	}
}

// makeReadOnly chowns the tree at root to uid 0 and clears its write bits. The
// workload can still rename root itself; collection rejects that change.
func makeReadOnly(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() == fs.ModeSymlink {
			return nil //nolint:nilerr // a missing path needs no protection
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		ownerBits := info.Mode() & 0o500
		return errors.Join(os.Lchown(path, 0, 0), os.Chmod(path, ownerBits|ownerBits>>3|ownerBits>>6))
	})
}
