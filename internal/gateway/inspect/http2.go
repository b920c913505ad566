package inspect

import (
	"io"
	"strings"

	"golang.org/x/net/http2/hpack"
)

// The client connection preface and the frame layout (RFC 9113, sections 3.4 and 4.1).
const (
	http2PrefaceLine = "PRI * HTTP/2.0\r\n"
	http2PrefaceRest = "\r\nSM\r\n\r\n"

	frameHeaderSize   = 9
	headersFrame      = 0x1
	continuationFrame = 0x9
	endHeadersFlag    = 0x4
	paddedFlag        = 0x8
	priorityFlag      = 0x20
	prioritySize      = 5
	initialTableSize  = 4096
)

// relayHTTP2 relays plaintext HTTP/2 (h2c), which gRPC uses. The caller has consumed
// http2PrefaceLine, and unsent is the part of it that was not yet forwarded.
func (r *relay) relayHTTP2(unsent []byte) error {
	if err := r.write(unsent); err != nil {
		return err
	}
	rest, err := r.reader.Peek(len(http2PrefaceRest))
	if err != nil || string(rest) != http2PrefaceRest {
		return newMalformedError(HTTP2)
	}
	if err := r.forward(int64(len(http2PrefaceRest))); err != nil {
		return err
	}

	var rejected error
	decoder := hpack.NewDecoder(initialTableSize, func(field hpack.HeaderField) {
		if (field.Name == ":authority" || strings.EqualFold(field.Name, "host")) && !r.isAllowed(field.Value) {
			rejected = &RejectedError{Protocol: HTTP2, Authority: field.Value}
		}
	})
	decoder.SetAllowedMaxDynamicTableSize(MaxHeaderBytes)
	decoder.SetMaxStringLength(MaxHeaderBytes)
	for {
		frame, err := r.readHeadersFrame()
		if err != nil {
			return err
		}
		if err := decodeHeadersFrame(decoder, frame); err != nil {
			return err
		}
		if rejected != nil {
			return rejected
		}
		if err := r.write(frame); err != nil {
			return err
		}
	}
}

// readHeadersFrame consumes and returns the next HEADERS or CONTINUATION frame, and forwards the frames before it.
func (r *relay) readHeadersFrame() ([]byte, error) {
	for {
		header, err := r.reader.Peek(frameHeaderSize)
		if err != nil {
			return nil, err
		}
		size := frameHeaderSize + (int(header[0])<<16 | int(header[1])<<8 | int(header[2]))
		if frameType := header[3]; frameType != headersFrame && frameType != continuationFrame {
			if err := r.forward(int64(size)); err != nil {
				return nil, err
			}
			continue
		}
		if size > MaxHeaderBytes {
			return nil, newMalformedError(HTTP2)
		}
		frame := make([]byte, size)
		_, err = io.ReadFull(r.reader, frame)
		return frame, err
	}
}

// decodeHeadersFrame writes the field block fragment of frame to decoder.
func decodeHeadersFrame(decoder *hpack.Decoder, frame []byte) error {
	frameType, flags, payload := frame[3], frame[4], frame[frameHeaderSize:]
	start, end := 0, len(payload)
	if frameType == headersFrame && flags&paddedFlag != 0 && len(payload) > 0 {
		start++
		end -= int(payload[0])
	}
	if frameType == headersFrame && flags&priorityFlag != 0 {
		start += prioritySize
	}
	if start > end {
		return newMalformedError(HTTP2)
	}
	_, err := decoder.Write(payload[start:end])
	if err == nil && flags&endHeadersFlag != 0 {
		err = decoder.Close()
	}
	if err != nil {
		return newMalformedError(HTTP2)
	}
	return nil
}
