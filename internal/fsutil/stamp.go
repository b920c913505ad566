package fsutil

import (
	"fmt"
	"io/fs"
	"syscall"
)

// FormatFingerprint returns a string that changes whenever the file of info does. It includes the ctime, so restoring
// the size and the mtime does not hide a change.
func FormatFingerprint(info fs.FileInfo) string {
	stat := info.Sys().(*syscall.Stat_t)
	return fmt.Sprintf("%o %d %d %d %d", stat.Mode, stat.Size, stat.Ino, info.ModTime().UnixNano(), getChangeTime(stat))
}
