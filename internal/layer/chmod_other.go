//go:build !linux

package layer

import "golang.org/x/sys/unix"

func chmodNoFollow(parentFD int, name string, mode uint32) error {
	return unix.Fchmodat(parentFD, name, mode, unix.AT_SYMLINK_NOFOLLOW)
}
