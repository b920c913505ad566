package guest

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/layer"
)

// renameHandler makes directories of the lower layer renameable. overlayfs renames a
// directory only if it is entirely in the upper layer, and otherwise fails with EXDEV.
type renameHandler struct{ mu sync.Mutex }

// prepareRename copies up the directories that call is about to move. The kernel
// then executes the rename itself, and reports any remaining error.
func (h *renameHandler) prepareRename(call *systemCall) {
	args := call.args
	if slices.Contains(legacyRenameSyscalls(), call.number) {
		cwd := int64(unix.AT_FDCWD)
		args = [6]uint64{uint64(cwd), args[0], uint64(cwd), args[1]}
	}
	oldPath, err := call.readPath(int32(args[0]), args[1])
	if err != nil {
		return
	}
	oldPath = strings.TrimRight(oldPath, "/")
	isExchange := call.number == unix.SYS_RENAMEAT2 && args[4]&unix.RENAME_EXCHANGE != 0
	if !isExchange && !isDirectory(oldPath) {
		return
	}
	newPath, err := call.readPath(int32(args[2]), args[3])
	if err != nil {
		return
	}
	newPath = strings.TrimRight(newPath, "/")
	oldParent, _ := filepath.Split(oldPath)
	newParent, _ := filepath.Split(newPath)
	if !isSameOverlay(oldParent, newParent) {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	copyUpIfNeeded(oldPath)
	if isExchange {
		copyUpIfNeeded(newPath)
	}
}

// shutDown waits for a copy-up in progress, and blocks all later ones.
func (h *renameHandler) shutDown() { h.mu.Lock() }

func isDirectory(path string) bool {
	var stat unix.Stat_t
	return unix.Lstat(path, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR
}

func isSameOverlay(a, b string) bool {
	var statA, statB unix.Stat_t
	var statfs unix.Statfs_t
	err := errors.Join(unix.Stat(a, &statA), unix.Stat(b, &statB), unix.Statfs(a, &statfs))
	return err == nil && statA.Dev == statB.Dev && statfs.Type == unix.OVERLAYFS_SUPER_MAGIC
}

func copyUpIfNeeded(path string) {
	dir, name := filepath.Split(path)
	if name == "." || name == ".." || !isDirectory(path) {
		return
	}
	// path may go through the caller's /proc/PID entry. A descriptor stays valid if the caller exits.
	parentFD, err := unix.Open(dir, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(parentFD)
	if mayHaveLowerPart(parentFD, name) {
		_ = copyUpDir(parentFD, name)
	}
}

func mayHaveLowerPart(parentFD int, name string) bool {
	// Any change copies the directory itself up. If it has a lower part, its link count
	// is then 1. So is that of every directory on btrfs.
	var stat unix.Stat_t
	return unix.Fchownat(parentFD, name, -1, -1, unix.AT_SYMLINK_NOFOLLOW) == nil &&
		unix.Fstatat(parentFD, name, &stat, 0) == nil && stat.Nlink == 1
}

// copyUpDir rebuilds the directory name in the upper layer. If that fails, its content moves back.
//
// At every step, each file is either under name or under the staging path, with the same relative path.
// layer.WithoutCopyUpStaging relies on that when the guest is killed in between.
func copyUpDir(parentFD int, name string) error {
	var stat unix.Stat_t
	if err := unix.Fstatat(parentFD, name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	if err := unix.Mkdirat(parentFD, layer.CopyUpDirectory, 0o700); err != nil {
		return err
	}
	stagingPath := layer.CopyUpDirectory + "/" + name
	_ = unix.Fchmodat(parentFD, name, 0o700, 0)
	err := unix.Renameat(parentFD, name, parentFD, stagingPath) // succeeds if name has no lower part
	if errors.Is(err, unix.EXDEV) {
		err = unix.Mkdirat(parentFD, stagingPath, 0o700)
		if err == nil {
			err = moveEntries(parentFD, name, stagingPath)
		}
	}
	if err == nil {
		err = unix.Renameat(parentFD, stagingPath, parentFD, name)
	}
	if err != nil {
		rollbackErr := moveEntries(parentFD, stagingPath, name)
		if rollbackErr == nil {
			_ = unix.Unlinkat(parentFD, stagingPath, unix.AT_REMOVEDIR)
		}
	}
	_ = unix.Unlinkat(parentFD, layer.CopyUpDirectory, unix.AT_REMOVEDIR)
	_ = unix.Fchmodat(parentFD, name, stat.Mode&0o7777, 0)
	_ = unix.UtimesNanoAt(parentFD, name, []unix.Timespec{stat.Atim, stat.Mtim}, 0)
	return err
}

// moveEntries moves the content of the directory srcName to the directory dstName. Both are relative to parentFD.
func moveEntries(parentFD int, srcName, dstName string) error {
	const flags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	dstFD, err := unix.Openat(parentFD, dstName, flags, 0)
	if err != nil {
		return err
	}
	defer unix.Close(dstFD)
	srcFD, err := unix.Openat(parentFD, srcName, flags, 0)
	if err != nil {
		return err
	}
	src := os.NewFile(uintptr(srcFD), srcName)
	defer src.Close()
	names, err := src.Readdirnames(0)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := moveEntry(srcFD, dstFD, name); err != nil {
			return err
		}
	}
	return nil
}

// moveEntry moves name from the directory srcFD to dstFD, and copies it up first if necessary.
func moveEntry(srcFD, dstFD int, name string) error {
	err := unix.Renameat(srcFD, name, dstFD, name)
	if errors.Is(err, unix.EACCES) {
		var stat unix.Stat_t
		statErr := unix.Fstatat(srcFD, name, &stat, unix.AT_SYMLINK_NOFOLLOW)
		if statErr != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR {
			return err
		}
		// Moving a directory to another parent requires write permission on it.
		_ = unix.Fchmodat(srcFD, name, 0o700, 0)
		defer func() {
			_ = unix.Fchmodat(srcFD, name, stat.Mode&0o7777, 0)
			_ = unix.Fchmodat(dstFD, name, stat.Mode&0o7777, 0)
		}()
		err = unix.Renameat(srcFD, name, dstFD, name)
	}
	if !errors.Is(err, unix.EXDEV) {
		return err
	}
	if err := copyUpDir(srcFD, name); err != nil {
		return err
	}
	return unix.Renameat(srcFD, name, dstFD, name)
}
