package gateway

import (
	"errors"
	"io"
	"net"
	"sync"
)

const (
	// maxSplices limits concurrent splice(2) transfers. Each holds a 1 MB pipe, and once
	// a user has 64 MB of pipes, the kernel shrinks all of that user's new pipes.
	maxSplices = 8
	bufferSize = 32 << 10
)

// spliceWriter is a connection whose ReadFrom uses splice(2) for bulk transfers.
type spliceWriter struct {
	net.Conn
	gateway *Gateway
}

// ReadFrom copies source through a pooled buffer until one read fills that buffer,
// which indicates a bulk transfer. It then splices the rest if maxSplices allows.
func (w spliceWriter) ReadFrom(source io.Reader) (int64, error) {
	buffer := w.gateway.buffers.Get()
	defer w.gateway.buffers.Put(buffer)
	socket, isTCP := w.Conn.(*net.TCPConn)
	var total int64
	for {
		n, readErr := source.Read(buffer)
		if n > 0 {
			if _, err := w.Write(buffer[:n]); err != nil {
				return total, err
			}
		}
		total += int64(n)
		if errors.Is(readErr, io.EOF) {
			return total, nil
		}
		if readErr != nil {
			return total, readErr
		}
		if isTCP && n == len(buffer) && w.gateway.splices.TryAcquire(1) {
			spliced, err := socket.ReadFrom(source)
			w.gateway.splices.Release(1)
			return total + spliced, err
		}
	}
}

// proxyConn copies from upstream to downstream while send writes the other direction, and
// propagates each direction's half-close. It closes upstream, and returns send's error.
func (g *Gateway) proxyConn(downstream, upstream net.Conn, send func(upstream spliceWriter) error) error {
	defer upstream.Close()
	var receiver sync.WaitGroup
	receiver.Go(func() {
		_, err := spliceWriter{downstream, g}.ReadFrom(upstream)
		switch {
		case err == nil:
			closeWrite(downstream)
		case !errors.Is(err, net.ErrClosed):
			resetOnClose(downstream)
			_ = downstream.Close()
		}
	})
	err := send(spliceWriter{upstream, g})
	if _, isSocketErr := errors.AsType[*net.OpError](err); err == nil || isSocketErr {
		closeWrite(upstream) // a server that has stopped reading may still have sent an error response
	} else {
		_ = upstream.Close()
	}
	receiver.Wait()
	return err
}

// copyUninspected returns a send function for proxyConn that copies all of source.
func copyUninspected(source io.Reader) func(spliceWriter) error {
	return func(upstream spliceWriter) error {
		_, err := upstream.ReadFrom(source)
		return err
	}
}

// bufferPool implements httputil.BufferPool with buffers of bufferSize bytes.
type bufferPool struct{ pool sync.Pool }

func (b *bufferPool) Get() []byte {
	if buffer, ok := b.pool.Get().(*[bufferSize]byte); ok {
		return buffer[:]
	}
	return make([]byte, bufferSize)
}

func (b *bufferPool) Put(buffer []byte) { b.pool.Put((*[bufferSize]byte)(buffer)) }
