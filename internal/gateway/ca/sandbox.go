package ca

import (
	"crypto/sha1"
	"encoding/base64"
	"encoding/binary"
	"strconv"

	"github.com/cordon/cordon/internal/engine"
)

// Paths in the sandbox.
const (
	bundlePath    = engine.RuntimeDir + "/ca.pem"
	keyStorePath  = engine.RuntimeDir + "/ca.jks"
	aptConfigPath = engine.RuntimeDir + "/apt.conf"
)

// BuildSandboxConfig returns the files and environment variables that make a sandbox's
// programs trust authority and host. If offline is true, the gateway is the only
// server that the sandbox can reach, so the system's large bundle is omitted.
func BuildSandboxConfig(authority *Authority, host HostCAs, offline bool) (files []engine.File, env []string) {
	for _, name := range bundleVariables {
		env = append(env, name+"="+bundlePath)
	}
	if offline {
		return []engine.File{{Path: bundlePath, Data: appendCertificates(authority.PEM(), host.userFiles)}}, env
	}
	bundle := appendCertificates(authority.PEM(), host.listFiles())
	files = []engine.File{
		{Path: bundlePath, Data: bundle},
		{Path: keyStorePath, Data: encodeKeyStore(bundle)},
		{Path: aptConfigPath, Data: []byte(`Acquire::https::CaInfo "` + bundlePath + "\";\n")},
	}
	env = append(env, "APT_CONFIG="+aptConfigPath, "JAVA_TOOL_OPTIONS=-Djavax.net.ssl.trustStore="+keyStorePath)
	return files, env
}

// encodeKeyStore converts a PEM bundle to JKS, the only format that every Java version reads without a password.
func encodeKeyStore(bundle []byte) []byte {
	const (
		magic          = 0xfeedfeed
		version        = 2
		trustedCertTag = 2
		headerSize     = 12
	)
	order := binary.BigEndian
	appendString := func(data []byte, s string) []byte { return append(order.AppendUint16(data, uint16(len(s))), s...) }
	store := make([]byte, headerSize, len(bundle))
	entryCount := 0
	var der []byte
	for body := range scanCertificates(bundle) {
		var err error
		der, err = base64.StdEncoding.AppendDecode(der[:0], body)
		if err != nil {
			continue
		}
		entryCount++
		store = order.AppendUint32(store, trustedCertTag)
		store = appendString(store, strconv.Itoa(entryCount)) // alias
		store = order.AppendUint64(store, 0)                  // creation date
		store = appendString(store, "X.509")
		store = order.AppendUint32(store, uint32(len(der)))
		store = append(store, der...)
	}
	order.PutUint32(store, magic)
	order.PutUint32(store[4:], version)
	order.PutUint32(store[8:], uint32(entryCount))
	// The checksum covers Java's default password in UTF-16, a salt that the format fixes, and the content.
	checksum := sha1.New()
	checksum.Write([]byte("\x00c\x00h\x00a\x00n\x00g\x00e\x00i\x00t" + "Mighty Aphrodite"))
	checksum.Write(store)
	return checksum.Sum(store)
}
