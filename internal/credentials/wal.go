package credentials

import (
	"bytes"
	"encoding/binary"
)

// The layout of a SQLite write-ahead log (https://sqlite.org/fileformat2.html#walformat). pnpm's store index has one.
const (
	walHeaderSize   = 32
	frameHeaderSize = 24
	walMagic        = 0x377f0682 // the lowest bit selects big-endian checksums
)

func isWriteAheadLog(data []byte) bool {
	return len(data) >= walHeaderSize && binary.BigEndian.Uint32(data)&^1 == walMagic
}

// updateFrameChecksums makes each frame that is valid in original valid in redacted, which has the same length.
// SQLite would otherwise discard the first redacted frame and all later transactions.
func updateFrameChecksums(original, redacted []byte) {
	var order binary.ByteOrder = binary.LittleEndian
	if original[3]&1 != 0 {
		order = binary.BigEndian
	}
	frameSize := frameHeaderSize + int(binary.BigEndian.Uint32(original[8:]))
	originalSum, redactedSum := original[24:walHeaderSize], original[24:walHeaderSize]
	for offset := walHeaderSize; offset+frameSize <= len(original); offset += frameSize {
		originalFrame, redactedFrame := original[offset:offset+frameSize], redacted[offset:offset+frameSize]
		originalSum = computeFrameChecksum(order, originalSum, originalFrame)
		if !bytes.Equal(originalSum, originalFrame[16:frameHeaderSize]) {
			return
		}
		redactedSum = computeFrameChecksum(order, redactedSum, redactedFrame)
		copy(redactedFrame[16:], redactedSum)
	}
}

// computeFrameChecksum continues the checksum previous over the first 8 bytes of frame and over its page.
func computeFrameChecksum(order binary.ByteOrder, previous, frame []byte) []byte {
	first, second := binary.BigEndian.Uint32(previous), binary.BigEndian.Uint32(previous[4:])
	for _, words := range [][]byte{frame[:8], frame[frameHeaderSize:]} {
		for ; len(words) >= 8; words = words[8:] {
			first += order.Uint32(words) + second
			second += order.Uint32(words[4:]) + first
		}
	}
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, first), second)
}
