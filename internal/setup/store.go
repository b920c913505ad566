package setup

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/layer"
	"github.com/cordon/cordon/internal/quantity"
	"github.com/cordon/cordon/sandbox/api"
)

// StoreLayer copies diff to dir as a layer of at most maxSize bytes. It omits the paths that exist in snapshotDir,
// since only the task may change the project's files.
func StoreLayer(ctx context.Context, diff *engine.Diff, snapshotDir, dir string, maxSize int64) error {
	snapshot, err := os.OpenRoot(snapshotDir)
	if err != nil {
		return fmt.Errorf("open the snapshot: %w", err)
	}
	defer snapshot.Close()
	if err := fsutil.RemoveAll(dir); err != nil {
		return fmt.Errorf("remove an incomplete setup layer: %w", err)
	}
	filter := &entryFilter{snapshot: snapshot, maxSize: maxSize}
	if err := copyEntries(ctx, diff.Work, filepath.Join(dir, workDirName), filter.includeNew); err != nil {
		return err
	}
	var dropped []string
	for _, entry := range filter.rewrittenFiles {
		if isModified(ctx, diff.Work, snapshot, entry) {
			dropped = append(dropped, entry.Path)
		}
	}
	droppedList := []byte(strings.Join(dropped, "\x00"))
	if err := os.WriteFile(filepath.Join(dir, droppedEditsFile), droppedList, 0o600); err != nil {
		return fmt.Errorf("record the dropped edits: %w", err)
	}
	return copyEntries(ctx, diff.Home, filepath.Join(dir, homeDirName), filter.includeWithinLimit)
}

// entryFilter selects the entries of a layer, and limits their total size.
type entryFilter struct {
	snapshot           *os.Root
	totalSize, maxSize int64
	// rewrittenFiles are the files that includeNew omitted because they exist in snapshot.
	rewrittenFiles []layer.Entry
}

func (f *entryFilter) includeWithinLimit(entry layer.Entry) (bool, error) {
	if entry.Size > f.maxSize-f.totalSize {
		return false, api.NewError(api.ReasonLimit,
			"the setup command left more than "+quantity.FormatSize(f.maxSize), "Raise the limit with --disk.")
	}
	f.totalSize += entry.Size
	return true, nil
}

func (f *entryFilter) includeNew(entry layer.Entry) (bool, error) {
	if entry.Path == ".git" && (entry.Kind == layer.Dir || entry.Kind == layer.OpaqueDir) {
		return false, fs.SkipDir
	}
	if _, err := f.snapshot.Lstat(entry.Path); err != nil {
		return f.includeWithinLimit(entry)
	}
	if entry.Kind == layer.File {
		f.rewrittenFiles = append(f.rewrittenFiles, entry)
	}
	return false, nil
}

// isModified reports whether the file entry of work differs from the one in snapshot. Installers often rewrite a lock
// file with the same content.
func isModified(ctx context.Context, work layer.Reader, snapshot *os.Root, entry layer.Entry) bool {
	original, err := snapshot.ReadFile(entry.Path)
	if err != nil || int64(len(original)) != entry.Size {
		return true
	}
	content, err := work.Open(ctx, entry.Path)
	if err != nil {
		return true
	}
	defer content.Close()
	written, err := io.ReadAll(io.LimitReader(content, entry.Size))
	return err != nil || !bytes.Equal(original, written)
}

// copyEntries copies the entries of source that include accepts to dir.
func copyEntries(ctx context.Context, source layer.Reader, dir string, include func(layer.Entry) (bool, error)) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return fmt.Errorf("create the setup layer: %w", err)
	}
	archive := layer.Pack(ctx, source, include)
	defer archive.Close()
	return layer.Unpack(dir, nil, archive, nil)
}
