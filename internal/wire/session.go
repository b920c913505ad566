package wire

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
)

type frameType uint8

const (
	frameOpen         frameType = iota + 1 // payload: a requestKind
	frameData                              // payload: data, within the receiver's window
	frameWindowUpdate                      // payload: the number of bytes that the receiver has consumed
	frameEOF                               // the sender has closed its write side
	frameClose                             // the sender has closed both directions
	frameAbort                             // like frameClose, and the data sent so far is incomplete
	frameSocket                            // payload: a destination; SCM_RIGHTS carries the socket
)

const (
	headerSize     = 1 + 8 + 4 // frame type, channel ID, payload length
	maxPayloadSize = 64 << 10
	// windowSize is the maximum number of unread bytes per channel.
	windowSize = 256 << 10
)

// The top bit of a channel ID identifies the side that opened the channel.
const (
	hostSide  = 0
	guestSide = 1 << 63
)

var errProtocol = errors.New("protocol violation")

// acceptor handles the channels and sockets that the peer opens. Its methods
// run in the read loop, so they must not block on data from the peer.
type acceptor interface {
	acceptChannels(kind requestKind, channels []*channel) error
	acceptSocket(destination []byte) error
}

// session multiplexes channels over one stream.
type session struct {
	stream      io.ReadWriteCloser
	side        uint64       // hostSide or guestSide
	closeStream func() error // idempotent

	writeMu     sync.Mutex
	frameBuffer []byte

	mu       sync.Mutex
	channels map[uint64]*channel
	nextID   uint64
	err      error
}

func newSession(stream io.ReadWriteCloser, side uint64) *session {
	return &session{
		stream: stream, side: side, channels: map[uint64]*channel{}, closeStream: sync.OnceValue(stream.Close),
	}
}

// readLoop dispatches frames from source until a read error or a protocol violation, then closes the session.
func (s *session) readLoop(source io.Reader, handler acceptor) error {
	reader := bufio.NewReaderSize(source, headerSize+maxPayloadSize)
	for {
		if err := s.readFrame(reader, handler); err != nil {
			err = s.failChannels(err)
			_ = s.closeStream()
			return err
		}
	}
}

func (s *session) readFrame(reader *bufio.Reader, handler acceptor) error {
	header, err := reader.Peek(headerSize)
	if err != nil {
		return fmt.Errorf("read frame header: %w", err)
	}
	kind := frameType(header[0])
	id := binary.BigEndian.Uint64(header[1:])
	size := binary.BigEndian.Uint32(header[9:])
	if kind < frameOpen || kind > frameSocket || size > maxPayloadSize {
		return fmt.Errorf("%w: invalid frame header %q", errProtocol, header)
	}
	frame, err := reader.Peek(headerSize + int(size))
	if err != nil {
		return fmt.Errorf("read frame payload: %w", err)
	}
	if err := s.dispatchFrame(kind, id, frame[headerSize:], handler); err != nil {
		return err
	}
	_, err = reader.Discard(len(frame))
	return err
}

func (s *session) dispatchFrame(kind frameType, id uint64, payload []byte, handler acceptor) error {
	switch kind {
	case frameSocket:
		return handler.acceptSocket(payload)
	case frameOpen:
		if len(payload) != 1 || id&guestSide == s.side {
			return fmt.Errorf("%w: malformed open frame for channel %d", errProtocol, id)
		}
		request := requestKind(payload[0])
		channels, err := s.registerChannels(id, request.channelCount())
		if err != nil {
			return err
		}
		return handler.acceptChannels(request, channels)
	}
	s.mu.Lock()
	target := s.channels[id]
	s.mu.Unlock()
	if target == nil {
		return nil // closed locally while the frame was in flight
	}
	return target.handleFrame(kind, payload)
}

// registerChannels creates count channels with consecutive IDs, starting at firstID.
func (s *session) registerChannels(firstID uint64, count int) ([]*channel, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return nil, s.err
	}
	channels := make([]*channel, count)
	for i := range channels {
		id := firstID + uint64(i)
		if s.channels[id] != nil || id&guestSide != firstID&guestSide {
			return nil, fmt.Errorf("%w: channel ID %d is already in use", errProtocol, id)
		}
		channels[i] = newChannel(s, id)
		s.channels[id] = channels[i]
	}
	return channels, nil
}

func (s *session) unregisterChannel(id uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.channels, id)
}

// openRequest opens the channels for kind and sends request on the first. It does not wait for a response.
func (s *session) openRequest(kind requestKind, request message) ([]*channel, error) {
	s.mu.Lock()
	id := s.side | s.nextID
	s.nextID += uint64(kind.channelCount())
	s.mu.Unlock()
	channels, err := s.registerChannels(id, kind.channelCount())
	if err != nil {
		return nil, err
	}
	err = s.writeFrame(frameOpen, id, []byte{byte(kind)}, nil)
	if err == nil {
		err = channels[0].sendMessage(request)
	}
	if err != nil {
		closeChannels(channels)
		return nil, err
	}
	return channels, nil
}

// writeFrame sends one frame. A non-nil rights is an SCM_RIGHTS message, and requires a *net.UnixConn stream.
func (s *session) writeFrame(kind frameType, id uint64, payload, rights []byte) (err error) {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	s.frameBuffer = appendFrame(s.frameBuffer[:0], kind, id, payload)
	if rights != nil {
		// A frameSocket is short enough for sendmsg to be atomic.
		_, _, err = s.stream.(*net.UnixConn).WriteMsgUnix(s.frameBuffer, rights, nil)
	} else {
		_, err = s.stream.Write(s.frameBuffer)
	}
	if err != nil {
		// The channels stay open, because the read loop may still have frames for them.
		return fmt.Errorf("%w: write frame: %w", ErrClosed, err)
	}
	return nil
}

func appendFrame(buffer []byte, kind frameType, id uint64, payload []byte) []byte {
	buffer = append(buffer, byte(kind))
	buffer = binary.BigEndian.AppendUint64(buffer, id)
	buffer = binary.BigEndian.AppendUint32(buffer, uint32(len(payload)))
	return append(buffer, payload...)
}

// failChannels closes every channel with an error that wraps ErrClosed and the
// cause of the first call, and returns that error. cause may be nil.
func (s *session) failChannels(cause error) error {
	s.mu.Lock()
	if s.err == nil {
		s.err = ErrClosed
		if cause != nil && !errors.Is(cause, io.EOF) {
			s.err = fmt.Errorf("%w: %w", ErrClosed, cause)
		}
	}
	err := s.err
	channels := s.channels
	s.channels = nil
	s.mu.Unlock()
	for _, c := range channels {
		c.closeWithError(err)
	}
	return err
}

func (s *session) close() error {
	_ = s.failChannels(nil)
	return s.closeStream()
}

func closeChannels(channels []*channel) {
	for _, c := range channels {
		_ = c.Close()
	}
}
