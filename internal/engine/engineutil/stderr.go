package engineutil

import (
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/textutil"
)

// FirstLineBuffer is an io.Writer that keeps the start of a guest's stderr. It is safe for concurrent use.
type FirstLineBuffer struct {
	mu   sync.Mutex
	data []byte
}

func (f *FirstLineBuffer) Write(p []byte) (int, error) {
	const maxSize = 1024
	f.mu.Lock()
	defer f.mu.Unlock()
	f.data = append(f.data, p[:min(len(p), maxSize-len(f.data))]...)
	return len(p), nil
}

// String returns the first line, with unprintable characters escaped.
func (f *FirstLineBuffer) String() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	line, _, _ := strings.Cut(string(f.data), "\n")
	return textutil.EscapeLine(line)
}
