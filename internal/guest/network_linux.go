package guest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/wire"
)

const (
	dnsPort = 53
	// redirectPort receives every outbound connection. Workloads do not use port 1.
	redirectPort = 1
	// acceptRetryDelay is the delay after a failed accept, such as one with EMFILE.
	acceptRetryDelay = 10 * time.Millisecond
)

func sandboxAddress() netip.Addr { return netip.MustParseAddr(wire.ResolverAddress) }

func loopbackAddresses() []netip.Addr {
	return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
}

// forwarder passes the workload's outbound connections to the host.
type forwarder struct {
	server    *wire.Server
	hostPorts []uint16
	resolver  fakeIPResolver
}

// setUpNetwork configures the loopback interface and starts the DNS, TCP and call listeners.
func setUpNetwork(server *wire.Server, setup wire.Config) error {
	f := &forwarder{server: server, hostPorts: setup.HostPorts}
	if err := setUpLoopback(); err != nil {
		return err
	}
	dnsConn, err := net.ListenUDP("udp4", net.UDPAddrFromAddrPort(netip.AddrPortFrom(sandboxAddress(), dnsPort)))
	if err != nil {
		return fmt.Errorf("start DNS server: %w", err)
	}
	go f.serveDNS(dnsConn)
	var wildcardPorts []uint16
	if err := f.redirectAllPorts(); err != nil {
		// Without nftables, as under gVisor, listen on each port that policy may allow.
		wildcardPorts = sortedUnique(setup.AllowedPorts)
	}
	for _, port := range wildcardPorts {
		if _, err := f.startListener(netip.IPv4Unspecified(), port, getLocalAddress); err != nil {
			return fmt.Errorf("forward allowed port %d: %w", port, err)
		}
	}
	for _, port := range sortedUnique(setup.HostPorts) {
		for _, address := range loopbackAddresses() {
			_, err := f.startListener(address, port, getLocalAddress)
			// IPv6 may be disabled, and a wildcard listener already covers 127.0.0.1.
			if err != nil && address.Is4() && !slices.Contains(wildcardPorts, port) {
				return fmt.Errorf("forward host port %d: %w", port, err)
			}
		}
	}
	return startCallListener(server)
}

func sortedUnique(ports []uint16) []uint16 {
	return slices.Compact(slices.Sorted(slices.Values(ports)))
}

// redirectAllPorts redirects TCP to any external address and port to one listener.
func (f *forwarder) redirectAllPorts() error {
	getDestination, err := installRedirect()
	if err != nil {
		return err
	}
	listener, err := f.startListener(sandboxAddress(), redirectPort, getDestination)
	if err != nil {
		return err
	}
	return withFD(listener, func(fd int) error { return unix.SetsockoptInt(fd, unix.SOL_IP, unix.IP_TRANSPARENT, 1) })
}

// destinationFunc returns the address that the client of an accepted connection dialed.
type destinationFunc func(*net.TCPConn) netip.AddrPort

func getLocalAddress(conn *net.TCPConn) netip.AddrPort {
	return conn.LocalAddr().(*net.TCPAddr).AddrPort()
}

// startListener listens on address and port, and forwards each accepted connection.
func (f *forwarder) startListener(
	address netip.Addr, port uint16, getDestination destinationFunc,
) (*net.TCPListener, error) {
	network := "tcp4"
	if address.Is6() {
		network = "tcp6"
	}
	config := net.ListenConfig{KeepAlive: -1}
	config.SetMultipathTCP(false) // MPTCP needs a second socket, and lacks some socket options
	listener, err := config.Listen(context.Background(), network, netip.AddrPortFrom(address, port).String())
	if err != nil {
		return nil, err
	}
	tcpListener := listener.(*net.TCPListener)
	go acceptLoop(tcpListener.AcceptTCP, func(conn *net.TCPConn) { f.forwardConn(conn, getDestination(conn)) })
	return tcpListener, nil
}

// forwardConn passes conn to the host, or resets it if destination is inside the sandbox.
func (f *forwarder) forwardConn(conn *net.TCPConn, destination netip.AddrPort) {
	switch address := destination.Addr().Unmap(); {
	case address.IsLoopback() && slices.Contains(f.hostPorts, destination.Port()):
		f.server.ForwardConnection(conn, "localhost", destination.Port())
	case address.Is4() && !address.IsLoopback() && address != sandboxAddress():
		f.server.ForwardConnection(conn, f.resolver.lookupHostname(address), destination.Port())
	default:
		_ = conn.SetLinger(0)
		_ = conn.Close()
	}
}

func (f *forwarder) serveDNS(conn *net.UDPConn) {
	buffer := make([]byte, 1500)
	for {
		size, client, err := conn.ReadFromUDPAddrPort(buffer)
		if err != nil {
			continue
		}
		response := f.resolver.handleQuery(buffer[:size])
		if response != nil {
			_, _ = conn.WriteToUDPAddrPort(response, client)
		}
	}
}

// acceptLoop calls handle in a new goroutine for each accepted connection. It never returns.
func acceptLoop[Conn any](accept func() (Conn, error), handle func(Conn)) {
	for {
		conn, err := accept()
		if err != nil {
			time.Sleep(acceptRetryDelay)
			continue
		}
		go handle(conn)
	}
}

// dialLoopback connects to port on 127.0.0.1 or else ::1. If both fail, it returns the IPv4 error.
func dialLoopback(port uint16) (*net.TCPConn, error) {
	var errs []error
	for _, address := range loopbackAddresses() {
		conn, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(netip.AddrPortFrom(address, port)))
		if err == nil {
			return conn, nil
		}
		errs = append(errs, err)
	}
	return nil, errs[0]
}

// withFD calls fn with the file descriptor of conn.
func withFD(conn syscall.Conn, fn func(fd int) error) error {
	rawConn, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var fnErr error
	err = rawConn.Control(func(fd uintptr) { fnErr = fn(int(fd)) })
	return errors.Join(err, fnErr)
}
