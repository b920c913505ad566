package wire

import (
	"io"
	"net"

	"golang.org/x/sys/unix"
)

// ForwardConnection passes conn, which the workload opened to host and port, to Host.HandleConnection. It takes
// ownership of conn.
func (s *Server) ForwardConnection(conn *net.TCPConn, host string, port uint16) {
	target := &destination{host, port}
	if !s.canPassSockets.Load() {
		s.proxyToHost(conn, kindConnection, target)
		return
	}
	defer conn.Close()
	rawConn, err := conn.SyscallConn()
	if err != nil {
		return
	}
	_ = rawConn.Control(func(fd uintptr) {
		_ = s.session.writeFrame(frameSocket, 0, encode(nil, target), unix.UnixRights(int(fd)))
	})
}

// ForwardCall proxies a request from conn to Host.HandleCall, and the reply back to conn.
func (s *Server) ForwardCall(conn *net.UnixConn) { s.proxyToHost(conn, kindCall, emptyMessage{}) }

// ReportCommandDenied reports args to Host.OnCommandDenied and blocks until that returns.
// args is truncated to fit in one message.
func (s *Server) ReportCommandDenied(args []string) {
	const maxLengthPrefixSize = 4
	var truncated argumentList
	remaining := maxGuestMessageSize / 2
	for _, arg := range args {
		remaining -= maxLengthPrefixSize
		if remaining <= 0 {
			break
		}
		truncated = append(truncated, arg[:min(len(arg), remaining)])
		remaining -= len(arg)
	}
	channels, err := s.session.openRequest(kindCommandDenied, &truncated)
	if err != nil {
		return
	}
	_, _ = io.Copy(io.Discard, channels[0])
	closeChannels(channels)
}

type halfCloser interface {
	io.ReadWriteCloser
	CloseWrite() error
}

func (s *Server) proxyToHost(conn halfCloser, kind requestKind, request message) {
	channels, err := s.session.openRequest(kind, request)
	if err != nil {
		_ = conn.Close()
		return
	}
	proxyConn(conn, channels[0])
}

// proxyConn copies between conn and ch in both directions, propagates half-closes, and closes both.
func proxyConn(conn halfCloser, ch *channel) {
	defer ch.Close()
	defer conn.Close()
	sendDone := make(chan struct{})
	go func() {
		defer close(sendDone)
		if err := copyToChannel(ch, conn); err != nil {
			ch.abort()
		}
		_ = ch.CloseWrite()
	}()
	if _, err := io.Copy(struct{ io.Writer }{conn}, ch); err != nil {
		if tcpConn, ok := conn.(*net.TCPConn); ok {
			_ = tcpConn.SetLinger(0) // send RST, so that a truncated response does not look complete
		}
		return
	}
	_ = conn.CloseWrite()
	<-sendDone
}
