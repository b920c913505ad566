package images

import (
	"io"
	"sync"

	"github.com/google/go-containerregistry/pkg/v1/partial"
)

// progressWriter reports the number of bytes that are written to it. It is safe for concurrent use.
type progressWriter struct {
	step       string
	report     func(step string, done, total int64)
	totalBytes int64

	mutex        sync.Mutex
	writtenBytes int64
}

func (w *progressWriter) Write(data []byte) (int, error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.writtenBytes += int64(len(data))
	w.report(w.step, w.writtenBytes, w.totalBytes)
	return len(data), nil
}

// progressLayer copies a layer's compressed content to progress as it is read.
type progressLayer struct {
	partial.CompressedLayer
	progress *progressWriter
}

func (l progressLayer) Compressed() (io.ReadCloser, error) {
	content, err := l.CompressedLayer.Compressed()
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{io.TeeReader(content, l.progress), content}, nil
}
