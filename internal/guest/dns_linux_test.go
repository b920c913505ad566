package guest

import (
	"net/netip"
	"strconv"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

// queryResolver returns the response code for a question, and the address in the answer if there is one.
func queryResolver(t *testing.T, r *fakeIPResolver, name string, qtype dnsmessage.Type) (dnsmessage.RCode, string) {
	t.Helper()
	question := dnsmessage.Question{Name: dnsmessage.MustNewName(name), Type: qtype, Class: dnsmessage.ClassINET}
	query, err := (&dnsmessage.Message{ID: 7, Questions: []dnsmessage.Question{question}}).Pack()
	requireNoError(t, err)
	var response dnsmessage.Message
	requireNoError(t, response.Unpack(r.handleQuery(query)))
	if response.ID != 7 || !response.Response {
		t.Fatalf("got header %+v, expected a response with ID 7", response.Header)
	}
	if len(response.Answers) == 0 {
		return response.RCode, ""
	}
	return response.RCode, netip.AddrFrom4(response.Answers[0].Body.(*dnsmessage.AResource).A).String()
}

func TestResolverAssignsOneAddressPerHostname(t *testing.T) {
	var resolver fakeIPResolver
	for _, test := range []struct {
		name    string
		qtype   dnsmessage.Type
		code    dnsmessage.RCode
		address string
	}{
		{"a.test.", dnsmessage.TypeA, dnsmessage.RCodeSuccess, "198.18.0.2"},
		{"A.Test.", dnsmessage.TypeA, dnsmessage.RCodeSuccess, "198.18.0.2"},
		{"c.test.", dnsmessage.TypeAAAA, dnsmessage.RCodeSuccess, ""},
		{"app.localhost.", dnsmessage.TypeA, dnsmessage.RCodeSuccess, "127.0.0.1"},
		{"notlocalhost.", dnsmessage.TypeA, dnsmessage.RCodeSuccess, "198.18.0.3"},
		{"2.0.18.198.in-addr.arpa.", dnsmessage.TypePTR, dnsmessage.RCodeNameError, ""},
		{".", dnsmessage.TypeA, dnsmessage.RCodeNameError, ""},
	} {
		code, address := queryResolver(t, &resolver, test.name, test.qtype)
		if code != test.code || address != test.address {
			t.Errorf("%s: got %v %q, expected %v %q", test.name, code, address, test.code, test.address)
		}
	}
	for address, expected := range map[string]string{
		"198.18.0.1": "198.18.0.1", "198.18.0.2": "a.test", "198.18.0.3": "notlocalhost", "198.18.0.4": "198.18.0.4",
	} {
		if actual := resolver.lookupHostname(netip.MustParseAddr(address)); actual != expected {
			t.Errorf("%s: got %q, expected %q", address, actual, expected)
		}
	}
}

func TestResolverLimitsHostnameCount(t *testing.T) {
	var resolver fakeIPResolver
	for i := range maxHostnames {
		resolver.assignAddress(strconv.Itoa(i))
	}
	for name, expected := range map[string]dnsmessage.RCode{
		"0.": dnsmessage.RCodeSuccess, "new.test.": dnsmessage.RCodeRefused,
	} {
		if code, _ := queryResolver(t, &resolver, name, dnsmessage.TypeA); code != expected {
			t.Errorf("%s: got %v, expected %v", name, code, expected)
		}
	}
}

func TestResolverIgnoresPacketsThatAreNotQueries(t *testing.T) {
	response, err := (&dnsmessage.Message{Response: true}).Pack()
	requireNoError(t, err)
	for _, packet := range [][]byte{nil, {1, 2, 3}, response} {
		if reply := new(fakeIPResolver).handleQuery(packet); reply != nil {
			t.Errorf("%x: got the reply %x", packet, reply)
		}
	}
}
