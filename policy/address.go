package policy

import (
	"net/netip"
	"slices"
)

// addressClass determines how specific an allow rule must be to permit an address.
type addressClass uint8

const (
	classPublic     addressClass = iota // any matching rule
	classPrivate                        // a rule for the exact name, or for an address or CIDR
	classRestricted                     // a rule for exactly that address
)

// unwrapIPv4 returns the IPv4 address that addr is translated or tunnelled to, or else addr without its zone.
func unwrapIPv4(addr netip.Addr) netip.Addr {
	addr = addr.WithZone("").Unmap()
	if !addr.Is6() || addr.IsLoopback() || addr.IsUnspecified() {
		return addr
	}
	octets := addr.As16()
	switch [12]byte(octets[:12]) {
	case [12]byte{0, 0x64, 0xff, 0x9b}, // NAT64
		[12]byte{0, 0x64, 0xff, 0x9b, 0, 1}, // NAT64 for local use
		[12]byte{8: 0xff, 9: 0xff},          // IPv4-translated
		[12]byte{}:                          // IPv4-compatible
		return netip.AddrFrom4([4]byte(octets[12:]))
	}
	if octets[0] == 0x20 && octets[1] == 0x02 { // 6to4
		return netip.AddrFrom4([4]byte(octets[2:6]))
	}
	return addr
}

// classifyAddress returns the class of addr and a description for messages. localAddrs are the host's addresses.
func classifyAddress(addr netip.Addr, localAddrs []netip.Addr) (addressClass, string) {
	addr = unwrapIPv4(addr)
	switch {
	case isLoopback(addr):
		return classRestricted, "a loopback address"
	case isMetadata(addr):
		return classRestricted, "a cloud metadata address"
	case addr.IsLinkLocalUnicast():
		return classRestricted, "a link-local address"
	case !addr.IsGlobalUnicast():
		return classRestricted, "not a unicast address"
	case slices.ContainsFunc(localAddrs, func(local netip.Addr) bool { return unwrapIPv4(local) == addr }):
		return classRestricted, "an address of this machine"
	case isPrivate(addr):
		return classPrivate, "a private address"
	default:
		return classPublic, "a public address"
	}
}

// isLoopback includes 0.0.0.0/8 and ::, which also connect to the local host.
func isLoopback(addr netip.Addr) bool {
	return addr.IsLoopback() || addr.IsUnspecified() || addr.Is4() && addr.As4()[0] == 0
}

// isLocalhost reports whether addr is 127.0.0.1 or ::1.
func isLocalhost(addr netip.Addr) bool {
	return addr == netip.AddrFrom4([4]byte{127, 0, 0, 1}) || addr == netip.IPv6Loopback()
}

func isMetadata(addr netip.Addr) bool {
	if addr.Is4() {
		switch addr.As4() {
		case [4]byte{169, 254, 169, 254}, // most clouds
			[4]byte{100, 100, 100, 200}, // Alibaba
			[4]byte{168, 63, 129, 16},   // Azure
			[4]byte{192, 0, 0, 192}:     // Oracle
			return true
		}
		return false
	}
	octets := addr.As16()
	prefix := [4]byte(octets[:4])
	return prefix == [4]byte{0xfd, 0, 0x0e, 0xc2} || prefix == [4]byte{0xfd, 0x20, 0, 0xce} // AWS, Google
}

func isPrivate(addr netip.Addr) bool {
	if addr.Is6() {
		octets := addr.As16()
		return octets[0]&0xe0 != 0x20 || [4]byte(octets[:4]) == [4]byte{0x20, 1} // outside 2000::/3, or Teredo
	}
	octets := addr.As4()
	return addr.IsPrivate() ||
		octets[0] == 100 && octets[1]&0xc0 == 64 || // shared address space, which VPNs use
		octets[0] == 198 && octets[1]&0xfe == 18 || // benchmarking
		octets[0] == 192 && octets[1] == 0 && octets[2] == 0 || // IETF protocol assignments
		octets[0] >= 240 // reserved
}
