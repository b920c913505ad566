package merge

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/textutil"
)

// LockShared blocks merges into root until the returned file is closed, so that a snapshot
// never observes a partial merge. It first rolls back an interrupted merge.
func LockShared(ctx context.Context, root, stateDir string) (*os.File, error) {
	for {
		lock, err := lockMerges(stateDir, fsutil.Shared)
		if err != nil || !hasJournalDir(stateDir) {
			return lock, err
		}
		if err := errors.Join(lock.Close(), Recover(ctx, root, stateDir)); err != nil {
			return nil, err
		}
	}
}

func lockMerges(stateDir string, mode fsutil.LockMode) (*os.File, error) {
	if err := os.MkdirAll(stateDir, 0o700); err != nil {
		return nil, fmt.Errorf("create state directory: %w", err)
	}
	return fsutil.Lock(filepath.Join(stateDir, "merge.lock"), mode)
}

// indexLockMode identifies an index.lock that Cordon created; git's is always writable.
// Unlike file content, the mode is set atomically with the creation.
const indexLockMode = 0o400

func (c *checkout) getIndexLockPath() string { return c.getIndexPath() + ".lock" }

// lockIndex creates index.lock. It retries briefly, because editors take that lock frequently. c may be nil.
func (c *checkout) lockIndex() error {
	const maxAttempts, retryInterval = 20, 25 * time.Millisecond
	if c == nil {
		return nil
	}
	for range maxAttempts {
		file, err := os.OpenFile(c.getIndexLockPath(), os.O_RDONLY|os.O_CREATE|os.O_EXCL, indexLockMode)
		if err == nil {
			return file.Close()
		}
		if !errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("lock index: %w", err)
		}
		time.Sleep(retryInterval)
	}
	return newConflictError("another git command holds "+textutil.EscapeLine(c.getIndexLockPath()),
		"Wait for it to end, or remove that file if none is running, and merge again.")
}

// unlockIndex removes index.lock if isHeld is set or an interrupted merge created it. c may be nil.
func (c *checkout) unlockIndex(isHeld bool) error {
	if c == nil {
		return nil
	}
	info, err := os.Lstat(c.getIndexLockPath())
	if err != nil || (!isHeld && info.Mode() != indexLockMode) {
		return nil
	}
	return os.Remove(c.getIndexLockPath())
}
