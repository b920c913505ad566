package docker

import (
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/testkit"
)

func TestFailedUpdateInvalidatesTheCacheEntry(t *testing.T) {
	t.Parallel()
	cache := newDaemonCache(&daemon{endpoint: endpoint{Host: "unused"}}, t.TempDir())
	updateErr := errors.New("update failed")
	for i, step := range []struct {
		version       string
		err           error
		expectsUpdate bool
	}{{"1", nil, true}, {"1", nil, false}, {"2", updateErr, true}, {"1", nil, true}} {
		isUpdated := false
		err := cache.ensureEntry(t.Context(), "name",
			func(entry *cacheEntry) bool { return entry.Token != "" && entry.Version == step.version },
			func(entry *cacheEntry, _ string) error {
				isUpdated = true
				entry.Token = "token"
				entry.Version = step.version
				return step.err
			})
		if !errors.Is(err, step.err) || isUpdated != step.expectsUpdate {
			t.Errorf("step %d: updated = %t, error = %v; expected %t, %v", i, isUpdated, err, step.expectsUpdate, step.err)
		}
	}
}

func TestCacheEntryExpiresByAgeOrWithItsSource(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	path := filepath.Join(dir, "entry")
	testkit.Must(t, writeGob(path, cacheEntry{}))
	for _, test := range []struct {
		source       string
		cutoffOffset time.Duration
		expected     bool
	}{{"", -time.Hour, false}, {dir, -time.Hour, false}, {dir, time.Hour, true}, {dir + "/absent", -time.Hour, true}} {
		actual := isEntryExpired(cacheEntry{Source: test.source}, path, time.Now().Add(test.cutoffOffset))
		if actual != test.expected {
			t.Errorf("isEntryExpired = %t for %+v", actual, test)
		}
	}
}
