package wire

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/layer"
)

// replayStream returns fixed bytes from Read, starting after the first Write, and discards what is written.
type replayStream struct {
	io.Reader
	written chan struct{}
	once    sync.Once
}

func newReplayStream(data []byte) *replayStream {
	return &replayStream{Reader: bytes.NewReader(data), written: make(chan struct{})}
}

func (s *replayStream) Read(p []byte) (int, error) {
	<-s.written
	return s.Reader.Read(p)
}

func (s *replayStream) Write(p []byte) (int, error) {
	s.once.Do(func() { close(s.written) })
	return len(p), nil
}

func (*replayStream) Close() error { return nil }

// walkPaths returns the paths of the work layer that the guest on stream reports.
func walkPaths(ctx context.Context, stream io.ReadWriteCloser) (paths []string, err error) {
	client := Connect(stream, Host{
		HandleConnection: func(conn net.Conn, _ string, _ uint16) { _ = conn.Close() },
		OnCommandDenied:  func([]string) {},
		HandleCall:       func(context.Context, []byte) []byte { return nil },
	})
	defer client.Close()
	err = client.OpenLayer(WorkLayer).Walk(ctx, func(e layer.Entry) error {
		paths = append(paths, e.Path)
		return nil
	})
	return paths, err
}

// encodeWalkResponse returns the frames that a guest sends for a walk of two entries on channel 0.
func encodeWalkResponse() (frames []byte) {
	for _, m := range []message{
		newStatus(nil),
		&walkEntry{Path: "dir", Kind: layer.Dir},
		&walkEntry{Path: "dir/file", Kind: layer.File},
		&walkEntry{},
		newStatus(nil),
	} {
		var payload bytes.Buffer
		_ = writeMessage(&payload, m)
		frames = appendFrame(frames, frameData, 0, payload.Bytes())
	}
	return frames
}

func TestPromise4TruncatedStreamNeverYieldsShorterLayer(t *testing.T) {
	response := encodeWalkResponse()
	for size := range len(response) {
		if paths, err := walkPaths(t.Context(), newReplayStream(response[:size])); err == nil {
			t.Fatalf("%d of %d bytes: got %q, expected an error", size, len(response), paths)
		}
	}
	if paths, err := walkPaths(t.Context(), newReplayStream(response)); err != nil || len(paths) != 2 {
		t.Fatalf("complete response: got %q, %v", paths, err)
	}
}

func FuzzHostSurvivesAnyGuest(f *testing.F) {
	f.Add(encodeWalkResponse())
	f.Fuzz(func(t *testing.T, data []byte) {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		if _, err := walkPaths(ctx, newReplayStream(data)); errors.Is(err, context.DeadlineExceeded) {
			t.Fatal("the host hangs")
		}
	})
}
