package guest

import (
	"encoding/binary"
	"net/netip"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"
)

const (
	// maxHostnames is the maximum number of distinct names that one sandbox can resolve.
	maxHostnames = 32768
	// firstFakeIP is 198.18.0.2, the address after sandboxAddress.
	firstFakeIP = 198<<24 | 18<<16 | 2
	// recordTTL is in seconds. A name's address never changes.
	recordTTL = 3600
)

// fakeIPResolver assigns each hostname a unique IPv4 address, so that a connection's
// destination address identifies the hostname. No DNS query leaves the sandbox.
type fakeIPResolver struct {
	mu        sync.Mutex
	indexes   map[string]uint32 // into hostnames
	hostnames []string          // hostnames[i] has the address firstFakeIP + i
}

// assignAddress returns the address of hostname. ok is false if hostname is new and maxHostnames is reached.
func (r *fakeIPResolver) assignAddress(hostname string) (address [4]byte, ok bool) {
	if hostname == "localhost" || strings.HasSuffix(hostname, ".localhost") {
		return [4]byte{127, 0, 0, 1}, true
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	index, exists := r.indexes[hostname]
	if !exists {
		if len(r.hostnames) == maxHostnames {
			return address, false
		}
		if r.indexes == nil {
			r.indexes = map[string]uint32{}
		}
		index = uint32(len(r.hostnames))
		r.indexes[hostname] = index
		r.hostnames = append(r.hostnames, hostname)
	}
	binary.BigEndian.PutUint32(address[:], firstFakeIP+index)
	return address, true
}

// lookupHostname returns the hostname to which the IPv4 address is assigned, or else address as a literal.
func (r *fakeIPResolver) lookupHostname(address netip.Addr) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if index := binary.BigEndian.Uint32(address.AsSlice()) - firstFakeIP; index < uint32(len(r.hostnames)) {
		return r.hostnames[index]
	}
	return address.String()
}

// handleQuery returns the DNS response to packet, or nil if packet is not a query.
func (r *fakeIPResolver) handleQuery(packet []byte) []byte {
	var parser dnsmessage.Parser
	header, err := parser.Start(packet)
	if err != nil || header.Response {
		return nil
	}
	response := dnsmessage.Message{
		ID: header.ID, Response: true, Authoritative: true,
		RecursionDesired: header.RecursionDesired, RecursionAvailable: true,
	}
	question, err := parser.Question()
	if err != nil {
		response.RCode = dnsmessage.RCodeFormatError
	} else {
		response.Questions = []dnsmessage.Question{question}
		response.Answers, response.RCode = r.answerQuestion(question)
	}
	encoded, _ := response.Pack()
	return encoded
}

func (r *fakeIPResolver) answerQuestion(question dnsmessage.Question) ([]dnsmessage.Resource, dnsmessage.RCode) {
	hostname := strings.ToLower(strings.TrimSuffix(question.Name.String(), "."))
	switch {
	case hostname == "" || question.Type == dnsmessage.TypePTR:
		return nil, dnsmessage.RCodeNameError
	case question.Type != dnsmessage.TypeA || question.Class != dnsmessage.ClassINET:
		return nil, dnsmessage.RCodeSuccess
	}
	address, ok := r.assignAddress(hostname)
	if !ok {
		return nil, dnsmessage.RCodeRefused
	}
	return []dnsmessage.Resource{{
		Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: recordTTL},
		Body:   &dnsmessage.AResource{A: address},
	}}, dnsmessage.RCodeSuccess
}
