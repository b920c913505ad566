// Package gateway is the egress proxy, and a sandbox's only route to the network.
// It receives each connection with the host name that the workload resolved,
// evaluates the policy, and dials the upstream server. It also keeps secrets on
// the host and injects them into requests.
//
// As in Envoy, "downstream" is the sandbox's side and "upstream" the server's.
// A connection is either tunneled, with its bytes unchanged, or intercepted:
// the gateway terminates TLS and proxies each HTTP request.
package gateway

import (
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/environ"
	"github.com/cordon/cordon/internal/gateway/ca"
	"github.com/cordon/cordon/internal/gateway/secret"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

// Concurrency limits of one run. Work past a limit is rejected, not queued.
const (
	MaxConnections = 1024
	MaxRequests    = 1024
)

// Config configures a Gateway. Its callbacks are called from many goroutines.
type Config struct {
	Credentials *Credentials
	// HostTools is true if the sandbox runs the host's toolchains. They then get the
	// user's registry settings, without credentials, even if the policy has no preset.
	HostTools bool
	// Audit receives each decision. Calls are serialized, and none follows Close.
	Audit func(api.Event)
	// RequestApproval requests the user's approval of an unlisted host, once per host and port.
	// If it is nil, unlisted hosts are denied.
	RequestApproval func(ctx context.Context, host string, port uint16) bool
	// OnResponse is called for each response on an intercepted connection. If it returns
	// a writer, that writer receives the decoded and redacted body and is then closed.
	OnResponse func(host, method, path string, status int) io.WriteCloser
}

// Gateway serves all sandboxes of one run.
type Gateway struct {
	config  Config
	policy  *policy.Policy
	environ environ.List
	ctx     context.Context
	cancel  context.CancelFunc
	secrets *secret.Vault
	presets presetSet

	// setup is computed in the background, in parallel with the run's other preparation.
	setup func() (sandboxSetup, error)
	// dialer and httpProxy are created on first use.
	dialer    func() *upstreamDialer
	httpProxy func() *httpProxy

	connections, requests, splices *semaphore.Weighted

	// listeners are those of the published ports.
	listeners []net.Listener

	buffers   bufferPool
	audit     auditLimiter
	approvals approvalCache
	redirects redirectLog
	cookies   cookieLog
}

// sandboxSetup holds the run's CA, and the files and environment variables that
// configure a sandbox's CAs and tools.
type sandboxSetup struct {
	authority *ca.Authority
	hostCAs   ca.HostCAs
	files     []engine.File
	env       []string
}

// New creates a gateway.
func New(ctx context.Context, config Config) *Gateway {
	g := &Gateway{
		config:      config,
		policy:      config.Credentials.config.Policy,
		environ:     config.Credentials.config.Environ,
		secrets:     config.Credentials.secrets,
		presets:     config.Credentials.presets,
		connections: semaphore.NewWeighted(MaxConnections),
		requests:    semaphore.NewWeighted(MaxRequests),
		splices:     semaphore.NewWeighted(maxSplices),
		audit:       auditLimiter{write: config.Audit},
	}
	g.ctx, g.cancel = context.WithCancel(context.WithoutCancel(ctx))
	g.dialer = sync.OnceValue(g.newUpstreamDialer)
	g.httpProxy = sync.OnceValue(g.startHTTPProxy)
	g.setup = sync.OnceValues(g.buildSandboxSetup)
	go func() { _, _ = g.setup() }()
	return g
}

func (g *Gateway) buildSandboxSetup() (sandboxSetup, error) {
	authority, err := ca.NewAuthority()
	if err != nil {
		return sandboxSetup{}, fmt.Errorf("create the run's certificate authority: %w", err)
	}
	hostCAs := ca.FindHostCAs(g.environ.Get, g.presets.CAFiles...)
	caFiles, caEnv := ca.BuildSandboxConfig(authority, hostCAs, g.policy.IsOffline())
	var toolFiles []engine.File
	var toolEnv []string
	if g.config.HostTools {
		toolFiles, toolEnv = loadToolSettings(g.config.Credentials.config)
	}
	return sandboxSetup{
		authority: authority,
		hostCAs:   hostCAs,
		files:     append(caFiles, toolFiles...),
		env:       append(caEnv, toolEnv...),
	}, nil
}

// SandboxConfig returns the files and environment variables that a sandbox needs: the CA
// and mirror configuration, and a placeholder for each secret.
func (g *Gateway) SandboxConfig() (files []engine.File, env []string, err error) {
	setup, err := g.setup()
	if err != nil {
		return nil, nil, err
	}
	return slices.Concat(setup.files, g.presets.Files), slices.Concat(setup.env, g.presets.Env, g.secrets.Env()), nil
}

// Close closes all connections and published ports.
func (g *Gateway) Close() {
	g.audit.close()
	g.cancel()
	for _, listener := range g.listeners {
		_ = listener.Close()
	}
}
