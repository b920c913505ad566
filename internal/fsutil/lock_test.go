package fsutil

import (
	"context"
	"errors"
	"path/filepath"
	"runtime"
	"testing"
	"time"
)

func TestCancelledLockWaitLeavesNoGoroutine(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	holder, err := Lock(path, Exclusive)
	if err != nil {
		t.Fatal(err)
	}
	const waitCount = 40
	before := runtime.NumGoroutine()
	for range waitCount {
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		if _, err := LockContext(ctx, path, Shared); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("LockContext returned %v, expected a timeout", err)
		}
		cancel()
	}
	if leaked := runtime.NumGoroutine() - before; leaked >= waitCount/2 {
		t.Errorf("%d cancelled waits left %d goroutines", waitCount, leaked)
	}

	time.AfterFunc(20*time.Millisecond, func() { _ = holder.Close() })
	lock, err := LockContext(t.Context(), path, Exclusive)
	if err != nil {
		t.Fatalf("LockContext after release: %v", err)
	}
	defer lock.Close()
	if _, err := Lock(path, Shared|NoWait); !errors.Is(err, ErrLocked) {
		t.Errorf("Lock returned %v, expected ErrLocked", err)
	}
}
