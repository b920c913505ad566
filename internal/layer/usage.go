package layer

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"
)

const (
	statBlockSize    = 512 // the unit of Stat_t.Blocks
	readdirBatchSize = 1024
)

// MeasureDiskUsage returns the allocated bytes under dir, which a workload may be modifying.
// A file with several hard links is counted once. A directory without read
// permission is counted too, and its mode is restored afterwards. If dir is a
// regular file, the result is its allocated size.
func MeasureDiskUsage(dir string) (int64, error) {
	var stat unix.Stat_t
	if err := unix.Lstat(dir, &stat); err == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG {
		return stat.Blocks * statBlockSize, nil
	}
	root, err := openRoot(dir)
	if err != nil {
		return 0, err
	}
	counter := usageCounter{seenInodes: map[uint64]bool{}}
	err = counter.addDirectory(root)
	return counter.bytes, err
}

type usageCounter struct {
	bytes      int64
	seenInodes map[uint64]bool // of files with more than one link
}

// addDirectory counts the content of dir, and closes dir.
func (c *usageCounter) addDirectory(dir directory) error {
	defer dir.Close()
	defer dir.restoreMode()
	for {
		names, err := dir.Readdirnames(readdirBatchSize)
		if errors.Is(err, io.EOF) || isConcurrentModification(err) {
			return nil
		}
		if err != nil {
			return err
		}
		for _, name := range names {
			if err := c.addEntry(dir, name); err != nil && !isConcurrentModification(err) {
				return err
			}
		}
	}
}

func (c *usageCounter) addEntry(parent directory, name string) error {
	stat, err := lstatAt(parent.fd, name)
	if err != nil {
		return err
	}
	isDir := stat.Mode&unix.S_IFMT == unix.S_IFDIR
	if !isDir && stat.Nlink > 1 {
		if c.seenInodes[stat.Ino] {
			return nil
		}
		c.seenInodes[stat.Ino] = true
	}
	c.bytes += stat.Blocks * statBlockSize
	if !isDir {
		return nil
	}
	dir, err := openDirectory(parent.fd, name)
	if err != nil {
		return err
	}
	return c.addDirectory(dir)
}

// isConcurrentModification reports whether err results from an entry being
// deleted, replaced or chmodded between two system calls.
func isConcurrentModification(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) ||
		errors.Is(err, unix.ELOOP) || errors.Is(err, unix.EACCES)
}
