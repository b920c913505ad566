package layer

import (
	"time"

	"golang.org/x/sys/unix"
)

// minPollInterval is the minimum time between two measurements.
const minPollInterval = 100 * time.Millisecond

// Quota is a disk usage limit. It is enforced by polling, because filesystem quotas require root.
type Quota struct {
	limit        int64
	exact        bool
	dirs         []string
	initialFree  int64 // free bytes on the filesystem of dirs[0]
	initialUsage int64
}

// NewQuota limits the total usage of the initially empty dirs to limit bytes. Unless exact is
// set, dirs are not measured until the free space of their filesystem has dropped by limit/2.
func NewQuota(limit int64, exact bool, dirs []string) *Quota {
	return &Quota{limit: limit, exact: exact, dirs: dirs, initialFree: getFreeBytes(dirs[0])}
}

// RecordBaseline excludes the current usage from an exact quota.
func (q *Quota) RecordBaseline() {
	if q.exact {
		q.initialUsage = q.measureUsage()
	}
}

// Exceeded reports whether usage is above the limit. A nil Quota or a limit of 0 is never exceeded.
func (q *Quota) Exceeded() bool {
	if q == nil || q.limit <= 0 {
		return false
	}
	if !q.exact && q.initialFree-getFreeBytes(q.dirs[0]) < q.limit/2 {
		return false
	}
	return q.measureUsage()-q.initialUsage > q.limit
}

// Watch blocks until the quota is exceeded and returns true, or until stop is
// closed and returns false. It spends at most 5% of the time measuring.
func (q *Quota) Watch(stop <-chan struct{}) bool {
	interval := minPollInterval
	for {
		select {
		case <-stop:
			return false
		case <-time.After(interval):
		}
		start := time.Now()
		if q.Exceeded() {
			return true
		}
		interval = max(minPollInterval, 20*time.Since(start))
	}
}

func (q *Quota) measureUsage() (bytes int64) {
	for _, dir := range q.dirs {
		size, _ := MeasureDiskUsage(dir) // the workload modifies dir concurrently, so a partial sum is expected
		bytes += size
	}
	return bytes
}

func getFreeBytes(dir string) int64 {
	var stat unix.Statfs_t
	_ = unix.Statfs(dir, &stat)
	return int64(stat.Bfree) * int64(stat.Bsize) //nolint:unconvert // uint32 on macOS
}
