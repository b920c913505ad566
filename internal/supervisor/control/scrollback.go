package control

import (
	"context"
	"io"
	"slices"
	"sync"
)

// replayBytes is the amount of earlier output that a client receives when it attaches.
const replayBytes = 256 << 10

// Scrollback buffers the end of a run's output for any number of attached clients. A slow client misses output,
// and never blocks the writer. The zero value is ready for use.
type Scrollback struct {
	mutex sync.Mutex
	data  []byte
	// endOffset is the total number of bytes written.
	endOffset int64
	// written is closed by the next Write. It is nil if no reader has waited since the last one.
	written chan struct{}
}

func (s *Scrollback) Write(p []byte) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if len(s.data) > 4*replayBytes {
		s.data = s.data[:copy(s.data, s.data[len(s.data)-replayBytes:])]
	}
	s.data = append(s.data, p...)
	s.endOffset += int64(len(p))
	if s.written != nil {
		close(s.written)
		s.written = nil
	}
	return len(p), nil
}

// ReadTail returns a copy of the last size bytes or fewer, and the total number of bytes written.
func (s *Scrollback) ReadTail(size int) (data []byte, endOffset int64) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.data[max(0, len(s.data)-size):]), s.endOffset
}

// readFrom returns the buffered bytes at and after offset, and a channel that the next Write closes.
func (s *Scrollback) readFrom(offset int64) (data []byte, endOffset int64, written <-chan struct{}) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.written == nil {
		s.written = make(chan struct{})
	}
	start := max(0, int64(len(s.data))-(s.endOffset-offset))
	return slices.Clone(s.data[start:]), s.endOffset, s.written
}

// Follow writes the last replayBytes and all later output to w, until a write fails or ctx is done. It includes
// everything that was written before ctx was done.
func (s *Scrollback) Follow(ctx context.Context, w io.Writer) {
	_, offset := s.ReadTail(0)
	offset -= replayBytes
	for {
		isFinalRead := ctx.Err() != nil
		data, endOffset, written := s.readFrom(offset)
		if _, err := w.Write(data); err != nil || isFinalRead {
			return
		}
		select {
		case <-written:
		case <-ctx.Done():
		}
		offset = endOffset
	}
}
