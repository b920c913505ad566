package testnet

import (
	"maps"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"
)

// resolver answers DNS inside the namespace, at the address at which programs
// expect their name server. They therefore need no configuration, and no file is replaced.
type resolver struct {
	mu        sync.Mutex
	addresses map[string]netip.Addr
	queried   map[string]bool
}

func startResolver() (*resolver, error) {
	address := findNameServer()
	if !address.IsLoopback() {
		if err := routeToLoopback(netip.PrefixFrom(address, address.BitLen()).String()); err != nil {
			return nil, err
		}
	}
	conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(address, 53)))
	if err != nil {
		return nil, err
	}
	r := &resolver{addresses: map[string]netip.Addr{}, queried: map[string]bool{}}
	go r.serve(conn)
	return r, nil
}

func findNameServer() netip.Addr {
	settings, _ := os.ReadFile("/etc/resolv.conf")
	for line := range strings.Lines(string(settings)) {
		if value, found := strings.CutPrefix(line, "nameserver"); found {
			if address, err := netip.ParseAddr(strings.TrimSpace(value)); err == nil && address.Is4() {
				return address
			}
		}
	}
	return netip.MustParseAddr("127.0.0.1")
}

func (r *resolver) serve(conn *net.UDPConn) {
	for packet := make([]byte, 1500); ; {
		n, client, err := conn.ReadFromUDP(packet)
		if err != nil {
			return
		}
		var message dnsmessage.Message
		if message.Unpack(packet[:n]) != nil || len(message.Questions) != 1 {
			continue
		}
		r.fillResponse(&message)
		if reply, err := message.Pack(); err == nil {
			_, _ = conn.WriteToUDP(reply, client)
		}
	}
}

func (r *resolver) fillResponse(message *dnsmessage.Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	question := message.Questions[0]
	name := strings.ToLower(strings.TrimSuffix(question.Name.String(), "."))
	r.queried[name] = true
	message.Response, message.RecursionAvailable, message.Additionals = true, true, nil
	if address, known := r.addresses[name]; !known {
		message.RCode = dnsmessage.RCodeNameError
	} else if question.Type == dnsmessage.TypeA {
		message.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class},
			Body:   &dnsmessage.AResource{A: address.As4()},
		}}
	}
}

func (r *resolver) assignAddress(name string) (address netip.Addr, isNew bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if address, known := r.addresses[name]; known {
		return address, false
	}
	taken, all := slices.Collect(maps.Values(r.addresses)), netip.MustParsePrefix(Servers)
	for address = all.Addr().Next(); all.Contains(address.Next()); address = address.Next() {
		if !slices.Contains(taken, address) {
			r.addresses[name] = address
			return address, true
		}
	}
	return netip.Addr{}, false
}

func (r *resolver) removeName(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.addresses, name)
	delete(r.queried, name)
}

func (r *resolver) wasQueried(name string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.queried[name]
}
