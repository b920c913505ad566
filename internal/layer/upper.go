package layer

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// MaxPathLength is the maximum path length of a directory that Walk enters. A directory
// with a longer path is reported as Special, because no checkout could contain it.
const MaxPathLength = 4095

// Upper is a Reader for an overlayfs upper directory (mounted with userxattr) or
// a plain directory. It never follows symlinks. If the workload made an entry
// unreadable, Upper permanently adds the owner's read permission.
type Upper struct{ root *os.File }

// OpenUpper opens dir, which must no longer be modified.
func OpenUpper(dir string) (*Upper, error) {
	root, err := openRoot(dir)
	if err != nil {
		return nil, err
	}
	return &Upper{root.File}, nil
}

// Close closes the directory.
func (u *Upper) Close() error { return u.root.Close() }

// Walk visits the entries of each directory in lexical order.
func (u *Upper) Walk(ctx context.Context, visit func(Entry) error) error {
	dir, err := openDirectory(int(u.root.Fd()), ".")
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := walkChildren(ctx, dir, "", visit); !errors.Is(err, fs.SkipAll) {
		return err
	}
	return nil
}

// walkChildren visits the content of dir. prefix is the path of dir with a trailing slash, or "" for the root.
func walkChildren(ctx context.Context, dir directory, prefix string, visit func(Entry) error) error {
	names, err := dir.Readdirnames(0)
	if err != nil {
		return err
	}
	slices.Sort(names)
	for _, name := range names {
		if err := ctx.Err(); err != nil {
			return err
		}
		entry, err := statEntry(dir, prefix, name)
		if err != nil {
			return &fs.PathError{Op: "read", Path: prefix + name, Err: err}
		}
		if entry.Kind == Dir {
			err = walkDirectory(ctx, dir, entry, visit)
		} else {
			err = visit(entry)
		}
		if err != nil && !errors.Is(err, fs.SkipDir) {
			return err
		}
	}
	return nil
}

// walkDirectory visits entry, a directory in parent, and then its content.
func walkDirectory(ctx context.Context, parent directory, entry Entry, visit func(Entry) error) error {
	dir, err := openDirectory(parent.fd, path.Base(entry.Path))
	if err != nil {
		return err
	}
	defer dir.Close()
	if isOpaque(dir) {
		entry.Kind = OpaqueDir
	}
	if err := visit(entry); err != nil {
		return err
	}
	return walkChildren(ctx, dir, entry.Path+"/", visit)
}

func isOpaque(dir directory) bool {
	var value [2]byte
	size, _ := unix.Fgetxattr(dir.fd, "user.overlay.opaque", value[:])
	return size == 1 && value[0] == 'y'
}

func statEntry(dir directory, prefix, name string) (Entry, error) {
	stat, err := lstatAt(dir.fd, name)
	if err != nil {
		return Entry{}, err
	}
	entry := Entry{
		Path:    prefix + name,
		Kind:    Special,
		ModTime: time.Unix(stat.Mtim.Unix()),
		stat:    statInfo{stat.Ino, stat.Ctim.Nano()},
	}
	entry.Permissions = fs.FileMode(stat.Mode).Perm()
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		entry.Kind = File
		entry.Size = stat.Size
		entry.Executable = stat.Mode&unix.S_IXUSR != 0
	case unix.S_IFDIR:
		if len(entry.Path) <= MaxPathLength {
			entry.Kind = Dir
		}
	case unix.S_IFLNK:
		var target [MaxPathLength + 1]byte
		n, err := unix.Readlinkat(dir.fd, name, target[:])
		if err != nil {
			return Entry{}, err
		}
		entry.Kind = Symlink
		entry.Size = int64(n)
		entry.Target = string(target[:n])
	case unix.S_IFCHR:
		if stat.Rdev == 0 { // an overlayfs whiteout
			entry.Kind = Deleted
		}
	}
	return entry, nil
}

// Open opens the regular file at name. It fails for any other file type, and if name contains a symlink.
func (u *Upper) Open(_ context.Context, name string) (io.ReadCloser, error) {
	file, err := openBeneath(int(u.root.Fd()), name)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return file, nil
}

// openBeneath resolves name one component at a time, so that it cannot escape parentFD.
func openBeneath(parentFD int, name string) (*os.File, error) {
	component, rest, hasMore := strings.Cut(name, "/")
	if component == "" || component == "." || component == ".." {
		return nil, fs.ErrInvalid
	}
	if !hasMore {
		return openRegularFile(parentFD, component)
	}
	dir, err := openDirectory(parentFD, component)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return openBeneath(dir.fd, rest)
}

func openRegularFile(parentFD int, name string) (*os.File, error) {
	stat, err := lstatAt(parentFD, name)
	if err != nil {
		return nil, err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil, fs.ErrInvalid
	}
	fd, err := openWithPermissions(parentFD, name, stat, unix.S_IRUSR, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}
