package fsutil

import "golang.org/x/sys/unix"

// GetIdentity returns the identity of path, without following a final symlink. It is zero after any error.
func GetIdentity(path string) Identity {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil || stat.Btim.Sec <= 0 {
		return Identity{}
	}
	return Identity{Device: uint64(stat.Dev), Inode: stat.Ino, CreatedNanos: stat.Btim.Nano()}
}
