package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/nettest"
)

// channelCollector is an acceptor that passes each opened channel to the test.
type channelCollector chan *channel

func (c channelCollector) acceptChannels(_ requestKind, channels []*channel) error {
	c <- channels[0]
	return nil
}

func (channelCollector) acceptSocket([]byte) error { return nil }

// openChannelPair returns the two ends of one channel, and a function that closes their sessions.
func openChannelPair() (hostEnd, guestEnd *channel, stop func(), err error) {
	hostConn, guestConn := net.Pipe()
	host, guest := newSession(hostConn, hostSide), newSession(guestConn, guestSide)
	accepted := make(channelCollector, 1)
	go func() { _ = host.readLoop(hostConn, accepted) }()
	go func() { _ = guest.readLoop(guestConn, accepted) }()
	stop = func() { _ = errors.Join(host.close(), guest.close()) }
	channels, err := host.openRequest(kindDial, emptyMessage{})
	if err != nil {
		return nil, nil, stop, err
	}
	guestEnd = <-accepted
	return channels[0], guestEnd, stop, guestEnd.receiveMessage(emptyMessage{})
}

func newChannelPair(t *testing.T) (hostEnd, guestEnd *channel) {
	t.Helper()
	hostEnd, guestEnd, stop, err := openChannelPair()
	t.Cleanup(stop)
	requireNoError(t, err)
	return hostEnd, guestEnd
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestChannelImplementsNetConn(t *testing.T) {
	t.Parallel()
	nettest.TestConn(t, func() (net.Conn, net.Conn, func(), error) { return openChannelPair() })
}

func TestPeerReadsPendingDataAfterClose(t *testing.T) {
	for _, test := range []struct {
		name              string
		close             func(*channel)
		readErr, writeErr error
	}{
		{"CloseWrite", func(c *channel) { _ = c.CloseWrite() }, nil, nil},
		{"Close", func(c *channel) { _ = c.Close() }, nil, syscall.EPIPE},
		{"abort", (*channel).abort, syscall.ECONNRESET, syscall.EPIPE},
		{"session closed", func(c *channel) { _ = c.session.close() }, ErrClosed, ErrClosed},
	} {
		t.Run(test.name, func(t *testing.T) {
			writer, reader := newChannelPair(t)
			_, err := io.WriteString(writer, "pending")
			requireNoError(t, err)
			test.close(writer)
			data, err := io.ReadAll(reader)
			if string(data) != "pending" || !errors.Is(err, test.readErr) {
				t.Errorf("read: got %q, %v, expected the pending data and %v", data, err, test.readErr)
			}
			if _, err := reader.Write([]byte{0}); !errors.Is(err, test.writeErr) {
				t.Errorf("write: got %v, expected %v", err, test.writeErr)
			}
		})
	}
}

func TestWriteBlocksWhenWindowIsFull(t *testing.T) {
	reader, writer := newChannelPair(t)
	_, err := writer.Write(make([]byte, windowSize))
	requireNoError(t, err)
	requireNoError(t, writer.SetWriteDeadline(time.Now().Add(10*time.Millisecond)))
	if n, err := writer.Write([]byte{0}); n != 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("write beyond the window: got %d, %v, expected a timeout", n, err)
	}
	_, err = io.CopyN(io.Discard, reader, windowSize/2)
	requireNoError(t, err)
	requireNoError(t, writer.SetWriteDeadline(time.Time{}))
	_, err = writer.Write([]byte{0})
	requireNoError(t, err)
}

func TestReadLoopRejectsProtocolViolations(t *testing.T) {
	frame := func(kind frameType, id uint64, payload ...byte) []byte { return appendFrame(nil, kind, id, payload) }
	open := frame(frameOpen, guestSide, byte(kindCall))
	fullWindow := bytes.Repeat(frame(frameData, guestSide, make([]byte, maxPayloadSize)...), windowSize/maxPayloadSize)
	eof, oneByte := frame(frameEOF, guestSide), frame(frameData, guestSide, 0)
	for _, test := range []struct {
		name        string
		frames      [][]byte
		isViolation bool
	}{
		{"full window", [][]byte{open, fullWindow, eof}, false},
		{"data for an unknown channel", [][]byte{oneByte}, false},
		{"data beyond the window", [][]byte{open, fullWindow, oneByte}, true},
		{"data after EOF", [][]byte{open, eof, oneByte}, true},
		{"second EOF", [][]byte{open, eof, eof}, true},
		{"window update beyond the window", [][]byte{open, frame(frameWindowUpdate, guestSide, 0, 0, 0, 1)}, true},
		{"short window update", [][]byte{open, frame(frameWindowUpdate, guestSide, 0)}, true},
		{"frame type 0", [][]byte{frame(0, guestSide)}, true},
		{"unknown frame type", [][]byte{frame(frameSocket+1, guestSide)}, true},
		{"oversized payload", [][]byte{binary.BigEndian.AppendUint32(oneByte[:9:9], maxPayloadSize+1)}, true},
		{"duplicate channel ID", [][]byte{open, open}, true},
		{"channel ID of the other side", [][]byte{frame(frameOpen, hostSide, byte(kindCall))}, true},
		{"channel IDs that wrap around", [][]byte{frame(frameOpen, 1<<64-1, byte(kindStart))}, true},
		{"open without a request kind", [][]byte{frame(frameOpen, guestSide)}, true},
	} {
		t.Run(test.name, func(t *testing.T) {
			source := bytes.NewReader(slices.Concat(test.frames...))
			err := newSession(newReplayStream(nil), hostSide).readLoop(source, make(channelCollector, 2))
			if !errors.Is(err, ErrClosed) || errors.Is(err, errProtocol) != test.isViolation {
				t.Errorf("got %v, expected a protocol violation: %t", err, test.isViolation)
			}
		})
	}
}
