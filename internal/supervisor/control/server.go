package control

import (
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/cordon/cordon/sandbox/api"
)

const (
	// acceptRetryDelay follows a temporary Accept error, such as EMFILE.
	acceptRetryDelay   = 50 * time.Millisecond
	requestReadTimeout = 5 * time.Second
)

// Handler executes a request. If serve is not nil, it takes over the connection after the reply is sent.
type Handler func(Request) (reply Reply, serve func(io.ReadWriteCloser), err error)

type server struct {
	listener   net.Listener
	socketPath string
	handler    Handler
	goroutines sync.WaitGroup
}

// Listen serves requests on a socket in runDir. The mode of runDir restricts access to its owner.
func Listen(runDir string, handler Handler) (io.Closer, error) {
	address, cleanup, err := getSocketAddress(runDir)
	if err != nil {
		return nil, err
	}
	defer cleanup()
	listener, err := net.ListenUnix("unix", address)
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false) // address may be invalid by then
	s := &server{listener: listener, socketPath: filepath.Join(runDir, socketName), handler: handler}
	s.goroutines.Go(s.acceptConnections)
	return s, nil
}

// Close removes the socket, and waits for pending replies, because a request may be what ends the process.
func (s *server) Close() error {
	defer s.goroutines.Wait()
	return errors.Join(s.listener.Close(), os.Remove(s.socketPath))
}

func (s *server) acceptConnections() {
	for {
		conn, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(acceptRetryDelay)
			continue
		}
		s.goroutines.Go(func() { s.handleConnection(conn) })
	}
}

func (s *server) handleConnection(conn net.Conn) {
	var request Request
	_ = conn.SetReadDeadline(time.Now().Add(requestReadTimeout))
	if err := json.NewDecoder(conn).Decode(&request); err != nil {
		_ = conn.Close()
		return
	}
	_ = conn.SetReadDeadline(time.Time{})
	reply, serve, err := s.handler(request)
	if err != nil {
		reply.Error = new(api.Explain(err))
	}
	if err := json.NewEncoder(conn).Encode(reply); err != nil || serve == nil {
		_ = conn.Close()
		return
	}
	// Close does not wait for this goroutine, which lasts as long as the client stays connected.
	go func() {
		defer conn.Close()
		serve(struct{ net.Conn }{conn}) // hides *net.UnixConn, so that no file descriptors can be passed
	}()
}
