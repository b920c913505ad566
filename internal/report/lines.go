package report

import (
	"bytes"
	"io"
	"regexp"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/textutil"
)

// maxLineBytes bounds memory: LineWriter breaks an unterminated line once it is longer.
const maxLineBytes = 1 << 20

// Renderer escapes one line of untrusted text for a terminal. It may add color if useColor is true.
type Renderer func(line string, useColor bool) string

// diffColors maps the prefix of a diff line to its SGR parameter.
var diffColors = []struct{ prefix, sgr string }{{"diff ", "1"}, {"+", "32"}, {"-", "31"}, {"@@", "36"}}

// RenderDiffLine is the Renderer for diffs. It shows control characters as escapes, since a reviewer must see them.
func RenderDiffLine(line string, useColor bool) string {
	escaped := strings.TrimSuffix(textutil.EscapeBlock(line+"\n"), "\n") // the "\n" lets Block drop the CR of a CRLF
	if !useColor {
		return escaped
	}
	for _, color := range diffColors {
		if strings.HasPrefix(escaped, color.prefix) {
			return "\x1b[" + color.sgr + "m" + escaped + "\x1b[m"
		}
	}
	return escaped
}

// escapeSequencePattern matches CSI, OSC and other escape sequences. It is compiled lazily to keep start-up fast.
var escapeSequencePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b]*(\a|\x1b\\)|[ -/]*[0-~])`)
})

// RenderLogLine is the Renderer for logs. It removes escape sequences, and text that a carriage
// return overwrote, as in a progress bar.
func RenderLogLine(line string, _ bool) string {
	line = strings.TrimRight(escapeSequencePattern().ReplaceAllString(line, ""), "\r")
	return textutil.EscapeBlock(line[strings.LastIndexByte(line, '\r')+1:])
}

// LineWriter passes each line that is written to it through a Renderer.
type LineWriter struct {
	out      io.Writer
	render   Renderer
	useColor bool
	buffer   []byte
}

// NewLineWriter returns a LineWriter that writes to out. The caller must close it to flush the last line.
func NewLineWriter(out io.Writer, render Renderer, useColor bool) *LineWriter {
	return &LineWriter{out: out, render: render, useColor: useColor}
}

func (w *LineWriter) Write(p []byte) (int, error) {
	w.buffer = append(w.buffer, p...)
	end := bytes.LastIndexByte(w.buffer, '\n') + 1
	if len(w.buffer) > maxLineBytes {
		end = len(w.buffer)
	}
	return len(p), w.flush(end)
}

// Close flushes an unterminated last line.
func (w *LineWriter) Close() error { return w.flush(len(w.buffer)) }

// flush renders and writes w.buffer[:end].
func (w *LineWriter) flush(end int) error {
	var rendered bytes.Buffer
	for line := range bytes.Lines(w.buffer[:end]) {
		rendered.WriteString(w.render(string(bytes.TrimSuffix(line, []byte("\n"))), w.useColor) + "\n")
	}
	w.buffer = w.buffer[end:]
	_, err := rendered.WriteTo(w.out)
	return err
}
