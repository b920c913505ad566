package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"
)

// errSourceUnavailable reports that a source file was deleted, changed its type or is unreadable.
var errSourceUnavailable = errors.New("source file is unavailable")

// Progress receives the number of files copied so far and the total. It may be nil.
type Progress func(done, total int)

// populateTree creates entries, which are sorted, under tree. It calls fetch for each file
// and symlink, and zeroes the stat data of an entry whose source is unavailable.
func populateTree(
	ctx context.Context, tree string, entries []*Entry, progress Progress, fetch func(e *Entry, dest string) error,
) error {
	var files []*Entry
	for _, e := range entries {
		if !e.IsDir() {
			files = append(files, e)
			continue
		}
		if err := os.Mkdir(tree+"/"+e.Path, 0o755); err != nil {
			return fmt.Errorf("create snapshot directory: %w", err)
		}
	}
	const batchSize = 64
	var doneCount atomic.Int64
	var isReporting atomic.Bool // serializes calls of progress
	if progress != nil && len(files) >= batchSize {
		defer progress(len(files), len(files))
	}
	return ForEachParallel(ctx, len(files), batchSize, func(i int) error {
		e := files[i]
		err := fetch(e, tree+"/"+e.Path)
		if errors.Is(err, errSourceUnavailable) {
			e.StatInfo = StatInfo{}
			err = nil
		}
		done := int(doneCount.Add(1))
		if progress != nil && done%batchSize == 0 && isReporting.CompareAndSwap(false, true) {
			progress(done, len(files))
			isReporting.Store(false)
		}
		return err
	})
}

// copyStable copies source to dest, retries if the user changes source meanwhile, and records
// the copied version in e. A hard link would not do: a later edit would change the mounted
// lower layer, and with a live target directory cargo ran code that was not in the snapshot.
func copyStable(source string, e *Entry, dest string) error {
	const maxAttempts = 4
	for attempt := 1; ; attempt++ {
		start := time.Now()
		before, after, err := copyFile(source, e.StatInfo, dest)
		if err != nil {
			return err
		}
		if before != after && attempt < maxAttempts {
			if err := os.Remove(dest); err != nil {
				return fmt.Errorf("remove outdated copy: %w", err)
			}
			continue
		}
		e.setStat(before, start)
		e.ContentHash = 0
		if e.Flags&racy != 0 {
			e.ContentHash = hashContent(dest, before)
		}
		return nil
	}
}

// copyFile copies the file or symlink source to dest with its mode and mtime. expected gives
// its type. The results are the stat data of source before and after the copy.
func copyFile(source string, expected StatInfo, dest string) (before, after StatInfo, err error) {
	if expected.IsSymlink() {
		before = Lstat(source)
		target, err := os.Readlink(source)
		if err != nil {
			return before, after, errSourceUnavailable
		}
		if err := os.Symlink(target, dest); err != nil {
			return before, after, fmt.Errorf("copy symlink %s: %w", source, err)
		}
		return before, Lstat(source), setModTime(dest, before.ModTime)
	}
	file, err := openWithoutPoller(source, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) ||
		errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENOTDIR) {
		return before, after, errSourceUnavailable
	}
	if err != nil {
		return before, after, err
	}
	defer file.Close()
	before = fstat(file)
	if !before.IsFile() {
		return before, after, errSourceUnavailable
	}
	if err := createFile(dest, before, io.LimitReader(file, before.Size)); err != nil {
		return before, after, fmt.Errorf("copy %s: %w", source, err)
	}
	return before, fstat(file), nil
}

// createFile writes content to the new file dest, with the mtime and permissions of stat. The owner can always read it.
func createFile(dest string, stat StatInfo, content io.Reader) error {
	file, err := openWithoutPoller(dest, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	mode := fs.FileMode(stat.Mode).Perm() | 0o400
	return errors.Join(err, file.Chmod(mode), file.Close(), setModTime(dest, stat.ModTime))
}

// openWithoutPoller is os.OpenFile without the system calls that register the file with the runtime's poller.
func openWithoutPoller(path string, flags int) (*os.File, error) {
	for {
		fd, err := unix.Open(path, flags|unix.O_CLOEXEC, 0o600)
		if err == nil {
			return os.NewFile(uintptr(fd), path), nil
		}
		if !errors.Is(err, unix.EINTR) {
			return nil, &fs.PathError{Op: "open", Path: path, Err: err}
		}
	}
}

// setModTime sets the mtime and atime of path, without following a symlink.
func setModTime(path string, unixNanos int64) error {
	timestamp := unix.NsecToTimespec(unixNanos)
	err := unix.UtimesNanoAt(unix.AT_FDCWD, path, []unix.Timespec{timestamp, timestamp}, unix.AT_SYMLINK_NOFOLLOW)
	if err != nil {
		return &fs.PathError{Op: "utimensat", Path: path, Err: err}
	}
	return nil
}

// NewGeneratedDir returns the entry of a directory that Cordon generates at path.
func NewGeneratedDir(path string) Entry {
	return Entry{Path: path, Mode: unix.S_IFDIR | 0o755, Flags: Generated}
}

// NewGeneratedFile returns the entry of a file that Cordon generates at path. modTime is in Unix nanoseconds.
func NewGeneratedFile(path string, data []byte, modTime int64) Entry {
	stat := StatInfo{Size: int64(len(data)), ModTime: modTime, Mode: unix.S_IFREG | 0o644}
	return Entry{Path: path, StatInfo: stat, ContentHash: xxhash.Sum64(data), Flags: Generated}
}
