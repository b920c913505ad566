package layer

import (
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// listPermissions are the mode bits that the owner needs to list and enter a directory.
const listPermissions = unix.S_IRUSR | unix.S_IXUSR

// directory is an open directory of a layer.
type directory struct {
	*os.File
	fd           int
	originalMode uint32 // before openDirectory added listPermissions
}

// openRoot is like openDirectory, but dir is a trusted path and may be a symlink.
func openRoot(dir string) (directory, error) {
	if _, err := os.Readlink(dir); err != nil {
		return openDirectory(unix.AT_FDCWD, dir)
	}
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return directory{}, err
	}
	return openDirectory(unix.AT_FDCWD, resolved)
}

// openDirectory opens name in parentFD without following a symlink, and adds listPermissions if they are missing.
func openDirectory(parentFD int, name string) (directory, error) {
	stat, err := lstatAt(parentFD, name)
	if err != nil {
		return directory{}, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		return directory{}, &fs.PathError{Op: "open", Path: name, Err: unix.ENOTDIR}
	}
	fd, err := openWithPermissions(parentFD, name, stat, listPermissions, unix.O_DIRECTORY)
	if err != nil {
		return directory{}, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return directory{os.NewFile(uintptr(fd), name), fd, permissionBits(stat)}, nil
}

// restoreMode removes the permissions that openDirectory added, unless the mode has changed since.
func (d directory) restoreMode() {
	if d.originalMode&listPermissions == listPermissions {
		return
	}
	var stat unix.Stat_t
	if err := unix.Fstat(d.fd, &stat); err == nil && permissionBits(&stat) == d.originalMode|listPermissions {
		_ = unix.Fchmod(d.fd, d.originalMode)
	}
}

// openWithPermissions opens name in parentFD for reading, after adding the bits of required that stat lacks.
func openWithPermissions(parentFD int, name string, stat *unix.Stat_t, required uint32, flags int) (int, error) {
	if mode := permissionBits(stat); mode&required != required {
		// The open can succeed even if this fails, for example as root.
		_ = chmodNoFollow(parentFD, name, mode|required)
	}
	return unix.Openat(parentFD, name, flags|unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
}

func lstatAt(parentFD int, name string) (*unix.Stat_t, error) {
	var stat unix.Stat_t
	return &stat, unix.Fstatat(parentFD, name, &stat, unix.AT_SYMLINK_NOFOLLOW)
}

func permissionBits(stat *unix.Stat_t) uint32 {
	return uint32(stat.Mode) & 0o7777 //nolint:unconvert // uint16 on macOS
}
