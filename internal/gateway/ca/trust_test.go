package ca

import (
	"bytes"
	"crypto/x509"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func newTestAuthority(t *testing.T) *Authority {
	t.Helper()
	authority, err := NewAuthority()
	if err != nil {
		t.Fatal(err)
	}
	return authority
}

func writeFile(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestLeafIsValidOnlyForItsHostAndAuthority(t *testing.T) {
	authority := newTestAuthority(t)
	for _, tc := range []struct {
		name, host, verifiedHost string
		root                     *Authority
		clockOffset              time.Duration
		isValid                  bool
	}{
		{"DNS name", "a.test", "a.test", authority, 0, true},
		{"IPv4 address", "192.0.2.1", "192.0.2.1", authority, 0, true},
		{"IPv6 address", "2001:db8::1", "2001:db8::1", authority, 0, true},
		{"localhost by IPv4", "localhost", "127.0.0.1", authority, 0, true},
		{"localhost by IPv6", "localhost", "::1", authority, 0, true},
		{"clock that is behind", "a.test", "a.test", authority, -23 * time.Hour, true},
		{"other name", "a.test", "b.test", authority, 0, false},
		{"other run's CA", "a.test", "a.test", newTestAuthority(t), 0, false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			leaf, err := authority.IssueCertificate(tc.host)
			if err != nil {
				t.Fatal(err)
			}
			certificate, err := x509.ParseCertificate(leaf.Certificate[0])
			if err != nil {
				t.Fatal(err)
			}
			roots := HostCAs{userFiles: []string{writeFile(t, t.TempDir(), "ca.pem", string(tc.root.PEM()))}}
			_, err = certificate.Verify(x509.VerifyOptions{
				DNSName: tc.verifiedHost, Roots: roots.LoadPool(), CurrentTime: time.Now().Add(tc.clockOffset),
			})
			if (err == nil) != tc.isValid {
				t.Errorf("Verify returned %v, expected validity %t", err, tc.isValid)
			}
		})
	}
}

func TestAppendCertificatesCopiesOnlyDistinctCertificates(t *testing.T) {
	first, second := string(newTestAuthority(t).PEM()), string(newTestAuthority(t).PEM())
	const key = "-----BEGIN PRIVATE KEY-----\nbWFkZS11cA==\n-----END PRIVATE KEY-----\n"
	for _, tc := range []struct{ name, content, expected string }{
		{"two certificates", first + second, first + second},
		{"duplicate", first + second + first, first + second},
		{"private key and comment", key + "# comment\n" + first + key, first},
		{"unterminated certificate", pemHeader + "\nAAAA\n" + key + first, first},
		{"no PEM", "text", ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			dir := t.TempDir()
			paths := []string{filepath.Join(dir, "missing"), writeFile(t, dir, "ca.pem", tc.content)}
			if actual := string(appendCertificates(nil, paths)); actual != tc.expected {
				t.Errorf("bundle = %q, expected %q", actual, tc.expected)
			}
		})
	}
}

func TestFindHostCAsListsEachConfiguredFileOnce(t *testing.T) {
	dir, certDir := t.TempDir(), t.TempDir()
	named := writeFile(t, dir, "named.pem", "")
	extra := writeFile(t, dir, "extra.pem", "")
	inCertDir := writeFile(t, certDir, "entry.pem", "")
	env := map[string]string{
		"SSL_CERT_FILE": named, "PIP_CERT": named, "DENO_CERT": dir, "AWS_CA_BUNDLE": filepath.Join(dir, "missing"),
		"SSL_CERT_DIR": systemCertDir + ":" + certDir,
	}
	host := FindHostCAs(func(name string) string { return env[name] }, extra, "")
	if expected := []string{named, inCertDir, extra}; !slices.Equal(host.userFiles, expected) {
		t.Errorf("userFiles = %q, expected %q", host.userFiles, expected)
	}
}

func TestSandboxConfigOmitsTheSystemBundleOnlyWhenOffline(t *testing.T) {
	authority, user, system := newTestAuthority(t), newTestAuthority(t), newTestAuthority(t)
	dir := t.TempDir()
	host := HostCAs{
		systemBundle: writeFile(t, dir, "system.pem", string(system.PEM())),
		userFiles:    []string{writeFile(t, dir, "user.pem", string(user.PEM()))},
	}
	files, env := BuildSandboxConfig(authority, host, true)
	if len(files) != 1 || !bytes.Equal(files[0].Data, slices.Concat(authority.PEM(), user.PEM())) {
		t.Errorf("offline files = %q, expected one bundle of the run's and the user's CA", files)
	}
	if strings.Contains(strings.Join(env, " "), keyStorePath) {
		t.Errorf("offline env %q names a file that does not exist", env)
	}

	files, _ = BuildSandboxConfig(authority, host, false)
	if !bytes.Equal(files[0].Data, slices.Concat(authority.PEM(), user.PEM(), system.PEM())) {
		t.Errorf("online bundle = %q, expected all three CAs", files[0].Data)
	}
	keyStore := files[1].Data
	if count := binary.BigEndian.Uint32(keyStore[8:]); count != 3 || !bytes.Contains(keyStore, system.certificate.Raw) {
		t.Errorf("key store has %d entries, expected 3 that include the system's CA", count)
	}
}
