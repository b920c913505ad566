package docker

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
)

func TestReadContextEndpoint(t *testing.T) {
	t.Parallel()
	storeDir := t.TempDir()
	id := fmt.Sprintf("%x", sha256.Sum256([]byte("remote")))
	expected := endpoint{Host: "tcp://daemon.test:2376", Certificates: filepath.Join(storeDir, "tls", id, "docker")}
	testkit.Must(t, os.MkdirAll(expected.Certificates, 0o700))
	testkit.Must(t, os.MkdirAll(filepath.Join(storeDir, "meta", id), 0o700))
	metadata := `{"Endpoints":{"docker":{"Host":"tcp://daemon.test:2376"}}}`
	testkit.Must(t, os.WriteFile(filepath.Join(storeDir, "meta", id, "meta.json"), []byte(metadata), 0o600))

	if actual, err := readContextEndpoint(storeDir, "remote"); err != nil || actual != expected {
		t.Errorf("endpoint = %+v, %v; expected %+v", actual, err, expected)
	}
	if _, err := readContextEndpoint(storeDir, "absent"); err == nil {
		t.Error("an absent context was accepted")
	}
}

func TestReadMessages(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		input, expectedID, expectedLog string
		expectsError                   bool
	}{
		"empty":     {},
		"last ID":   {`{"aux":{"ID":"a"}}{"aux":{"ID":"b"}}{"stream":"done"}`, "b", "done", false},
		"error":     {`{"stream":"step"}{"aux":{"ID":"a"}}{"error":"failed"}`, "", "step", true},
		"truncated": {`{"aux":{"ID":"a"}}{"stream`, "", "", true},
	} {
		var log strings.Builder
		id, err := readMessages(io.NopCloser(strings.NewReader(test.input)), &log)
		if id != test.expectedID || log.String() != test.expectedLog || (err != nil) != test.expectsError {
			t.Errorf("%s: ID = %q, log = %q, error = %v; expected %+v", name, id, log.String(), err, test)
		}
	}
}
