package snapshot

import (
	"context"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

const maxWorkers = 16

// ForEachParallel calls fn for each index from 0 to count-1, and stops at the first error. If count
// exceeds batchSize, it runs in parallel. A worker takes batchSize consecutive
// indexes at a time, since adjacent entries tend to share a directory.
func ForEachParallel(ctx context.Context, count, batchSize int, fn func(i int) error) error {
	var nextIndex atomic.Int64
	runWorker := func() error {
		for {
			start := int(nextIndex.Add(int64(batchSize))) - batchSize
			if start >= count {
				return nil
			}
			err := context.Cause(ctx)
			for i := start; i < min(start+batchSize, count) && err == nil; i++ {
				err = fn(i)
			}
			if err != nil {
				nextIndex.Store(int64(count)) // stops the other workers
				return err
			}
		}
	}
	if count <= batchSize {
		return runWorker()
	}
	var group errgroup.Group
	for range min(runtime.GOMAXPROCS(0), maxWorkers) {
		group.Go(runWorker)
	}
	return group.Wait()
}
