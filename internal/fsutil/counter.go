package fsutil

import (
	"os"
	"strings"
)

// CounterNonZero reports whether the counter key is above zero in the flat keyed cgroup file at path.
func CounterNonZero(path, key string) bool {
	data, _ := os.ReadFile(path)
	for line := range strings.Lines(string(data)) {
		if value, found := strings.CutPrefix(line, key+" "); found {
			return strings.TrimSpace(value) != "0"
		}
	}
	return false
}
