package policy

import (
	"errors"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

// Localhost is the name under which a sandbox reaches ports of the host's loopback interface.
const Localhost = "localhost"

// NormalizeHost returns the canonical form of a name or an address: lower-case ASCII without a trailing dot, and an
// IPv4-mapped address as IPv4.
func NormalizeHost(host string) (string, error) {
	name, addr, err := parseHost(host)
	if addr.IsValid() {
		return addr.String(), nil
	}
	return name, err
}

// parseHost returns either a canonical name or an address.
func parseHost(host string) (name string, addr netip.Addr, err error) {
	if strings.ContainsFunc(host, func(r rune) bool { return r >= utf8.RuneSelf }) {
		host, err = idna.Lookup.ToASCII(host)
		if err != nil {
			return "", addr, errors.New("it is not a valid internationalized domain name")
		}
	}
	name = strings.ToLower(strings.TrimSuffix(host, "."))
	if resemblesAddress(name) {
		if strings.HasPrefix(name, "[") && strings.HasSuffix(name, "]") {
			name = name[1 : len(name)-1]
		}
		addr, err = netip.ParseAddr(name)
		if err != nil || addr.Zone() != "" {
			return "", netip.Addr{}, errors.New("it is not an IP address in standard notation")
		}
		return "", addr.Unmap(), nil
	}
	for label := range strings.SplitSeq(name, ".") {
		if label == "" || len(label) > 63 || len(name) > 253 || strings.ContainsFunc(label, isInvalidInLabel) {
			return "", addr, errors.New("it is not a host name")
		}
	}
	return name, addr, nil
}

// resemblesAddress reports whether resolvers treat name as an address, as they do if it ends in a number (0x7f.1).
func resemblesAddress(name string) bool {
	lastLabel := name[strings.LastIndexByte(name, '.')+1:]
	return lastLabel != "" && strings.Trim(lastLabel, "0123456789") == "" ||
		strings.HasPrefix(lastLabel, "0x") || strings.Contains(name, ":")
}

func isInvalidInLabel(r rune) bool {
	return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '-' && r != '_'
}

// FormatTarget returns HOST:PORT.
func FormatTarget(host string, port uint16) string {
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

// target is the destination of a connection. It has a name, an address, or both after DNS resolution.
type target struct {
	name string
	addr netip.Addr
	port uint16
}

func (t target) getHost() string {
	if t.name == "" {
		return t.addr.String()
	}
	return t.name
}

func (t target) String() string { return FormatTarget(t.getHost(), t.port) }

// hostPattern matches a set of hosts. Exactly one field is set.
type hostPattern struct {
	// name is a host name, ".example.com" for all its subdomains, or anyHost.
	name   string
	prefix netip.Prefix
}

const anyHost = "."

// isExact reports whether h matches exactly one name or address.
func (h hostPattern) isExact() bool { return h.prefix.IsSingleIP() || h.name != "" && h.name[0] != '.' }

// covers reports whether h matches every host that other matches.
func (h hostPattern) covers(other hostPattern) bool {
	if h.prefix.IsValid() {
		return h.prefix.Bits() <= other.prefix.Bits() && h.prefix.Contains(other.prefix.Addr())
	}
	return h.name == anyHost || h.name == other.name || !h.isExact() && strings.HasSuffix(other.name, h.name)
}

func (h hostPattern) String() string {
	switch {
	case h.prefix.IsSingleIP():
		return h.prefix.Addr().String()
	case h.prefix.IsValid():
		return h.prefix.String()
	case h.isExact():
		return h.name
	default:
		return strings.TrimSuffix("*"+h.name, anyHost)
	}
}

func parseHostPattern(input string) (hostPattern, error) {
	if input == "*" {
		return hostPattern{name: anyHost}, nil
	}
	if strings.Contains(input, "/") {
		prefix, err := netip.ParsePrefix(input)
		if err != nil {
			return hostPattern{}, errors.New("it is neither a host nor a CIDR")
		}
		prefix = prefix.Masked()
		if prefix.Addr().Is4In6() {
			prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-96)
		}
		return hostPattern{prefix: prefix}, nil
	}
	host, hasWildcard := strings.CutPrefix(input, "*.")
	name, addr, err := parseHost(host)
	switch {
	case strings.Contains(host, "*") || hasWildcard && addr.IsValid():
		return hostPattern{}, errors.New("* can only be the entire first label of a name")
	case err != nil:
		return hostPattern{}, err
	case addr.IsValid():
		return hostPattern{prefix: netip.PrefixFrom(addr, addr.BitLen())}, nil
	case hasWildcard:
		return hostPattern{name: "." + name}, nil
	default:
		return hostPattern{name: name}, nil
	}
}

// endpoint is the HOST[:PORT] of a rule.
type endpoint struct {
	hosts   hostPattern
	port    uint16 // 0 if unspecified, or with anyPort
	anyPort bool
	scheme  string // "http" or "https" if the rule is a URL
}

// toTarget returns the target at port of an endpoint that has an exact host.
func (e endpoint) toTarget(port uint16) target {
	return target{e.hosts.name, e.hosts.prefix.Addr(), port}
}

// String returns the canonical form of e, which is part of the policy digest.
func (e endpoint) String() string {
	host := e.hosts.String()
	switch {
	case e.anyPort:
		return net.JoinHostPort(host, "*")
	case e.scheme != "":
		return e.scheme + "://" + FormatTarget(host, e.port)
	case e.port != 0:
		return FormatTarget(host, e.port)
	default:
		return host
	}
}

func parseEndpoint(input string, source Source) (endpoint, error) {
	var e endpoint
	if err := e.parseText(strings.TrimSpace(input)); err != nil {
		return e, source.NewError("cannot use "+quote(input)+": "+err.Error(),
			`Write a host such as example.com, db.example.com:5432, "*.example.com" or 10.0.0.0/8. `+
				`Paths go in a rule of the form {host: example.com, paths: ["/a/**"]}.`)
	}
	return e, nil
}

func (e *endpoint) parseText(text string) error {
	if scheme, rest, ok := strings.Cut(text, "://"); ok {
		text = strings.TrimSuffix(rest, "/")
		e.scheme = strings.ToLower(scheme)
		e.port = map[string]uint16{"http": 80, "https": 443}[e.scheme]
		if e.port == 0 || strings.Contains(text, "/") {
			return errors.New("a URL here must be http or https, with no path")
		}
	}
	host, portText, err := net.SplitHostPort(text)
	if err != nil { // text has no port
		e.hosts, err = parseHostPattern(text)
		return err
	}
	e.anyPort = portText == "*"
	port, err := strconv.ParseUint(portText, 10, 16)
	if !e.anyPort && (err != nil || port == 0) {
		return errors.New("the port must be a number from 1 to 65535, or *")
	}
	e.port = uint16(port)
	e.hosts, err = parseHostPattern(host)
	return err
}
