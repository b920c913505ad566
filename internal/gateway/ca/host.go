package ca

import (
	"bytes"
	"crypto/x509"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"slices"
)

const (
	pemHeader      = "-----BEGIN CERTIFICATE-----"
	pemFooter      = "-----END CERTIFICATE-----"
	systemCertDir  = "/etc/ssl/certs"
	maxBundleBytes = 16 << 20
)

// bundleVariables are the environment variables that point various tools at a CA
// bundle. They are read on the host and set in the sandbox.
var bundleVariables = []string{
	"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT",
	"CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "DENO_CERT", "NIX_SSL_CERT_FILE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
}

// systemBundlePaths are the locations of the system's bundle in various distributions.
var systemBundlePaths = []string{
	systemCertDir + "/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
	"/etc/ssl/cert.pem",
}

// HostCAs holds the paths of the files with the CAs that the host trusts.
type HostCAs struct {
	systemBundle string
	// userFiles are the other files, which the user's configuration names.
	userFiles []string
}

// FindHostCAs locates the system's bundle, the files that the variables in getenv name, and
// extraFiles. It skips duplicates, and anything but a regular file of at most maxBundleBytes.
func FindHostCAs(getenv func(string) string, extraFiles ...string) HostCAs {
	var seen []os.FileInfo
	addIfUsable := func(path string) bool {
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() || info.Size() > maxBundleBytes {
			return false
		}
		if slices.ContainsFunc(seen, func(other os.FileInfo) bool { return os.SameFile(other, info) }) {
			return false
		}
		seen = append(seen, info)
		return true
	}
	var host HostCAs
	if i := slices.IndexFunc(systemBundlePaths, addIfUsable); i >= 0 {
		host.systemBundle = systemBundlePaths[i]
	}
	for _, path := range slices.Compact(append(listConfiguredFiles(getenv), extraFiles...)) {
		if path != "" && addIfUsable(path) {
			host.userFiles = append(host.userFiles, path)
		}
	}
	return host
}

// listConfiguredFiles returns the values of bundleVariables, and the entries of each directory in SSL_CERT_DIR.
func listConfiguredFiles(getenv func(string) string) []string {
	var paths []string
	for _, name := range bundleVariables {
		paths = append(paths, getenv(name))
	}
	for _, dir := range filepath.SplitList(getenv("SSL_CERT_DIR")) {
		if filepath.Clean(dir) == systemCertDir {
			continue // the system's bundle holds the same certificates
		}
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// LoadPool returns the root CAs with which the gateway verifies upstream servers.
func (h HostCAs) LoadPool() *x509.CertPool {
	pool := x509.NewCertPool()
	if runtime.GOOS == "darwin" {
		if keychain, err := x509.SystemCertPool(); err == nil {
			pool = keychain
		}
	}
	pool.AppendCertsFromPEM(appendCertificates(nil, h.listFiles()))
	return pool
}

func (h HostCAs) listFiles() []string { return append(slices.Clip(h.userFiles), h.systemBundle) }

// appendCertificates appends each distinct certificate in the PEM files at paths to bundle.
// It copies nothing else, since such a file may also hold a private key.
func appendCertificates(bundle []byte, paths []string) []byte {
	seen := map[string]bool{}
	for _, path := range paths {
		data, _ := os.ReadFile(path) // tools also ignore an unreadable file
		bundle = slices.Grow(bundle, len(data))
		for body := range scanCertificates(data) {
			// A certificate ends in its signature, which is unique.
			signature := body[max(0, len(body)-64):]
			if seen[string(signature)] {
				continue
			}
			seen[string(signature)] = true
			bundle = append(bundle, pemHeader...)
			bundle = append(bundle, body...)
			bundle = append(bundle, pemFooter+"\n"...)
		}
	}
	return bundle
}

// scanCertificates yields the base64 body of each certificate in data, which is PEM, without decoding it.
func scanCertificates(data []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for {
			_, rest, found := bytes.Cut(data, []byte(pemHeader))
			end := bytes.IndexByte(rest, '-')
			if !found || end < 0 {
				return
			}
			data = rest[end:]
			if bytes.HasPrefix(data, []byte(pemFooter)) && !yield(rest[:end]) {
				return
			}
		}
	}
}
