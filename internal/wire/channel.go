package wire

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

// channel is one flow-controlled, bidirectional byte stream of a session. It implements net.Conn.
type channel struct {
	session *session
	id      uint64
	writeMu sync.Mutex // keeps the frames of one Write contiguous

	mu                          sync.Mutex
	stateChanged                sync.Cond
	readBuffer                  bytes.Buffer
	unackedBytes                int // consumed by Read, and not yet reported in a window update
	sendWindow                  int // bytes that may be written before the next window update
	readErr, writeErr           error
	localClosed, remoteClosed   bool
	readDeadline, writeDeadline deadline
}

type deadline struct {
	expiry time.Time
	timer  *time.Timer
}

func (d *deadline) isExpired() bool { return !d.expiry.IsZero() && !time.Now().Before(d.expiry) }

func newChannel(s *session, id uint64) *channel {
	c := &channel{session: s, id: id, sendWindow: windowSize}
	c.stateChanged.L = &c.mu
	return c
}

// updateState calls mutate with c.mu held, then wakes all blocked readers and writers.
func (c *channel) updateState(mutate func()) {
	c.mu.Lock()
	mutate()
	c.mu.Unlock()
	c.stateChanged.Broadcast()
}

// handleFrame applies a frame from the peer. It never blocks.
func (c *channel) handleFrame(kind frameType, payload []byte) (err error) {
	c.updateState(func() {
		switch {
		case kind == frameData && c.readErr == nil && c.readBuffer.Len()+c.unackedBytes+len(payload) <= windowSize:
			c.readBuffer.Write(payload)
		case kind == frameWindowUpdate && len(payload) == 4 &&
			binary.BigEndian.Uint32(payload) <= uint32(windowSize-c.sendWindow):
			c.sendWindow += int(binary.BigEndian.Uint32(payload))
		case kind == frameEOF && c.readErr == nil:
			c.readErr = io.EOF
		case kind == frameClose:
			c.setRemoteClosed(io.EOF, syscall.EPIPE)
		case kind == frameAbort:
			c.setRemoteClosed(syscall.ECONNRESET, syscall.EPIPE)
		default:
			err = fmt.Errorf("%w: frame type %d on channel %d is out of order or exceeds the window",
				errProtocol, kind, c.id)
		}
	})
	return err
}

// closeWithError makes Write, and Read after the buffered data, return err. It sends no frame.
func (c *channel) closeWithError(err error) { c.updateState(func() { c.setRemoteClosed(err, err) }) }

// setRemoteClosed keeps readBuffer readable. The caller holds c.mu.
func (c *channel) setRemoteClosed(readErr, writeErr error) {
	if c.readErr == nil {
		c.readErr = readErr
	}
	c.writeErr = writeErr
	c.remoteClosed = true
}

func (c *channel) Read(p []byte) (int, error) {
	n, increment, err := c.readBuffered(p)
	if increment > 0 {
		// If the stream is broken, a later Read reports it.
		_ = c.session.writeFrame(frameWindowUpdate, c.id, binary.BigEndian.AppendUint32(nil, uint32(increment)), nil)
	}
	return n, err
}

// readBuffered blocks until it can fill part of p. A positive increment must be sent as a window update.
func (c *channel) readBuffered(p []byte) (n, increment int, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		switch {
		case c.localClosed:
			return 0, 0, net.ErrClosed
		case c.readDeadline.isExpired():
			return 0, 0, os.ErrDeadlineExceeded
		case c.readBuffer.Len() > 0 || len(p) == 0:
			n, _ = c.readBuffer.Read(p)
			c.unackedBytes += n
			if c.unackedBytes >= windowSize/2 && c.readErr == nil {
				increment = c.unackedBytes
				c.unackedBytes = 0
			}
			return n, increment, nil
		case c.readErr != nil:
			return 0, 0, c.readErr
		}
		c.stateChanged.Wait()
	}
}

func (c *channel) Write(p []byte) (written int, err error) {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	for written < len(p) {
		n, err := c.reserveWindow(min(len(p)-written, maxPayloadSize))
		if err != nil {
			return written, err
		}
		if err := c.session.writeFrame(frameData, c.id, p[written:written+n], nil); err != nil {
			return written, err
		}
		written += n
	}
	return written, nil
}

// reserveWindow blocks until the send window is open, then reserves between 1 and size bytes of it.
func (c *channel) reserveWindow(size int) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		switch {
		case c.localClosed:
			return 0, net.ErrClosed
		case c.writeErr != nil:
			return 0, c.writeErr
		case c.writeDeadline.isExpired():
			return 0, os.ErrDeadlineExceeded
		case c.sendWindow > 0:
			n := min(size, c.sendWindow)
			c.sendWindow -= n
			return n, nil
		}
		c.stateChanged.Wait()
	}
}

// CloseWrite half-closes the channel: the peer reads io.EOF, and Read keeps working.
func (c *channel) CloseWrite() error {
	var wasWritable bool
	c.updateState(func() {
		wasWritable = !c.localClosed && c.writeErr == nil
		if wasWritable {
			c.writeErr = syscall.EPIPE
		}
	})
	if !wasWritable {
		return nil
	}
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	return c.session.writeFrame(frameEOF, c.id, nil, nil)
}

// Close closes both directions. The peer reads the pending data and then io.EOF; its writes fail with EPIPE.
func (c *channel) Close() error {
	c.closeWithFrame(frameClose)
	return nil
}

// abort is like Close, but the peer reads ECONNRESET instead of io.EOF.
func (c *channel) abort() { c.closeWithFrame(frameAbort) }

func (c *channel) closeWithFrame(kind frameType) {
	var notifyPeer bool
	c.updateState(func() {
		notifyPeer = !c.localClosed && !c.remoteClosed
		c.localClosed = true
		c.readBuffer = bytes.Buffer{}
	})
	_ = c.SetDeadline(time.Time{})
	c.session.unregisterChannel(c.id)
	if notifyPeer {
		c.writeMu.Lock()
		defer c.writeMu.Unlock()
		_ = c.session.writeFrame(kind, c.id, nil, nil)
	}
}

func (c *channel) SetDeadline(t time.Time) error {
	_ = c.SetReadDeadline(t)
	return c.SetWriteDeadline(t)
}

func (c *channel) SetReadDeadline(t time.Time) error  { return c.setDeadline(&c.readDeadline, t) }
func (c *channel) SetWriteDeadline(t time.Time) error { return c.setDeadline(&c.writeDeadline, t) }

func (c *channel) setDeadline(d *deadline, t time.Time) error {
	c.updateState(func() {
		if d.timer != nil {
			d.timer.Stop()
		}
		*d = deadline{expiry: t}
		if !t.IsZero() {
			d.timer = time.AfterFunc(time.Until(t), func() { c.updateState(func() {}) })
		}
	})
	return nil
}

func (c *channel) LocalAddr() net.Addr  { return &net.UnixAddr{Net: "wire", Name: "sandbox"} }
func (c *channel) RemoteAddr() net.Addr { return c.LocalAddr() }
