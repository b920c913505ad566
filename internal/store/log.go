package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/cordon/cordon/internal/textutil"
)

const (
	// maxLogSize keeps a workload from filling the disk by printing.
	maxLogSize = 256 << 20
	// logTailSize is how much of the newest output is kept past maxLogSize.
	logTailSize = 256 << 10
)

// Log keeps the start of a run's output, up to a limit, and its end. Writing never fails, since a full disk should
// cost the log and not the run.
type Log struct {
	path    string
	maxSize int64

	mutex sync.Mutex
	file  *os.File // opened by the first write
	// size counts all output, including what went to overflow.
	size     int64
	overflow *textutil.TailBuffer
}

// OpenLog returns the run's log, for appending.
func (r *Run) OpenLog() *Log {
	return &Log{path: r.Path(LogFile), maxSize: maxLogSize, overflow: textutil.NewTailBuffer(logTailSize)}
}

func (l *Log) Write(p []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.size == 0 && l.file == nil {
		l.file, _ = os.OpenFile(l.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	}
	fitting := min(max(l.maxSize-l.size, 0), int64(len(p)))
	if fitting > 0 {
		_, _ = l.file.Write(p[:fitting])
	}
	_, _ = l.overflow.Write(p[fitting:])
	l.size += int64(len(p))
	return len(p), nil
}

// Close appends the end of the output that did not fit.
func (l *Log) Close() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	tail := l.overflow.Bytes()
	if dropped := l.size - l.maxSize - int64(len(tail)); dropped > 0 {
		_, _ = fmt.Fprintf(l.file, "\n[cordon: %d bytes of output were not kept]\n", dropped)
	}
	_, _ = l.file.Write(tail)
	_ = l.file.Close()
}

// CopyFile copies one of a run's files to w, from offset on. A file that does not exist counts as empty.
func CopyFile(w io.Writer, filePath string, offset int64) (int64, error) {
	file, err := os.Open(filePath)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	defer file.Close()
	if _, err := file.Seek(offset, io.SeekStart); err != nil {
		return 0, err
	}
	return io.Copy(w, file)
}
