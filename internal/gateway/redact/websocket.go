package redact

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"
)

// The fields in a frame's first two bytes (RFC 6455, section 5.2).
const (
	finalBit     = 0x80
	reservedBits = 0x70
	controlBit   = 0x08
	maskedBit    = 0x80
	length16     = 126
	length64     = 127
)

// maxFragmentBytes limits how much of a frame is in memory. A longer frame is forwarded in fragments.
const maxFragmentBytes = 256 << 10

var errUnsupportedFrame = errors.New("the server sent a masked, compressed or malformed WebSocket frame")

// NewWebSocketReader returns a reader of the server's frames in source with every value
// masked, including one that spans the fragments of a message.
func (r *Redactor) NewWebSocketReader(source io.Reader) io.Reader {
	return &webSocketReader{redactor: r, source: bufio.NewReader(source)}
}

type webSocketReader struct {
	redactor  *Redactor
	source    *bufio.Reader
	firstByte byte   // the current frame's first byte
	remaining uint64 // the number of unread bytes in its payload
	pending   []byte // a possible prefix of a value, from the previous fragment
	out       []byte
}

func (f *webSocketReader) Read(p []byte) (int, error) {
	if len(f.out) == 0 {
		if err := f.readFragment(); err != nil {
			return 0, err
		}
	}
	n := copy(p, f.out)
	f.out = f.out[n:]
	return n, nil
}

func (f *webSocketReader) readFragment() error {
	if f.remaining == 0 {
		if err := f.readHeader(); err != nil {
			return err
		}
	}
	payload := make([]byte, min(f.remaining, maxFragmentBytes))
	if _, err := io.ReadFull(f.source, payload); err != nil {
		return err
	}
	f.remaining -= uint64(len(payload))
	firstByte := f.firstByte
	if firstByte&controlBit != 0 {
		f.redactor.RedactBytes(payload)
		f.out = encodeFrame(firstByte, payload)
		return nil
	}
	if f.remaining > 0 {
		f.firstByte = firstByte & finalBit // the rest follows in continuation frames
		firstByte &^= finalBit
	}
	payload = slices.Concat(f.pending, payload)
	safeLength := len(payload)
	if firstByte&finalBit != 0 {
		f.redactor.RedactBytes(payload)
	} else {
		safeLength = f.redactor.RedactPrefix(payload)
	}
	f.out = encodeFrame(firstByte, payload[:safeLength])
	f.pending = slices.Clone(payload[safeLength:])
	return nil
}

func (f *webSocketReader) readHeader() error {
	var header [2]byte
	if _, err := io.ReadFull(f.source, header[:]); err != nil {
		return err
	}
	isOversizedControl := header[0]&controlBit != 0 && header[1] >= length16
	if header[0]&reservedBits != 0 || header[1]&maskedBit != 0 || isOversizedControl {
		return errUnsupportedFrame
	}
	f.firstByte = header[0]
	f.remaining = uint64(header[1])
	if header[1] < length16 {
		return nil
	}
	var length [8]byte
	digits := length[:]
	if header[1] == length16 {
		digits = length[6:]
	}
	_, err := io.ReadFull(f.source, digits)
	f.remaining = binary.BigEndian.Uint64(length[:])
	return err
}

func encodeFrame(firstByte byte, payload []byte) []byte {
	var header []byte
	switch n := len(payload); {
	case n < length16:
		header = []byte{firstByte, byte(n)}
	case n <= math.MaxUint16:
		header = binary.BigEndian.AppendUint16([]byte{firstByte, length16}, uint16(n))
	default:
		header = binary.BigEndian.AppendUint64([]byte{firstByte, length64}, uint64(n))
	}
	return append(header, payload...)
}
