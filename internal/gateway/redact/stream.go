package redact

import (
	"errors"
	"io"
)

// NewReader returns a reader of source with every value masked. It withholds bytes only while
// they could be the start of a value, so events and lines pass without delay.
func (r *Redactor) NewReader(source io.Reader) io.Reader {
	return &streamReader{redactor: r, source: source}
}

type streamReader struct {
	redactor *Redactor
	source   io.Reader
	pending  []byte // a possible prefix of a value
	out      []byte // redacted bytes that did not fit in the last Read
	err      error
}

func (r *streamReader) Read(p []byte) (int, error) {
	for len(r.out) == 0 && r.err == nil && len(p) > 0 {
		if len(p) <= len(r.pending) {
			buffer := make([]byte, 2*len(r.pending))
			r.out = buffer[:r.fill(buffer)]
			continue
		}
		n := r.fill(p)
		if n > 0 {
			return n, r.err
		}
	}
	if len(r.out) == 0 {
		return 0, r.err
	}
	n := copy(p, r.out)
	r.out = r.out[n:]
	return n, nil
}

// fill copies r.pending to p and reads once after it. It returns the number of redacted bytes in p.
func (r *streamReader) fill(p []byte) int {
	pendingCount := copy(p, r.pending)
	var n int
	n, r.err = r.source.Read(p[pendingCount:])
	data := p[:pendingCount+n]
	safeLength := len(data)
	if errors.Is(r.err, io.EOF) {
		r.redactor.RedactBytes(data)
	} else {
		safeLength = r.redactor.RedactPrefix(data)
	}
	r.pending = append(r.pending[:0], data[safeLength:]...)
	return safeLength
}
