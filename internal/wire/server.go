package wire

import (
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"syscall"

	"github.com/cordon/cordon/internal/layer"
)

// Guest implements the host's requests; see the methods of Client with the same
// names. Its methods may be called concurrently.
type Guest interface {
	Configure(Config) error
	ExtractArchive(dir string, remove []string, archive io.Reader) error
	Start(Command, Stdio) (ProcessHandle, error)
	Pause() error
	Resume() error
	Dial(port uint16) (*net.TCPConn, error)
	Init(InitConfig) error
	Shutdown() ShutdownReport
	OpenLayer(name string) (layer.Reader, error)
}

// ProcessHandle is the server's handle for a started command.
type ProcessHandle interface {
	Signal(syscall.Signal)
	Resize(TerminalSize)
	// Wait calls onStop each time the command is stopped, and returns after its last output has been written.
	Wait(onStop func()) ExitStatus
}

// Server is the guest's end of the stream.
type Server struct {
	session        *session
	canPassSockets atomic.Bool
}

// NewServer returns a server for stream. It reads nothing until Serve or ServeCommands is called.
func NewServer(stream io.ReadWriteCloser) *Server {
	return &Server{session: newSession(stream, guestSide)}
}

// Serve dispatches requests to guest until the stream closes. It returns an error only for a protocol violation.
func (s *Server) Serve(guest Guest) error {
	return s.serve(func(kind requestKind, channels []*channel) error {
		return s.handleRequest(guest, kind, channels)
	})
}

// ServeCommands is like Serve, but accepts only Client.Start requests, and passes them to start.
func (s *Server) ServeCommands(start func(Command, Stdio) (ProcessHandle, error)) error {
	return s.serve(func(kind requestKind, channels []*channel) error {
		if kind != kindStart {
			return fmt.Errorf("unsupported request kind %d: this server only starts commands", kind)
		}
		return handleStart(start, channels)
	})
}

func (s *Server) serve(handler requestHandler) error {
	if err := s.session.readLoop(s.session.stream, handler); errors.Is(err, errProtocol) {
		return err
	}
	return nil
}

// requestHandler handles one request. Its result is sent as the status, unless it is errStatusSent.
type requestHandler func(requestKind, []*channel) error

var errStatusSent = errors.New("status already sent")

func (handle requestHandler) acceptChannels(kind requestKind, channels []*channel) error {
	go func() {
		if err := handle(kind, channels); !errors.Is(err, errStatusSent) {
			_ = channels[0].sendMessage(newStatus(err))
		}
		closeChannels(channels)
	}()
	return nil
}

func (requestHandler) acceptSocket([]byte) error {
	return fmt.Errorf("%w: unexpected socket frame from the host", errProtocol)
}

func (s *Server) handleRequest(guest Guest, kind requestKind, channels []*channel) error {
	ch := channels[0]
	switch kind {
	case kindConfigure:
		return s.handleConfigure(guest, ch)
	case kindExtract:
		var request extractRequest
		if err := ch.receiveMessage(&request); err != nil {
			return err
		}
		return guest.ExtractArchive(request.dir, request.remove, ch)
	case kindStart:
		return handleStart(guest.Start, channels)
	case kindInit:
		return handleInit(guest, ch)
	case kindShutdown:
		return handleShutdown(guest, ch)
	case kindWalk, kindReadFile:
		return handleLayerRequest(guest, kind, ch)
	case kindDial:
		return handleDial(guest, ch)
	case kindPause, kindResume:
		if err := ch.receiveMessage(emptyMessage{}); err != nil {
			return err
		}
		if kind == kindPause {
			return guest.Pause()
		}
		return guest.Resume()
	}
	return fmt.Errorf("unknown request kind %d", kind)
}

func (s *Server) handleConfigure(guest Guest, ch *channel) error {
	var request configureRequest
	if err := ch.receiveMessage(&request); err != nil {
		return err
	}
	if request.version != protocolVersion {
		return fmt.Errorf("cordon-guest uses protocol version %d, but cordon uses version %d; "+
			"install both from the same release archive", protocolVersion, request.version)
	}
	_, isUnix := s.session.stream.(*net.UnixConn)
	s.canPassSockets.Store(isUnix && request.acceptsSockets)
	return guest.Configure(request.Config)
}

func handleStart(start func(Command, Stdio) (ProcessHandle, error), channels []*channel) error {
	control := channels[controlChannel]
	var request startRequest
	if err := control.receiveMessage(&request); err != nil {
		return err
	}
	stdio := Stdio{Out: channels[stdoutChannel], Err: channels[stderrChannel]}
	if request.hasStdin {
		stdio.In = channels[stdinChannel]
	}
	if request.combinedOutput {
		stdio.Err = stdio.Out
	}
	process, err := start(request.Command, stdio)
	if err != nil {
		return err
	}
	_ = control.sendMessage(newStatus(nil))
	go handleProcessControl(process, control)
	exit := process.Wait(func() { _ = control.sendMessage(&processEvent{stopped: true}) })
	_ = control.sendMessage(&processEvent{ExitStatus: exit})
	return errStatusSent
}

// handleProcessControl applies the messages on control to process, and kills process when control closes.
func handleProcessControl(process ProcessHandle, control *channel) {
	for {
		var request processControl
		if err := control.receiveMessage(&request); err != nil {
			process.Signal(syscall.SIGKILL)
			return
		}
		if request.signal != 0 {
			process.Signal(request.signal)
		} else {
			process.Resize(request.size)
		}
	}
}

func handleDial(guest Guest, ch *channel) error {
	var target destination
	if err := ch.receiveMessage(&target); err != nil {
		return err
	}
	conn, err := guest.Dial(target.port)
	if err != nil {
		return err
	}
	_ = ch.sendMessage(newStatus(nil))
	proxyConn(conn, ch)
	return errStatusSent
}
