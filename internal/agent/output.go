package agent

import (
	"bytes"
	"io"
	"strings"

	"github.com/cordon/cordon/internal/textutil"
)

const (
	// maxSummaryBytes limits an agent's last message.
	maxSummaryBytes = 32 << 10
	// maxTextSummaryBytes limits the summary of an agent without output rules.
	maxTextSummaryBytes = 2 << 10
)

// NewProgressWriter returns a writer for one attempt's stdout. It updates the monitor, and writes readable progress to
// out.
func (m *Monitor) NewProgressWriter(out io.Writer) io.WriteCloser {
	if len(m.agent.definition.OutputRules) == 0 {
		// The extra byte shows whether the first buffered line is complete.
		return &textOutputWriter{monitor: m, out: out, tail: textutil.NewTailBuffer(maxTextSummaryBytes + 1)}
	}
	writer := &eventWriter{monitor: m, out: out}
	writer.lines.handleLine = writer.handleLine
	return writer
}

// TeeWriter copies output to a monitor and to a destination. Close flushes the monitor's input, and leaves the
// destination open.
type TeeWriter struct {
	io.Writer
	io.Closer
}

// TeeOutput is like Progress, but copies the output to out unchanged. The monitor receives each write first, because
// the reader of out may respond to it with a signal.
func (m *Monitor) TeeOutput(out io.Writer) TeeWriter {
	parser := m.NewProgressWriter(io.Discard)
	return TeeWriter{Writer: io.MultiWriter(parser, out), Closer: parser}
}

// textOutputWriter handles the output of an agent that prints plain text. Its last lines become the summary.
type textOutputWriter struct {
	monitor *Monitor
	out     io.Writer
	tail    *textutil.TailBuffer
}

func (w *textOutputWriter) Write(data []byte) (int, error) {
	_, _ = w.tail.Write(data)
	return w.out.Write(data)
}

func (w *textOutputWriter) Close() error {
	summary := w.tail.Bytes()
	if len(summary) > maxTextSummaryBytes {
		_, summary, _ = bytes.Cut(summary, []byte("\n"))
	}
	w.monitor.updateState(func() { w.monitor.attempt.summary = string(summary) })
	return nil
}

// truncateSummary removes the middle of a message that exceeds maxSummaryBytes. The end must be preserved, because
// a line that starts with blockedPrefix there decides the outcome.
func truncateSummary(message string) string {
	if len(message) <= maxSummaryBytes {
		return message
	}
	const ellipsis = "…"
	const halfLength = (maxSummaryBytes - len(ellipsis)) / 2
	return strings.ToValidUTF8(message[:halfLength]+ellipsis+message[len(message)-halfLength:], "")
}
