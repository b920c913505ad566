package collect

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/layer"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/internal/workspace/snapshot"
)

// change is a path at which the final work tree may differ from the snapshot.
type change struct {
	path string
	// original is the snapshot's file, and written the layer's. Either may be nil.
	original *snapshot.Entry
	written  *layer.Entry
	// sparseEntry is the index entry of a path that a sparse checkout excludes from the work tree.
	sparseEntry    changeset.TreeEntry
	isIgnored      bool
	hasSameContent bool
	// isDropped marks a change that has no effect or is left out.
	isDropped bool
}

func (ch *change) getSize() int64 {
	if ch.written == nil {
		return 0
	}
	return ch.written.Size
}

func (ch *change) isSymlink() bool {
	return (ch.written != nil && ch.written.Kind == layer.Symlink) || ch.sparseEntry.Mode == changeset.Symlink
}

func (ch *change) isDeletion() bool { return ch.written == nil && !ch.sparseEntry.Exists() }

func (ch *change) getOriginalMode() changeset.Mode {
	return selectMode(ch.original.IsSymlink(), ch.original.Mode&0o100 != 0)
}

func (ch *change) getWrittenMode() changeset.Mode {
	return selectMode(ch.written.Kind == layer.Symlink, ch.written.Executable)
}

func selectMode(isSymlink, isExecutable bool) changeset.Mode {
	switch {
	case isSymlink:
		return changeset.Symlink
	case isExecutable:
		return changeset.Executable
	}
	return changeset.Regular
}

// getChangedPermissions returns the permission bits that the workload chose, or zero
// if they are the defaults of the sandbox's umask or those that the file had.
func (ch *change) getChangedPermissions() fs.FileMode {
	if ch.written == nil || ch.written.Kind != layer.File || ch.written.Permissions == 0 {
		return 0
	}
	// Reading a layer and copying a snapshot both add the owner's read permission.
	permissions := ch.written.Permissions.Perm() | 0o400
	isUnchanged := ch.original != nil && ch.original.IsFile() && permissions == fs.FileMode(ch.original.Mode).Perm()|0o400
	if isUnchanged || permissions == 0o644 || permissions == 0o755 {
		return 0
	}
	return permissions
}

// commitChanges validates changes, which is sorted, stores the blobs of the valid ones, and sets Changes.Files.
func (c *collector) commitChanges(ctx context.Context, changes []*change) error {
	const batchSize = 4
	err := snapshot.ForEachParallel(ctx, len(changes), batchSize, func(i int) error {
		if err := c.dropIfUnchanged(ctx, changes[i]); err != nil {
			return fmt.Errorf("compare %q with the snapshot: %w", changes[i].path, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	c.reportPermissionChanges(changes)
	isDropped := func(ch *change) bool { return ch.isDropped }
	changes = slices.DeleteFunc(changes, isDropped)
	for _, filter := range []func([]*change){c.dropDenied, c.dropOversized, c.dropObstructed, c.dropIfCaseInsensitive} {
		filter(changes)
		changes = slices.DeleteFunc(changes, isDropped)
	}
	if len(changes) == 0 {
		return nil
	}
	files := make([]changeset.File, len(changes))
	err = snapshot.ForEachParallel(ctx, len(changes), batchSize, func(i int) (err error) {
		files[i], err = c.storeChange(ctx, changes[i])
		if err != nil {
			return fmt.Errorf("store %q: %w", changes[i].path, err)
		}
		return nil
	})
	c.result.Changes.Files = slices.DeleteFunc(files, func(file changeset.File) bool { return file.Old == file.New })
	return err
}

// dropIfUnchanged drops a file that was only touched, or rewritten with the same content and mode.
func (c *collector) dropIfUnchanged(ctx context.Context, ch *change) error {
	if ch.original == nil || ch.written == nil || (!ch.isSymlink() && ch.original.Size != ch.written.Size) {
		return nil
	}
	original, originalSize, err := c.openOriginal(ch.original)
	if err != nil {
		return err
	}
	defer original.Close()
	written, writtenSize, err := c.openWritten(ctx, ch.written)
	if err != nil {
		return err
	}
	defer written.Close()
	if originalSize == writtenSize {
		ch.hasSameContent, err = compareContent(original, written, originalSize)
	}
	ch.isDropped = ch.hasSameContent && ch.getOriginalMode() == ch.getWrittenMode()
	return err
}

// compareContent reports whether the first size bytes of a and b are equal.
func compareContent(a, b io.Reader, size int64) (isEqual bool, err error) {
	chunkSize := min(size, 128<<10)
	bufferA, bufferB := make([]byte, chunkSize), make([]byte, chunkSize)
	for ; size > 0; size -= chunkSize {
		chunkSize = min(chunkSize, size)
		if _, err := io.ReadFull(a, bufferA[:chunkSize]); err != nil {
			return false, err
		}
		if _, err := io.ReadFull(b, bufferB[:chunkSize]); err != nil {
			return false, err
		}
		if !bytes.Equal(bufferA[:chunkSize], bufferB[:chunkSize]) {
			return false, nil
		}
	}
	return true, nil
}

// reportPermissionChanges reports the files whose only change is one that a diff cannot represent.
func (c *collector) reportPermissionChanges(changes []*change) {
	for _, ch := range changes {
		if permissions := ch.getChangedPermissions(); ch.isDropped && !ch.isIgnored && permissions != 0 {
			c.reportLeftOut(ch.path,
				fmt.Sprintf("only its permissions changed, to %04o, which git does not track", permissions),
				fmt.Sprintf("Run `chmod %o -- %s`.", permissions, textutil.QuoteShell(ch.path)))
		}
	}
}

// openOriginal returns the content of a snapshot's file or symlink. The size is
// that of the copy, which the workload saw, and may differ from entry.Size.
func (c *collector) openOriginal(entry *snapshot.Entry) (content io.ReadCloser, size int64, err error) {
	name := c.request.Lease.TreeDir() + "/" + entry.Path
	if entry.IsSymlink() {
		target, err := os.Readlink(name)
		return io.NopCloser(strings.NewReader(target)), int64(len(target)), err
	}
	file, err := os.Open(name)
	return file, snapshot.Lstat(name).Size, err
}

func (c *collector) openWritten(ctx context.Context, entry *layer.Entry) (io.ReadCloser, int64, error) {
	if entry.Kind == layer.Symlink {
		return io.NopCloser(strings.NewReader(entry.Target)), int64(len(entry.Target)), nil
	}
	file, err := c.request.Layer.Open(ctx, entry.Path)
	return file, entry.Size, err
}

// storeChange writes both versions of ch to the object store.
func (c *collector) storeChange(ctx context.Context, ch *change) (file changeset.File, err error) {
	_, isInNestedRepo := snapshot.FindEnclosingDir(c.manifest.NestedRepos, ch.path)
	file = changeset.File{
		Path: changeset.Path(ch.path), New: ch.sparseEntry, Uncommittable: ch.isIgnored || isInNestedRepo,
	}
	if ch.original != nil {
		file.Old.Mode = ch.getOriginalMode()
		file.Old.ID, err = c.storeBlob(c.openOriginal(ch.original))
		if err != nil {
			return file, err
		}
	}
	if ch.written == nil {
		return file, nil
	}
	file.Permissions = ch.getChangedPermissions()
	file.New = changeset.TreeEntry{Mode: ch.getWrittenMode(), ID: file.Old.ID}
	if !ch.hasSameContent {
		file.New.ID, err = c.storeBlob(c.openWritten(ctx, ch.written))
	}
	return file, err
}

// storeBlob takes the results of openOriginal or openWritten, and closes content.
func (c *collector) storeBlob(content io.ReadCloser, size int64, openErr error) (changeset.ID, error) {
	if openErr != nil {
		return "", openErr
	}
	defer content.Close()
	return c.request.Store.WriteBlob(content, size)
}
