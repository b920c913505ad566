package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/cordon/cordon/internal/codec"
)

// The maximum size of an encoded message, by sender.
const (
	maxGuestMessageSize = 64 << 10
	maxHostMessageSize  = 256 << 20 // extractRequest.remove can be long
)

// message is a value with a positional binary encoding. codeFields lists its
// fields once, for both encoding and decoding, so the two cannot diverge.
type message interface{ codeFields(*codec.Codec) }

// encode appends the encoding of m to prefix.
func encode(prefix []byte, m message) []byte {
	c := codec.Codec{Data: prefix}
	m.codeFields(&c)
	return c.Data
}

// decode fills m from data, which must have no trailing bytes.
func decode(data []byte, m message) error {
	c := codec.Codec{Data: data, Decoding: true}
	m.codeFields(&c)
	if c.Malformed || len(c.Data) > 0 {
		return fmt.Errorf("%w: malformed message", errProtocol)
	}
	return nil
}

// writeMessage writes m with a 4-byte big-endian length prefix.
func writeMessage(w io.Writer, m message) error {
	data := encode(make([]byte, 4, 256), m)
	binary.BigEndian.PutUint32(data, uint32(len(data)-4))
	_, err := w.Write(data)
	return err
}

// readMessage reads a length-prefixed message of at most maxSize bytes into m. It never returns io.EOF.
func readMessage(r io.Reader, m message, maxSize uint32) error {
	var prefix [4]byte
	if err := readFull(r, prefix[:]); err != nil {
		return err
	}
	size := binary.BigEndian.Uint32(prefix[:])
	if size > maxSize {
		return fmt.Errorf("%w: message of %d bytes exceeds the limit of %d", errProtocol, size, maxSize)
	}
	data := make([]byte, size)
	if err := readFull(r, data); err != nil {
		return err
	}
	return decode(data, m)
}

// readFull is io.ReadFull, but returns io.ErrUnexpectedEOF even if no byte was read.
func readFull(r io.Reader, buffer []byte) error {
	_, err := io.ReadFull(r, buffer)
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (c *channel) sendMessage(m message) error { return writeMessage(c, m) }

func (c *channel) receiveMessage(m message) error {
	if c.session.side == guestSide {
		return readMessage(c, m, maxHostMessageSize)
	}
	return readMessage(c, m, maxGuestMessageSize)
}
