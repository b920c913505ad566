// Package wire implements the protocol between the host and the guest: channels
// multiplexed over one byte stream. The host treats everything it receives as
// untrusted, and bounds its size. docs/guest.md describes the format.
package wire

import (
	"context"
	"errors"
	"io"
	"net"
	"syscall"
)

// ResolverAddress is the sandbox's IP address, on which the guest serves DNS.
const ResolverAddress = "198.18.0.1"

// Errors that Client.Start wraps when the program cannot be executed.
var (
	ErrNotFound      = errors.New("command not found")
	ErrNotExecutable = errors.New("not executable")
)

// ErrClosed is wrapped by the error of every call after the stream has closed.
var ErrClosed = errors.New("the stream to the sandbox is closed")

// Host holds the handlers for requests from the guest. Each call runs in its
// own goroutine. A nil handler rejects the request.
type Host struct {
	// HandleConnection takes ownership of conn, a TCP connection that the workload
	// opened. host is the DNS name that it resolved, an IP literal, or
	// "localhost" for a host port. conn implements CloseWrite. If the stream is
	// a *net.UnixConn, conn is the *net.TCPConn that the guest accepted.
	HandleConnection func(conn net.Conn, host string, port uint16)
	// ReportCommandDenied receives the args of a command that matched commands.deny.
	// The workload's exec call fails only after it returns.
	OnCommandDenied func(args []string)
	// HandleCall handles a request from `cordon-guest call`, and returns a JSON-encoded CallReply.
	HandleCall func(ctx context.Context, request []byte) []byte
}

// CallReply is the output and exit code of `cordon-guest call`.
type CallReply struct {
	Stdout, Stderr string
	Code           int
}

// Config is the configuration that the guest needs before it starts a command.
type Config struct {
	// UID and GID identify the workload's user. A guest that runs as root switches to them.
	UID, GID uint32
	// WorkDir is the default working directory of commands.
	WorkDir string
	// HostPorts are the loopback ports that are forwarded to the host's loopback interface.
	HostPorts []uint16
	// AllowedPorts are the destination ports that policy may allow. They are used
	// only without nftables, where the guest listens on each of them instead.
	AllowedPorts []uint16
	DenyCommands []DeniedCommand
}

// DeniedCommand is one rule of commands.deny.
type DeniedCommand struct {
	Pattern string
	// Message is written to the stderr of a process whose exec matches Pattern.
	Message string
}

// Command is a program to start as the workload's user.
type Command struct {
	// Args[0] is looked up in the PATH of Env.
	Args, Env []string
	// Dir is the working directory. It defaults to Config.WorkDir.
	Dir string
	// Terminal, if not nil, allocates a pseudo-terminal. All of its output goes to Stdio.Out.
	Terminal *TerminalSize
	// Main makes the guest kill every other process when this one exits.
	Main bool
}

// TerminalSize is a terminal's window size.
type TerminalSize struct{ Rows, Cols uint16 }

// Stdio holds the host's ends of a command's standard streams. A nil field is /dev/null.
// If Out and Err are the same writer, the command gets one pipe for both, which
// preserves the order of its writes. If a write to Out or Err fails, the command gets SIGPIPE.
type Stdio struct {
	In       io.Reader
	Out, Err io.Writer
}

// ExitStatus is a command's exit status.
type ExitStatus struct {
	// Code is 128 plus the Linux signal number if a signal killed the command.
	Code   int
	Signal syscall.Signal
}
