// Package layer reads, packs and measures the filesystem changes of a sandbox.
// The content of a layer is untrusted.
package layer

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"
	"time"
)

// Kind is the type of a layer entry.
type Kind uint8

// The entry types, which correspond to those in an overlayfs upper directory.
// The values are part of the guest protocol.
const (
	File      Kind = iota + 1
	Symlink        // never followed
	Dir            // a directory that is merged with the lower one
	OpaqueDir      // a directory that replaces the lower entry
	Deleted        // a whiteout: the path and everything under it is deleted
	Special        // a FIFO, socket or device; never opened
)

// Entry is a path that the sandbox wrote or deleted. A file can have an entry
// even though its content is unchanged.
type Entry struct {
	Path        string // relative and slash-separated; not necessarily UTF-8
	Kind        Kind
	Executable  bool
	Permissions fs.FileMode // of a file or directory; zero if unknown
	Size        int64       // apparent size, which exceeds the disk usage of a sparse file
	ModTime     time.Time
	Target      string // set if Kind is Symlink
	stat        statInfo
}

func (e Entry) isDir() bool { return e.Kind == Dir || e.Kind == OpaqueDir }

// Reader reads one layer of a sandbox that has exited.
type Reader interface {
	// Walk calls visit for each entry, and for a directory before its content.
	// visit may return fs.SkipDir to skip that content, or fs.SkipAll to stop.
	Walk(ctx context.Context, visit func(Entry) error) error
	// Open opens the entry at path, whose Kind must be File. It may be called
	// during Walk, and concurrently.
	Open(ctx context.Context, path string) (io.ReadCloser, error)
}

// HandleSkipDir implements fs.SkipDir for a Reader that walks a flat, depth-first list. The returned
// function calls visit for each entry that is not under a skipped directory, and never returns fs.SkipDir.
func HandleSkipDir(visit func(Entry) error) func(Entry) error {
	var skippedPrefix string
	return func(entry Entry) error {
		if skippedPrefix != "" && strings.HasPrefix(entry.Path, skippedPrefix) {
			return nil
		}
		err := visit(entry)
		if errors.Is(err, fs.SkipDir) {
			skippedPrefix = entry.Path + "/"
			return nil
		}
		return err
	}
}
