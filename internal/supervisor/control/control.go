// Package control implements the Unix socket on which a run's supervisor accepts requests from other processes.
//
// A connection carries one JSON Request and one newline-terminated JSON Reply. The JSON keys must not change, because
// the supervisor of a live run may be an earlier release.
package control

import (
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/cordon/cordon/sandbox/api"
)

// Method is the operation that a Request invokes.
type Method string

// The methods. After the reply to Exec or Attach, the connection carries the guest protocol.
const (
	Stop    Method = "stop"
	Pause   Method = "pause"
	Resume  Method = "resume"
	Approve Method = "approve"
	Deny    Method = "deny"
	Say     Method = "say"
	Exec    Method = "exec"
	Attach  Method = "attach"
)

// Request is one request to a supervisor.
type Request struct {
	Method Method `json:"Verb"`
	// Text is the method's argument, such as the prompt for Say.
	Text string `json:"Text"`
}

// Reply is a supervisor's response to a Request.
type Reply struct {
	// Error is the handler's error, or nil.
	Error *api.Error `json:"Refusal"`
	// Text is the question that Approve or Deny answered.
	Text string `json:"Text"`
	// HasTerminal is set if the workload has a terminal.
	HasTerminal bool `json:"Terminal"`
}

const (
	socketName = "control"
	// maxSocketPathLength is below the size of sun_path, which is 108 on Linux and 104 on macOS.
	maxSocketPathLength = 100
)

// getSocketAddress returns the address of the socket in runDir. If that path is too long, the address leads through
// a temporary symlink, which cleanup removes.
func getSocketAddress(runDir string) (address *net.UnixAddr, cleanup func(), err error) {
	socketPath := filepath.Join(runDir, socketName)
	if len(socketPath) <= maxSocketPathLength {
		return &net.UnixAddr{Net: "unix", Name: socketPath}, func() {}, nil
	}
	tempDir, err := os.MkdirTemp("/tmp", "cordon-") // TMPDIR may be long too
	if err != nil {
		return nil, nil, fmt.Errorf("shorten socket path %s: %w", socketPath, err)
	}
	cleanup = func() { _ = os.RemoveAll(tempDir) }
	linkPath := filepath.Join(tempDir, "run")
	if err := os.Symlink(runDir, linkPath); err != nil {
		cleanup()
		return nil, nil, fmt.Errorf("shorten socket path %s: %w", socketPath, err)
	}
	return &net.UnixAddr{Net: "unix", Name: filepath.Join(linkPath, socketName)}, cleanup, nil
}
