package termutil

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"
)

// NewCancelableReader returns a reader of in that consumes no input once canceled is closed, even if a Read
// is pending. A pending read of a terminal would take the next line that the user types, such as the answer
// to a confirmation. If in is not a terminal, it is returned unchanged.
func NewCancelableReader(in io.Reader, canceled <-chan struct{}) io.Reader {
	if !IsTerminal(in) || in.(file).Fd() >= unix.FD_SETSIZE {
		return in
	}
	return &cancelableReader{source: in, fd: int(in.(file).Fd()), canceled: canceled}
}

type cancelableReader struct {
	source   io.Reader
	fd       int
	canceled <-chan struct{}
}

func (r *cancelableReader) Read(buffer []byte) (int, error) {
	if err := r.waitUntilReadable(); err != nil {
		return 0, err
	}
	select {
	case <-r.canceled:
		return 0, io.EOF
	default:
		return r.source.Read(buffer)
	}
}

// waitUntilReadable uses select(2), because poll(2) does not support terminals on macOS.
func (r *cancelableReader) waitUntilReadable() error {
	for {
		var readable unix.FdSet
		readable.Set(r.fd)
		if _, err := unix.Select(r.fd+1, &readable, nil, nil, nil); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
