package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/layer"
	"github.com/cordon/cordon/internal/textutil"
)

// memoryDir is a file system in memory, for temporary files while the disk is full. Only Linux has local diffs.
const memoryDir = "/dev/shm"

// reclaimSpace frees disk space for collecting diff, by deleting what collection skips anyway: the reserve, the
// sandbox's temporary files and caches, its home directory less the agent's conversation, and new ignored files.
func (l *lifecycle) reclaimSpace(ctx context.Context, diff *engine.Diff) error {
	l.config.Tree.Store.ReleaseReserve()
	if diff.Local == nil {
		return nil
	}
	return errors.Join(diff.Local.RemoveScratch(), l.pruneHome(ctx, diff), l.pruneIgnoredFiles(ctx, diff))
}

func (l *lifecycle) pruneHome(ctx context.Context, diff *engine.Diff) error {
	definition, err := l.loadAgentDefinition()
	if err != nil {
		return err
	}
	return diff.Home.Walk(ctx, func(entry layer.Entry) error {
		if definition.MayContainState(entry.Path) {
			return nil
		}
		if err := removeFromDiff(diff.Local.HomeDir, entry.Path); err != nil {
			return err
		}
		return fs.SkipDir
	})
}

func (l *lifecycle) pruneIgnoredFiles(ctx context.Context, diff *engine.Diff) error {
	tempDir, err := os.MkdirTemp(memoryDir, "cordon-")
	if err != nil {
		return err
	}
	names, err := l.snapshot.ListDisposable(ctx, diff.Work, tempDir)
	if err != nil || len(names) == 0 {
		return err
	}
	var topLevel []string
	for _, name := range names {
		if err := removeFromDiff(diff.Local.WorkDir, name); err != nil {
			return err
		}
		first, _, _ := strings.Cut(name, "/")
		topLevel = append(topLevel, first)
	}
	l.record.AddNotes(fmt.Sprintf(
		"The disk was full, so Cordon deleted %s that git ignores and that collection would have skipped, in %s.",
		textutil.FormatCount(len(names), "file"), textutil.Truncate(strings.Join(slices.Compact(topLevel), ", "), 200)))
	return nil
}

// removeFromDiff deletes name under dir. name comes from a walk of an exited sandbox's diff, so none of its
// parents is a symlink.
func removeFromDiff(dir, name string) error {
	target := filepath.Join(dir, name)
	_ = os.Chmod(filepath.Dir(target), 0o700) // the workload may have made it read-only
	return fsutil.RemoveAll(target)
}
