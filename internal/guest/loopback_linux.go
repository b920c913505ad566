package guest

import (
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"slices"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

const (
	loopbackIndex = 1
	// subnetPrefixLength gives the subnet 198.18.0.0/15, which RFC 2544 reserves for benchmarks.
	subnetPrefixLength = 15
)

// setUpLoopback assigns sandboxAddress to the loopback interface and routes all
// of IPv4 to it. It fails if any other interface is up.
func setUpLoopback() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return fmt.Errorf("list interfaces: %w", err)
	}
	if i := slices.IndexFunc(interfaces, isExternalAndUp); i >= 0 {
		return fmt.Errorf("interface %s is up, so traffic could bypass the gateway", interfaces[i].Name)
	}
	conn, err := netlink.Dial(unix.NETLINK_ROUTE, nil)
	if err != nil {
		return fmt.Errorf("open rtnetlink socket: %w", err)
	}
	defer conn.Close()
	if interfaces[0].Flags&net.FlagUp == 0 {
		link := unix.IfInfomsg{Index: loopbackIndex, Flags: unix.IFF_UP, Change: unix.IFF_UP}
		if err := sendNetlinkRequest(conn, unix.RTM_NEWLINK, 0, link); err != nil {
			return fmt.Errorf("set loopback interface up: %w", err)
		}
	}
	const createOrReplace = netlink.Create | netlink.Replace
	address := sandboxAddress().AsSlice()
	err = sendNetlinkRequest(conn, unix.RTM_NEWADDR, createOrReplace,
		unix.IfAddrmsg{Family: unix.AF_INET, Prefixlen: subnetPrefixLength, Index: loopbackIndex},
		netlink.Attribute{Type: unix.IFA_LOCAL, Data: address},
		netlink.Attribute{Type: unix.IFA_ADDRESS, Data: address})
	if err != nil {
		return fmt.Errorf("add address %s: %w", sandboxAddress(), err)
	}
	defaultRoute := unix.RtMsg{
		Family: unix.AF_INET, Table: unix.RT_TABLE_MAIN, Protocol: unix.RTPROT_BOOT,
		Scope: unix.RT_SCOPE_HOST, Type: unix.RTN_LOCAL,
	}
	// gVisor rejects a local default route. Hostnames still work there, because they resolve into the subnet.
	_ = sendNetlinkRequest(conn, unix.RTM_NEWROUTE, createOrReplace, defaultRoute,
		netlink.Attribute{Type: unix.RTA_OIF, Data: binary.NativeEndian.AppendUint32(nil, loopbackIndex)},
		netlink.Attribute{Type: unix.RTA_PREFSRC, Data: address})
	// Let the workload listen on ports below 1024. Container runtimes set this themselves.
	_ = os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0)
	return nil
}

func isExternalAndUp(i net.Interface) bool {
	return i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0
}

// disableInterfaces sets every interface except loopback down. A pod cannot rely
// on a NetworkPolicy, which is ignored without an enforcer and applied late with one.
func disableInterfaces() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return fmt.Errorf("list interfaces: %w", err)
	}
	conn, err := netlink.Dial(unix.NETLINK_ROUTE, nil)
	if err != nil {
		return fmt.Errorf("open rtnetlink socket: %w", err)
	}
	defer conn.Close()
	for _, i := range interfaces {
		if !isExternalAndUp(i) {
			continue
		}
		link := unix.IfInfomsg{Index: int32(i.Index), Change: unix.IFF_UP}
		if err := sendNetlinkRequest(conn, unix.RTM_NEWLINK, 0, link); err != nil {
			return fmt.Errorf("set interface %s down: %w", i.Name, err)
		}
	}
	return nil
}

// sendNetlinkRequest sends header and attributes as one message, and waits for the acknowledgement.
func sendNetlinkRequest[Header unix.IfInfomsg | unix.IfAddrmsg | unix.RtMsg](
	conn *netlink.Conn, messageType netlink.HeaderType, flags netlink.HeaderFlags,
	header Header, attributes ...netlink.Attribute,
) error {
	encodedHeader, err := binary.Append(nil, binary.NativeEndian, header)
	if err != nil {
		return err
	}
	encodedAttributes, err := netlink.MarshalAttributes(attributes)
	if err != nil {
		return err
	}
	_, err = conn.Execute(netlink.Message{
		Header: netlink.Header{Type: messageType, Flags: netlink.Request | netlink.Acknowledge | flags},
		Data:   append(encodedHeader, encodedAttributes...),
	})
	return err
}
