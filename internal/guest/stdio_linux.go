package guest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/wire"
)

const (
	copyBufferSize = 64 << 10
	// maxPipeCapacity is the default of /proc/sys/fs/pipe-max-size.
	maxPipeCapacity = 1 << 20
	// terminalEOF is Ctrl-D, the default VEOF character.
	terminalEOF = "\x04"
)

// processIO connects the stdin, stdout and stderr of one process to the host, through pipes or a pseudo-terminal.
type processIO struct {
	childFDs    [3]uintptr
	sysProcAttr syscall.SysProcAttr

	stdio     wire.Stdio
	stdin     *os.File // the guest's end
	outputs   []outputCopier
	ptyMaster *os.File // if not nil, it is also stdin and the source of the only output
	copiers   sync.WaitGroup
}

type outputCopier struct {
	src *os.File
	dst io.Writer
}

func newProcessIO(command wire.Command, stdio wire.Stdio) (p *processIO, err error) {
	p = &processIO{stdio: stdio, sysProcAttr: syscall.SysProcAttr{Setsid: true}}
	if command.Terminal != nil {
		err = p.openTerminal(*command.Terminal, command.Main)
	} else {
		err = p.openPipes()
	}
	if err != nil {
		p.closeChildFDs()
		p.closeParentFiles()
		return nil, err
	}
	return p, nil
}

func (p *processIO) openPipes() error {
	var pipe [2]int
	if p.stdio.In == nil {
		devNull, err := unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			return &os.PathError{Op: "open", Path: os.DevNull, Err: err}
		}
		p.childFDs[unix.Stdin] = uintptr(devNull)
	} else {
		if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC); err != nil {
			return fmt.Errorf("create stdin pipe: %w", err)
		}
		p.childFDs[unix.Stdin] = uintptr(pipe[0])
		p.stdin = newPollableFile(pipe[1])
	}
	// If Out and Err are the same writer, stderr shares the pipe of stdout.
	for i, dst := range slices.Compact([]io.Writer{p.stdio.Out, p.stdio.Err}) {
		if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC); err != nil {
			return fmt.Errorf("create output pipe: %w", err)
		}
		p.childFDs[unix.Stdout+i] = uintptr(pipe[1])
		p.childFDs[unix.Stderr] = uintptr(pipe[1])
		p.outputs = append(p.outputs, outputCopier{newPollableFile(pipe[0]), dst})
	}
	return nil
}

func (p *processIO) openTerminal(size wire.TerminalSize, isMain bool) error {
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	master, err := unix.Open("/dev/ptmx", flags, 0)
	if err != nil {
		return &os.PathError{Op: "open", Path: "/dev/ptmx", Err: err}
	}
	p.ptyMaster = newPollableFile(master)
	p.stdin = p.ptyMaster
	p.outputs = []outputCopier{{p.ptyMaster, p.stdio.Out}}
	number, err := unix.IoctlGetUint32(master, unix.TIOCGPTN)
	if err != nil {
		return fmt.Errorf("get pseudo-terminal number: %w", err)
	}
	if err := unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0); err != nil {
		return fmt.Errorf("unlock pseudo-terminal: %w", err)
	}
	slavePath := "/dev/pts/" + strconv.Itoa(int(number))
	slave, err := unix.Open(slavePath, flags, 0)
	if err != nil {
		return &os.PathError{Op: "open", Path: slavePath, Err: err}
	}
	p.childFDs = [3]uintptr{uintptr(slave), uintptr(slave), uintptr(slave)}
	p.resizeTerminal(size)
	if termios, err := unix.IoctlGetTermios(slave, unix.TCGETS); err == nil {
		termios.Iflag |= unix.IUTF8
		_ = unix.IoctlSetTermios(slave, unix.TCSETS, termios)
	}
	// The kernel discards SIGTSTP (Ctrl-Z) for a session leader, whose process group is orphaned. So
	// the guest is the session leader, like a shell. It can have only one controlling terminal.
	if isMain {
		if err := unix.IoctlSetInt(slave, unix.TIOCSCTTY, 0); err == nil {
			p.sysProcAttr = syscall.SysProcAttr{Foreground: true, Ctty: slave}
			return nil
		}
	}
	p.sysProcAttr.Setctty = true
	return nil
}

// resizeTerminal does nothing if there is no terminal.
func (p *processIO) resizeTerminal(size wire.TerminalSize) {
	_ = withFD(p.ptyMaster, func(fd int) error {
		return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Cols})
	})
}

func (p *processIO) startCopying() {
	if p.stdio.In != nil {
		go p.copyStdin()
	}
	for _, output := range p.outputs {
		p.copiers.Go(output.copy)
	}
}

func (p *processIO) copyStdin() {
	_, _ = io.Copy(struct{ io.Writer }{p.stdin}, p.stdio.In)
	if p.ptyMaster != nil {
		_, _ = p.ptyMaster.WriteString(terminalEOF)
	} else {
		_ = p.stdin.Close()
	}
}

// copy runs until EOF, a write error, or the read deadline that drainAndClose sets.
func (c outputCopier) copy() {
	buffer := make([]byte, copyBufferSize)
	for {
		n, err := c.src.Read(buffer)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			c.drain(buffer)
			return
		}
		if err != nil {
			return
		}
		if _, err := c.dst.Write(buffer[:n]); err != nil {
			// The process gets SIGPIPE or, with a terminal, SIGHUP.
			_ = c.src.Close()
			return
		}
	}
}

// drain copies the data that src has buffered, up to maxPipeCapacity, without waiting for more.
func (c outputCopier) drain(buffer []byte) {
	_ = withFD(c.src, func(fd int) error {
		for remaining := maxPipeCapacity; remaining > 0; {
			n, err := unix.Read(fd, buffer)
			if n <= 0 {
				return err
			}
			_, _ = c.dst.Write(buffer[:n])
			remaining -= n
		}
		return nil
	})
}

// drainAndClose copies the remaining output of an exited process. It does not
// wait for EOF, because a background process may have inherited the descriptors.
func (p *processIO) drainAndClose() {
	for _, output := range p.outputs {
		_ = output.src.SetReadDeadline(time.Now())
	}
	p.copiers.Wait()
	p.closeParentFiles()
}

func (p *processIO) closeParentFiles() {
	_ = p.stdin.Close()
	for _, output := range p.outputs {
		_ = output.src.Close()
	}
}

func (p *processIO) closeChildFDs() {
	for i, fd := range p.childFDs {
		if fd != 0 && !slices.Contains(p.childFDs[:i], fd) {
			_ = unix.Close(int(fd))
		}
	}
}
