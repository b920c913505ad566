// Package testnet simulates remote hosts inside the tests' network
// namespace (see testkit.Main): servers with names, addresses that count as
// public, a resolver that knows them, and a CA that signs for them.
package testnet

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/cordon/cordon/internal/gateway/ca"
	"github.com/cordon/cordon/internal/testkit"
)

// Servers is the range of all servers. It is reserved for documentation. It is routed to the loopback
// without becoming an interface's address, so Cordon treats its addresses as remote.
const Servers = "203.0.113.0/24"

// getSharedResolver creates the route and the resolver that all tests of a process share.
var getSharedResolver = sync.OnceValues(func() (*resolver, error) {
	if !testkit.IsIsolated() {
		return nil, errors.New("testnet requires a private network namespace: use testkit.Main")
	}
	if err := routeToLoopback(Servers); err != nil {
		return nil, err
	}
	return startResolver()
})

func routeToLoopback(prefix string) error {
	if out, err := exec.Command("ip", "route", "replace", "local", prefix, "dev", "lo").CombinedOutput(); err != nil {
		return fmt.Errorf("ip route: %w: %s", err, out)
	}
	return nil
}

// Net is one test's servers and their CA. Tests that run in parallel must use different names.
type Net struct {
	// CAFile holds the CA's certificate, readable by anyone: a value for SSL_CERT_FILE.
	CAFile string

	t         testing.TB
	resolver  *resolver
	authority *ca.Authority
}

// New starts a network with a new CA.
func New(t testing.TB) *Net {
	t.Helper()
	testkit.RequireNamespace(t)
	testkit.RequireProgram(t, "ip")
	resolver, err := getSharedResolver()
	testkit.Must(t, err)
	authority, err := ca.NewAuthority()
	testkit.Must(t, err)
	dir, err := os.MkdirTemp("", "cordon-testnet-")
	testkit.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	n := &Net{CAFile: filepath.Join(dir, "ca.pem"), t: t, resolver: resolver, authority: authority}
	testkit.Must(t, os.Chmod(dir, 0o755))
	testkit.Must(t, os.WriteFile(n.CAFile, authority.PEM(), 0o644))
	return n
}

// Address returns the address of a name, which resolves until the test ends.
func (n *Net) Address(name string) netip.Addr {
	address, isNew := n.resolver.assignAddress(name)
	if isNew {
		n.t.Cleanup(func() { n.resolver.removeName(name) })
	}
	if !address.IsValid() {
		n.t.Fatal("testnet: no free address in " + Servers)
	}
	return address
}

// WasQueried reports whether anyone has looked the name up.
func (n *Net) WasQueried(name string) bool { return n.resolver.wasQueried(name) }

// Listen opens a port at a name's address until the test ends.
func (n *Net) Listen(name string, port uint16) net.Listener {
	n.t.Helper()
	listener, err := net.Listen("tcp", netip.AddrPortFrom(n.Address(name), port).String())
	testkit.Must(n.t, err)
	n.t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// TLS returns a server configuration for name that offers HTTP/2.
func (n *Net) TLS(name string) *tls.Config {
	n.t.Helper()
	leaf, err := n.authority.IssueCertificate(name)
	testkit.Must(n.t, err)
	return &tls.Config{Certificates: []tls.Certificate{*leaf}, NextProtos: []string{"h2", "http/1.1"}}
}

// Serve serves handler at name: HTTP on port 80, and HTTPS on 443.
func (n *Net) Serve(name string, handler http.Handler) {
	n.t.Helper()
	n.ServeOn(n.Listen(name, 80), handler)
	n.ServeOn(tls.NewListener(n.Listen(name, 443), n.TLS(name)), handler)
}

// ServeOn serves HTTP/1.1 and HTTP/2 on a listener until the test ends.
func (n *Net) ServeOn(listener net.Listener, handler http.Handler) {
	server := &http.Server{Handler: handler, Protocols: new(http.Protocols), ErrorLog: log.New(io.Discard, "", 0)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = server.Serve(listener) }()
	n.t.Cleanup(func() { _ = server.Close() })
}

// NewTextHandler returns a handler that responds to every request with text.
func NewTextHandler(text string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) })
}

// EncodePEM returns a server's certificate and then its key, for a real server to read.
func EncodePEM(t testing.TB, server *tls.Config) string {
	t.Helper()
	leaf := server.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(leaf.PrivateKey)
	testkit.Must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: leaf.Certificate[0]})) +
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
}
