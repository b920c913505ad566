package layer

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// chmodNoFollow sets the mode of name in parentFD. It never follows a symlink, even one that a running
// workload swaps in. fchmodat2 has a flag for that only since Linux 6.6, so it uses an O_PATH descriptor.
func chmodNoFollow(parentFD int, name string, mode uint32) error {
	fd, err := unix.Openat(parentFD, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	if stat.Mode&unix.S_IFMT == unix.S_IFLNK {
		return unix.ELOOP
	}
	return unix.Chmod("/proc/self/fd/"+strconv.Itoa(fd), mode)
}
