package guest

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// The nftables registers into which matchOutboundTCP loads the address of the redirect listener.
const (
	addressRegister = 1
	portRegister    = 2
)

// installRedirect adds an nftables rule that redirects outbound TCP to redirectPort.
// It returns the function that recovers the destination of a redirected connection.
func installRedirect() (destinationFunc, error) {
	conn, err := nftables.New(nftables.AsLasting())
	if err != nil {
		return nil, fmt.Errorf("open nftables socket: %w", err)
	}
	// Closing the socket blocks for several milliseconds while the kernel cleans up.
	defer func() { go conn.CloseLasting() }() //nolint:errcheck // nothing depends on the result
	if err := addTProxyRule(conn); err == nil {
		return getLocalAddress, nil
	}
	if err := addDNATRule(conn); err != nil {
		return nil, fmt.Errorf("add DNAT rule: %w", err)
	}
	return getOriginalDestination, nil
}

func addTProxyRule(conn *nftables.Conn) error {
	return addRule(conn, nftables.ChainTypeFilter, nftables.ChainHookPrerouting, &expr.TProxy{
		Family: unix.NFPROTO_IPV4, TableFamily: unix.NFPROTO_IPV4, RegAddr: addressRegister, RegPort: portRegister,
	})
}

// addDNATRule is the fallback for kernels without tproxy. It adds the overhead of connection tracking.
func addDNATRule(conn *nftables.Conn) error {
	return addRule(conn, nftables.ChainTypeNAT, nftables.ChainHookOutput, &expr.NAT{
		Type: expr.NATTypeDestNAT, Family: unix.NFPROTO_IPV4, RegAddrMin: addressRegister, RegProtoMin: portRegister,
	})
}

func addRule(conn *nftables.Conn, chainType nftables.ChainType, hook *nftables.ChainHook, action expr.Any) error {
	table := conn.AddTable(&nftables.Table{Family: nftables.TableFamilyIPv4, Name: "cordon"})
	chain := conn.AddChain(&nftables.Chain{
		Table: table, Name: "outbound", Type: chainType, Hooknum: hook, Priority: nftables.ChainPriorityNATDest,
	})
	conn.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: append(matchOutboundTCP(), action)})
	return conn.Flush()
}

// matchOutboundTCP matches TCP to any address except 127.0.0.0/8 and sandboxAddress, which receives the replies.
func matchOutboundTCP() []expr.Any {
	const destinationOffset = 16 // in the IPv4 header
	address := sandboxAddress().AsSlice()
	return []expr.Any{
		&expr.Payload{
			DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: destinationOffset, Len: net.IPv4len,
		},
		&expr.Cmp{Register: 1, Op: expr.CmpOpNeq, Data: []byte{127}},
		&expr.Cmp{Register: 1, Op: expr.CmpOpNeq, Data: address},
		&expr.Meta{Register: 1, Key: expr.MetaKeyL4PROTO},
		&expr.Cmp{Register: 1, Op: expr.CmpOpEq, Data: []byte{unix.IPPROTO_TCP}},
		&expr.Immediate{Register: addressRegister, Data: address},
		&expr.Immediate{Register: portRegister, Data: binary.BigEndian.AppendUint16(nil, redirectPort)},
	}
}

// getOriginalDestination returns the destination of conn before DNAT, or the zero value on failure.
func getOriginalDestination(conn *net.TCPConn) (destination netip.AddrPort) {
	_ = withFD(conn, func(fd int) error {
		// The option is a sockaddr_in. This getter is used only because its buffer is large enough.
		option, err := unix.GetsockoptIPv6Mreq(fd, unix.SOL_IP, unix.SO_ORIGINAL_DST)
		if err != nil {
			return err
		}
		address := netip.AddrFrom4([4]byte(option.Multiaddr[4:8]))
		destination = netip.AddrPortFrom(address, binary.BigEndian.Uint16(option.Multiaddr[2:4]))
		return nil
	})
	return destination
}
