package report

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
)

// Excerpt is a prefix of a diff or of other output, for display.
type Excerpt struct {
	Text string
	// Truncated is true if Text is truncated.
	Truncated bool
}

// MaxMarkdownDiffBytes is the maximum size of the diff in the Markdown result file, in bytes.
const MaxMarkdownDiffBytes = 256 << 10

const diffHeaderPrefix = "diff --git "

// ReadExcerpt reads up to limit bytes of whole lines from the patch at path, and omits
// the content of binary files. It treats a missing patch as empty.
func ReadExcerpt(path string, limit int) (Excerpt, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Excerpt{}, nil
	}
	if err != nil {
		return Excerpt{}, fmt.Errorf("read patch: %w", err)
	}
	defer file.Close()
	reader := bufio.NewReaderSize(file, 64<<10)
	var out strings.Builder
	var isInBinaryPatch bool
	for {
		line, err := reader.ReadSlice('\n')
		if bytes.HasPrefix(line, []byte(diffHeaderPrefix)) {
			isInBinaryPatch = false
		}
		switch {
		case isInBinaryPatch:
		case string(line) == "GIT binary patch\n":
			isInBinaryPatch = true
			out.WriteString("Binary files differ\n")
		case out.Len()+len(line) > limit:
			return Excerpt{Text: out.String(), Truncated: true}, nil
		default:
			out.Write(line)
		}
		if errors.Is(err, io.EOF) {
			return Excerpt{Text: out.String()}, nil
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return Excerpt{}, fmt.Errorf("read patch: %w", err)
		}
	}
}

// PrefixBuffer is an io.Writer that retains the first Size bytes and discards the rest.
type PrefixBuffer struct {
	Size int

	data        []byte
	isTruncated bool
}

func (h *PrefixBuffer) Write(p []byte) (int, error) {
	n := min(len(p), h.Size-len(h.data))
	h.data = append(h.data, p[:n]...)
	if n < len(p) {
		h.isTruncated = true
	}
	return len(p), nil
}

// Excerpt returns the retained bytes.
func (h *PrefixBuffer) Excerpt() Excerpt {
	return Excerpt{Text: string(h.data), Truncated: h.isTruncated}
}
