package guest

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

var errUsage = errors.New("this program is internal to Cordon's sandboxes; use `cordon run` instead")

// Main runs cordon-guest with os.Args, and returns its exit code.
func Main() int {
	exitCode, err := runSubcommand(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "cordon-guest:", err)
		return 1
	}
	return exitCode
}

func runSubcommand(args []string) (exitCode int, err error) {
	subcommand, argument, _ := strings.Cut(strings.Join(args, " "), " ")
	switch subcommand {
	case "":
		stream, err := openStdioStream()
		if err != nil {
			return 0, err
		}
		return 0, serveStream(stream)
	case "pod":
		gracePeriod, err := time.ParseDuration(argument)
		if err != nil {
			return 0, errUsage
		}
		return 0, servePod(gracePeriod)
	case "link":
		return 0, runLink()
	case "call":
		return runCall(os.Stdin, os.Stdout, os.Stderr)
	}
	return 0, errUsage
}

// openStdioStream returns stdin and stdout as one stream that uses the runtime's poller.
func openStdioStream() (io.ReadWriteCloser, error) {
	var stdin, stdout unix.Stat_t
	if err := errors.Join(unix.Fstat(unix.Stdin, &stdin), unix.Fstat(unix.Stdout, &stdout)); err != nil {
		return nil, fmt.Errorf("stat stdin and stdout: %w", err)
	}
	if stdin.Mode&unix.S_IFMT == unix.S_IFSOCK && stdin.Ino == stdout.Ino {
		conn, err := net.FileConn(os.Stdin)
		if err == nil {
			return conn, nil
		}
	}
	return struct {
		io.Reader
		io.WriteCloser
	}{newPollableFile(unix.Stdin), newPollableFile(unix.Stdout)}, nil
}

// newPollableFile makes fd non-blocking, so that the file's I/O occupies no thread and supports deadlines.
func newPollableFile(fd int) *os.File {
	_ = unix.SetNonblock(fd, true)
	return os.NewFile(uintptr(fd), "stream")
}
