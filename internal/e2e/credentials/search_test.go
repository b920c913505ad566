//go:build linux

package credentials

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
)

// archiveCommand writes the home directory and the workspace to stdout. The Go build cache has only object files.
const archiveCommand = `tar -cf - --exclude=go-build --exclude=.local/state/cordon "$HOME" "$PWD" 2>/dev/null`

// findPassword returns the members of a tar archive that contain the password in their name, link target or content.
func findPassword(t *testing.T, archive string) (paths []string) {
	t.Helper()
	reader := tar.NewReader(strings.NewReader(archive))
	for memberCount := 0; ; memberCount++ {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) && memberCount > 0 {
			return paths
		}
		testkit.Must(t, err)
		content, err := io.ReadAll(reader)
		testkit.Must(t, err)
		if containsPassword([]byte(header.Name+"\n"+header.Linkname)) || containsPassword(content) {
			paths = append(paths, header.Name)
		}
	}
}

// containsPassword searches data as plain text, hexadecimal and base64, and inside gzip, zlib and zip streams.
func containsPassword(data []byte) bool {
	encodings := []string{password, hex.EncodeToString([]byte(password))}
	for offset := range 3 {
		encodings = append(encodings, base64.StdEncoding.EncodeToString([]byte(password[offset:offset+12])))
	}
	if slices.ContainsFunc(encodings, func(encoded string) bool { return bytes.Contains(data, []byte(encoded)) }) {
		return true
	}
	var streams []io.Reader
	if stream, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		streams = append(streams, stream)
	}
	if stream, err := zlib.NewReader(bytes.NewReader(data)); err == nil {
		streams = append(streams, stream)
	}
	if archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data))); err == nil {
		for _, member := range archive.File {
			if stream, err := member.Open(); err == nil {
				streams = append(streams, stream)
			}
		}
	}
	return slices.ContainsFunc(streams, func(stream io.Reader) bool {
		decompressed, _ := io.ReadAll(stream) // a truncated stream is searched as far as it decodes
		return containsPassword(decompressed)
	})
}
