package textutil

import (
	"slices"
	"testing"
)

func TestATailBufferKeepsTheEndForAnyChunkSize(t *testing.T) {
	t.Parallel()
	input := []byte("the quick brown fox jumps over the lazy dog")
	for chunkSize := 1; chunkSize <= len(input); chunkSize++ {
		buffer := NewTailBuffer(8)
		for chunk := range slices.Chunk(input, chunkSize) {
			_, _ = buffer.Write(chunk)
		}
		if actual := string(buffer.Bytes()); actual != "lazy dog" {
			t.Errorf("chunks of %d bytes leave %q", chunkSize, actual)
		}
	}
}
