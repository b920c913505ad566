package native

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/wire"
)

// Attribute sets for mount_setattr(2).
const (
	attrNoSuidNoDev = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	attrReadOnly    = attrNoSuidNoDev | unix.MOUNT_ATTR_RDONLY
)

// mountStagingRoot makes all mounts private, mounts a tmpfs on path, and changes into it.
func mountStagingRoot(path string) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	if err := unix.Mount("tmpfs", path, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=755"); err != nil {
		return err
	}
	return unix.Chdir(path)
}

func bindMount(source, path string, attributes uint64) error {
	if err := unix.Mount(source, path, "", unix.MS_BIND, ""); err != nil || attributes == 0 {
		return err
	}
	return unix.MountSetattr(unix.AT_FDCWD, path, 0, &unix.MountAttr{Attr_set: attributes})
}

// receiveMount attaches the next detached mount from sendMountFDs at path.
func receiveMount(path string) error {
	oob := make([]byte, unix.CmsgSpace(4))
	_, n, _, _, err := unix.Recvmsg(controlFD, make([]byte, 1), oob, unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return err
	}
	fds := wire.ParseFDs(oob[:n])
	if len(fds) != 1 {
		return unix.EBADMSG
	}
	defer unix.Close(fds[0])
	return unix.MoveMount(fds[0], "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

// remountReadOnly makes path, if it exists, recursively read-only. It follows
// no symlink, because path comes from the work tree.
func remountReadOnly(path string) error {
	target, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{
		Flags:   unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_BENEATH,
	})
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	if err != nil {
		return err
	}
	defer unix.Close(target)
	const recursive = unix.AT_EMPTY_PATH | unix.AT_RECURSIVE
	tree, err := unix.OpenTree(target, "", recursive|unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	if err := unix.MountSetattr(tree, "", recursive, &unix.MountAttr{Attr_set: attrReadOnly}); err != nil {
		return err
	}
	return unix.MoveMount(tree, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

func pivotRoot(root string) error {
	if err := unix.Chdir(root); err != nil {
		return err
	}
	// This stacks the old root on the new one, so no put_old directory is needed.
	if err := unix.PivotRoot(".", "."); err != nil {
		return err
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return err
	}
	return unix.Chdir("/")
}
