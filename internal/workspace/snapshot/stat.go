package snapshot

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"
)

// StatInfo holds the fields of stat(2) that reveal a change, with times in Unix
// nanoseconds. It is zero for a path that does not exist.
type StatInfo struct {
	Size, ModTime, ChangeTime int64
	Inode                     uint64
	Mode                      uint32
}

// IsDir reports whether s describes a directory.
func (s StatInfo) IsDir() bool { return s.Mode&unix.S_IFMT == unix.S_IFDIR }

// IsFile reports whether s describes a regular file.
func (s StatInfo) IsFile() bool { return s.Mode&unix.S_IFMT == unix.S_IFREG }

// IsSymlink reports whether s describes a symlink.
func (s StatInfo) IsSymlink() bool { return s.Mode&unix.S_IFMT == unix.S_IFLNK }

func convertStat(stat *unix.Stat_t) StatInfo {
	return StatInfo{
		Size: stat.Size, ModTime: stat.Mtim.Nano(), ChangeTime: stat.Ctim.Nano(), Inode: stat.Ino,
		Mode: uint32(stat.Mode), //nolint:unconvert // 16 bits on macOS
	}
}

func fstat(file *os.File) StatInfo {
	var stat unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &stat); err != nil {
		return StatInfo{}
	}
	return convertStat(&stat)
}

func fstatat(dirFD int, path string, flags int) StatInfo {
	var stat unix.Stat_t
	for {
		err := unix.Fstatat(dirFD, path, &stat, flags)
		if err == nil {
			return convertStat(&stat)
		}
		if !errors.Is(err, unix.EINTR) {
			return StatInfo{}
		}
	}
}

// Lstat returns the stat data of path without following a symlink, or zero on any error.
func Lstat(path string) StatInfo { return fstatat(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW) }

// Stat is like Lstat, but follows symlinks.
func Stat(path string) StatInfo { return fstatat(unix.AT_FDCWD, path, 0) }

// isRacyAt reports whether a write after t might leave s unchanged. File timestamps
// have a granularity of up to 10 ms, or 2 s on old file systems.
func (s StatInfo) isRacyAt(t time.Time) bool {
	granularity := 12 * time.Millisecond
	if s.ChangeTime%int64(time.Second) == 0 {
		granularity += 2 * time.Second
	}
	return s.ChangeTime > t.Add(-granularity).UnixNano()
}

// setStat sets e's stat data and racy flag. Both stat and the content must have been read after start.
func (e *Entry) setStat(stat StatInfo, start time.Time) {
	e.StatInfo = stat
	e.Flags &^= racy
	if stat.isRacyAt(start) {
		e.Flags |= racy
	}
}

// NewWatch returns an entry that records the current state of a host path. Call it before reading path.
func NewWatch(path string) Entry {
	start := time.Now()
	watch := Entry{Path: path}
	watch.setStat(Stat(path), start)
	watch.ContentHash = hashContent(path, watch.StatInfo)
	return watch
}

// NewWatchAfterRead is like Watch for a path that the caller has already read, after readStart. If
// path may have changed since then, the next Manifest.Check reports a change.
func NewWatchAfterRead(path string, readStart time.Time) Entry {
	watch := NewWatch(path)
	if watch.isRacyAt(readStart) {
		watch.Flags |= racy
		watch.ContentHash++ // matches no content
	}
	return watch
}

// ReadDir reads dir. It also returns an entry with which Manifest.Check detects a change
// in the names or types of dir's children.
func ReadDir(dir string) (Entry, []fs.DirEntry, error) {
	start := time.Now()
	entry := Entry{Path: dir}
	entry.setStat(Stat(dir), start)
	file, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return entry, nil, err
	}
	defer file.Close()
	children, err := file.ReadDir(-1)
	for _, child := range children { // a sum does not depend on their order
		entry.ContentHash += xxhash.Sum64String(child.Name()) * (2*uint64(child.Type()) + 1)
	}
	return entry, children, err
}

// hashContent hashes a file's bytes, a symlink's target or a directory's names,
// according to the type in stat. It returns 0 for an unreadable file or directory.
func hashContent(path string, stat StatInfo) uint64 {
	switch {
	case stat.IsDir():
		entry, _, _ := ReadDir(path)
		return entry.ContentHash
	case stat.IsSymlink():
		target, _ := os.Readlink(path)
		return xxhash.Sum64String(target)
	case stat.IsFile():
		file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
		if err != nil {
			return 0
		}
		defer file.Close()
		digest := xxhash.New()
		if _, err := io.Copy(digest, io.LimitReader(file, stat.Size+1)); err != nil {
			return 0
		}
		return digest.Sum64()
	}
	return 0
}
