package layer

import (
	"crypto/rand"
	"errors"
	"os"
	"testing"
)

const testFileSize = 1 << 20

// writeIncompressibleFile writes testFileSize random bytes to path.
func writeIncompressibleFile(t *testing.T, path string) {
	t.Helper()
	data := make([]byte, testFileSize)
	_, _ = rand.Read(data)
	requireNoError(t, os.WriteFile(path, data, 0o600))
}

func TestUsageCountsAllocatedBytesOnce(t *testing.T) {
	for name, modify := range map[string]func(dir string) error{
		"hard link":        func(dir string) error { return os.Link(dir+"/sub/file", dir+"/link") },
		"symlink":          func(dir string) error { return os.Symlink("sub", dir+"/link") },
		"sparse extension": func(dir string) error { return os.Truncate(dir+"/sub/file", 1<<30) },
		"mode 0 directory": func(dir string) error { return os.Chmod(dir+"/sub", 0) },
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			writeTree(t, dir, tree{"sub": dirMarker})
			writeIncompressibleFile(t, dir+"/sub/file")
			requireNoError(t, modify(dir))
			before, beforeErr := os.Stat(dir + "/sub")
			usage, usageErr := MeasureDiskUsage(dir)
			after, afterErr := os.Stat(dir + "/sub")
			requireNoError(t, errors.Join(beforeErr, usageErr, afterErr, os.Chmod(dir+"/sub", 0o700)))
			if usage < testFileSize || usage >= 2*testFileSize {
				t.Errorf("got %d bytes, expected about %d", usage, testFileSize)
			}
			if after.Mode() != before.Mode() {
				t.Errorf("mode changed from %v to %v", before.Mode(), after.Mode())
			}
		})
	}
}

func TestQuotaExceeded(t *testing.T) {
	for _, test := range []struct {
		name                     string
		limit                    int64
		recordBaseline, expected bool
	}{
		{"no limit", 0, false, false},
		{"below the limit", 2 * testFileSize, false, false},
		{"above the limit", testFileSize / 2, false, true},
		{"usage is part of the baseline", testFileSize / 2, true, false},
	} {
		dir := t.TempDir()
		quota := NewQuota(test.limit, true, []string{dir})
		writeIncompressibleFile(t, dir+"/file")
		if test.recordBaseline {
			quota.RecordBaseline()
		}
		if actual := quota.Exceeded(); actual != test.expected {
			t.Errorf("%s: got %t, expected %t", test.name, actual, test.expected)
		}
	}
}
