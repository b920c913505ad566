//go:build linux

package changeset

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"
)

// The blob is replaced by a FIFO. Opening it blocks until it has a writer, and fsync on it fails.
func TestFlushSucceedsOnlyWhenEveryEarlierBlobIsDurable(t *testing.T) {
	store := Open(t.TempDir(), t.TempDir())
	id, err := store.WriteBlob(strings.NewReader("blob"), 4)
	if err != nil {
		t.Fatal(err)
	}
	path := store.getLoosePath(id)
	if err := errors.Join(os.Rename(path, path+".saved"), syscall.Mkfifo(path, 0o600)); err != nil {
		t.Fatal(err)
	}
	results := make(chan error, 2)
	for range 2 {
		go func() { results <- store.Flush() }()
	}
	select {
	case err := <-results:
		t.Fatalf("Flush returned %v while a concurrent Flush was still syncing its blob", err)
	case <-time.After(100 * time.Millisecond):
	}

	writer, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	for range 2 {
		if <-results == nil {
			t.Error("Flush succeeded although the blob could not be synced")
		}
	}
	if err := errors.Join(os.Rename(path+".saved", path), store.Flush()); err != nil {
		t.Errorf("Flush after the blob was restored: %v", err)
	}
}
