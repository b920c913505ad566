package fsutil

import (
	"time"

	"golang.org/x/sys/unix"
)

// GetIdentity returns the identity of path, without following a final symlink. It is zero after any error.
func GetIdentity(path string) Identity {
	var stat unix.Statx_t
	const flags = unix.AT_SYMLINK_NOFOLLOW | unix.AT_NO_AUTOMOUNT
	if unix.Statx(unix.AT_FDCWD, path, flags, unix.STATX_INO|unix.STATX_BTIME, &stat) != nil ||
		stat.Mask&unix.STATX_BTIME == 0 || stat.Btime.Sec <= 0 {
		return Identity{}
	}
	return Identity{
		Device: unix.Mkdev(stat.Dev_major, stat.Dev_minor), Inode: stat.Ino,
		CreatedNanos: time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec)).UnixNano(),
	}
}
