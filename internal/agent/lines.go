package agent

import "bytes"

// maxLineBytes limits one event. A tool result with images has a few megabytes.
const maxLineBytes = 32 << 20

// lineWriter calls handleLine for each line written to it, including the newline. It drops a line that exceeds
// maxLineBytes.
type lineWriter struct {
	handleLine func(line []byte) error
	buffer     []byte
	isTooLong  bool
}

func (w *lineWriter) Write(data []byte) (int, error) {
	for fragment := range bytes.Lines(data) {
		w.isTooLong = w.isTooLong || len(w.buffer)+len(fragment) > maxLineBytes
		if w.isTooLong {
			w.buffer = nil
		} else {
			w.buffer = append(w.buffer, fragment...)
		}
		if fragment[len(fragment)-1] != '\n' {
			continue
		}
		if err := w.flush(); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

// flush handles the buffered line, which need not end with a newline.
func (w *lineWriter) flush() error {
	line := w.buffer
	w.buffer = w.buffer[:0]
	w.isTooLong = false
	if len(line) == 0 {
		return nil
	}
	return w.handleLine(line)
}
