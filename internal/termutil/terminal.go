// Package termutil detects terminals, and manages the mode of the user's terminal while a workload uses it.
package termutil

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// Terminal is the terminal that this process reads from and writes to. It is safe for concurrent use.
type Terminal struct {
	fd    int
	mutex sync.Mutex
	// savedState is the state to restore, or nil outside raw mode.
	savedState *term.State
}

// file is an *os.File or a wrapper of one.
type file interface{ Fd() uintptr }

// IsTerminal reports whether stream is a file descriptor of a terminal.
func IsTerminal[Stream any](stream Stream) bool {
	descriptor, ok := any(stream).(file)
	return ok && term.IsTerminal(int(descriptor.Fd()))
}

// IsClosedPipe reports whether a write failed because the reader closed its end, as `| head` does.
func IsClosedPipe(err error) bool {
	return errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, io.ErrClosedPipe)
}

// IsInBackground reports whether this process is in a background process group of the terminal in, so that a read
// would stop it with SIGTTIN.
func IsInBackground(in io.Reader) bool {
	if !IsTerminal(in) {
		return false
	}
	foregroundGroup, err := unix.IoctlGetInt(int(in.(file).Fd()), unix.TIOCGPGRP)
	return err == nil && foregroundGroup != syscall.Getpgrp()
}

// Detect returns the terminal of in. It returns nil unless in and out are terminals and this process is in the
// foreground.
func Detect(in io.Reader, out io.Writer) *Terminal {
	if !IsTerminal(in) || !IsTerminal(out) || IsInBackground(in) {
		return nil
	}
	return &Terminal{fd: int(in.(file).Fd())}
}

// GetSize returns the terminal's rows and columns.
func (t *Terminal) GetSize() (rows, cols uint16) {
	width, height, _ := term.GetSize(t.fd)
	return uint16(height), uint16(width)
}

// MakeRaw switches the terminal to raw mode until Restore is called.
func (t *Terminal) MakeRaw() (err error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.savedState, err = term.MakeRaw(t.fd)
	return err
}

// Restore leaves raw mode. It does nothing if the terminal is not in raw mode.
func (t *Terminal) Restore() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.savedState != nil {
		_ = term.Restore(t.fd, t.savedState)
		t.savedState = nil
	}
}

// Suspend stops this process group as Ctrl-Z does, and re-enters raw mode after SIGCONT. In an orphaned process
// group, the kernel discards SIGTSTP, and Suspend returns after one second.
func (t *Terminal) Suspend() error {
	t.Restore()
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	defer signal.Stop(continued)
	if err := syscall.Kill(0, syscall.SIGTSTP); err != nil {
		return os.NewSyscallError("kill", err)
	}
	// Another thread may handle the signal, so the process can stop after Kill has returned.
	select {
	case <-continued:
	case <-time.After(time.Second):
	}
	return t.MakeRaw()
}

// NotifyResize returns a channel that receives each SIGWINCH until stop is called.
func NotifyResize() (changes <-chan os.Signal, stop func()) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGWINCH)
	return signals, func() { signal.Stop(signals) }
}

// ResetModesSequence is the escape sequence that resets the modes that a full-screen program may leave enabled.
const ResetModesSequence = "\x1b7\x1b[?1047l\x1b8" + // alternate screen
	"\x1b[?25h" + // hidden cursor
	"\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?1006l" + // mouse and focus reports
	"\x1b[?2004l" + // bracketed paste
	"\x1b[<u\x1b[>4m" + // keyboard protocols
	"\x1b[m" // colors
