package snapshot

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"
)

// PackDir is the directory in a snapshot that holds its git packs.
const PackDir = ".git/objects/pack"

// ErrNotRetained reports that an earlier snapshot is no longer retained.
var ErrNotRetained = errors.New("the snapshot is no longer retained")

// fileSource supplies the files of a slot.
type fileSource interface {
	// tryReuse reports whether the copy described by existing can serve as desired,
	// and if so completes desired from it.
	tryReuse(existing, desired *Entry) bool
	// fetch creates the file or symlink e at the path dest.
	fetch(e *Entry, dest string) error
}

func isSameVersion(a, b *Entry) bool {
	return a.StatInfo == b.StatInfo && a.ContentHash == b.ContentHash
}

// isSharedPack reports whether e is a pack or an index in the pool. These belong to Cordon and
// are immutable, so they are the only files that a slot hard-links instead of copying.
func isSharedPack(e *Entry) bool {
	return strings.HasPrefix(e.Path, PackDir+"/") && !strings.HasSuffix(e.Path, ".promisor")
}

func linkPack(packDir string, e *Entry, dest string) error {
	if err := os.Link(packDir+"/"+path.Base(e.Path), dest); err != nil {
		return fmt.Errorf("add git pack to snapshot: %w", err)
	}
	return nil
}

// workTreeSource is the fileSource that reads the user's work tree at root.
type workTreeSource struct {
	root, packDir string
	// generated holds the content of generated files. Those that it lacks are read from previousTree.
	generated    map[string][]byte
	previousTree string
}

func (s *workTreeSource) tryReuse(existing, desired *Entry) bool {
	if desired.Flags&Generated != 0 {
		return isSameVersion(existing, desired)
	}
	if existing.StatInfo != desired.StatInfo {
		return false
	}
	getPath := func() string { return s.root + "/" + desired.Path }
	if existing.refresh(desired.StatInfo, true, time.Now(), getPath) == entryChanged {
		return false
	}
	desired.ContentHash = existing.ContentHash
	desired.Flags = desired.Flags&^racy | existing.Flags&racy
	return true
}

func (s *workTreeSource) fetch(e *Entry, dest string) error {
	if e.Flags&Generated == 0 {
		return copyStable(s.root+"/"+e.Path, e, dest)
	}
	if isSharedPack(e) {
		return linkPack(s.packDir, e, dest)
	}
	data, isNew := s.generated[e.Path]
	if !isNew {
		var err error
		data, err = os.ReadFile(s.previousTree + "/" + e.Path)
		if err != nil {
			return fmt.Errorf("read the previous snapshot: %w", err)
		}
	}
	return createFile(dest, e.StatInfo, bytes.NewReader(data))
}

// poolSource is the fileSource that reads the pool's own copies, in slots and in blobDir.
type poolSource struct {
	blobDir, packDir string
	slots            []*Slot
}

func (s *poolSource) tryReuse(existing, desired *Entry) bool { return isSameVersion(existing, desired) }

func (s *poolSource) fetch(e *Entry, dest string) error {
	if isSharedPack(e) {
		err := linkPack(s.packDir, e, dest)
		if errors.Is(err, fs.ErrNotExist) {
			return ErrNotRetained
		}
		return err
	}
	copied, _, err := copyFile(s.findCopy(e), e.StatInfo, dest)
	if errors.Is(err, errSourceUnavailable) || (err == nil && copied.Size != e.Size && e.Flags&racy == 0) {
		return ErrNotRetained
	}
	return err
}

// findCopy returns the path of e's version in a slot, or else the path that its blob would have.
func (s *poolSource) findCopy(e *Entry) string {
	for _, slot := range s.slots {
		if existing := slot.Manifest.Find(e.Path); existing != nil && isSameVersion(existing, e) {
			return slot.TreeDir() + "/" + e.Path
		}
	}
	return s.blobDir + "/" + e.blobKey()
}
