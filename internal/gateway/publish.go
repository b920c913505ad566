package gateway

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/cordon/cordon/sandbox/api"
)

// acceptRetryDelay is the pause after a failed Accept, which usually means that file descriptors ran out.
const acceptRetryDelay = 50 * time.Millisecond

// Publish listens on port.Host of the host's loopback until Close, and returns port with
// the number that was bound. dial connects to a port in the sandbox.
// It must not be called concurrently with itself or with Close.
func (g *Gateway) Publish(
	port api.Port, dial func(ctx context.Context, port uint16) (net.Conn, error),
) (api.Port, error) {
	ipv4, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(port.Host)})
	if err != nil {
		return port, api.NewMissingDependencyError(fmt.Sprintf("cannot publish port %d: %v", port.ContainerPort, err),
			fmt.Sprintf("Choose another port on the host, or let Cordon pick one with --publish 0:%d.", port.ContainerPort))
	}
	port.Host = ipv4.Addr().(*net.TCPAddr).AddrPort().Port()
	dialSandbox := func() (net.Conn, error) { return dial(g.ctx, port.ContainerPort) }
	g.listeners = append(g.listeners, ipv4)
	go g.acceptPublished(ipv4, dialSandbox)

	// Some clients resolve localhost only to ::1, but not every host has that address.
	ipv6, err := net.ListenTCP("tcp6", &net.TCPAddr{IP: net.IPv6loopback, Port: int(port.Host)})
	if err == nil {
		g.listeners = append(g.listeners, ipv6)
		go g.acceptPublished(ipv6, dialSandbox)
	}
	return port, nil
}

func (g *Gateway) acceptPublished(listener net.Listener, dialSandbox func() (net.Conn, error)) {
	for g.ctx.Err() == nil {
		hostConn, err := listener.Accept()
		if err != nil {
			time.Sleep(acceptRetryDelay)
			continue
		}
		go g.servePublished(hostConn, dialSandbox)
	}
}

func (g *Gateway) servePublished(hostConn net.Conn, dialSandbox func() (net.Conn, error)) {
	defer hostConn.Close()
	if !g.connections.TryAcquire(1) {
		resetOnClose(hostConn)
		return
	}
	defer g.connections.Release(1)
	sandboxConn, err := dialSandbox()
	if err != nil {
		resetOnClose(hostConn)
		return
	}
	stop := context.AfterFunc(g.ctx, func() {
		_ = hostConn.Close()
		_ = sandboxConn.Close()
	})
	defer stop()
	_ = g.proxyConn(hostConn, sandboxConn, copyUninspected(hostConn))
}
