package textutil

import (
	"slices"
	"sync"
)

// TailBuffer is an io.Writer that keeps only the last bytes written to it. It is safe for concurrent use.
type TailBuffer struct {
	size int

	mutex sync.Mutex
	data  []byte
}

// NewTailBuffer returns a buffer that keeps size bytes.
func NewTailBuffer(size int) *TailBuffer { return &TailBuffer{size: size} }

// Write never fails.
func (b *TailBuffer) Write(p []byte) (int, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	// Compacting only at twice the size keeps the cost per byte constant.
	if len(b.data) > 2*b.size {
		b.data = b.data[:copy(b.data, b.data[len(b.data)-b.size:])]
	}
	b.data = append(b.data, p[max(0, len(p)-b.size):]...)
	return len(p), nil
}

// Bytes returns a copy of the last bytes written.
func (b *TailBuffer) Bytes() []byte {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return slices.Clone(b.data[max(0, len(b.data)-b.size):])
}
