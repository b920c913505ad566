package guest

import (
	"encoding/json"
	"fmt"
	"io"
	"net"

	"github.com/cordon/cordon/internal/wire"
)

// callSocketAddr is an abstract socket address, which is private to the sandbox's network namespace.
func callSocketAddr() *net.UnixAddr { return &net.UnixAddr{Net: "unix", Name: "@cordon-guest"} }

// startCallListener forwards each connection from runCall to the host.
func startCallListener(server *wire.Server) error {
	listener, err := net.ListenUnix("unix", callSocketAddr())
	if err != nil {
		return fmt.Errorf("open call socket: %w", err)
	}
	go acceptLoop(listener.AcceptUnix, server.ForwardCall)
	return nil
}

// runCall implements `cordon-guest call`, which agent hooks use to send request to the host.
func runCall(request io.Reader, stdout, stderr io.Writer) (exitCode int, err error) {
	conn, err := net.DialUnix("unix", nil, callSocketAddr())
	if err != nil {
		return 0, fmt.Errorf("connect to the sandbox's guest: %w", err)
	}
	defer conn.Close()
	size, err := io.Copy(conn, io.LimitReader(request, wire.MaxCallSize+1))
	if size > wire.MaxCallSize {
		return 0, fmt.Errorf("the request exceeds the limit of %d MiB", wire.MaxCallSize>>20)
	}
	if err != nil {
		return 0, fmt.Errorf("send request: %w", err)
	}
	_ = conn.CloseWrite()
	var reply wire.CallReply
	if err := json.NewDecoder(conn).Decode(&reply); err != nil {
		return 0, fmt.Errorf("read the host's reply: %w", err)
	}
	fmt.Fprint(stdout, reply.Stdout)
	fmt.Fprint(stderr, reply.Stderr)
	return reply.Code, nil
}
