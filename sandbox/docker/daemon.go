package docker

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/connhelper"
	"github.com/docker/docker/api/types/versions"
	"github.com/docker/docker/client"

	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

const (
	// minAPIVersion is the API version of Docker 20.10.
	minAPIVersion        = "1.41"
	pingTimeout          = 30 * time.Second
	maxDaemonErrorLength = 600
)

// endpoint is the address of a daemon. It is stored with gob too, so its field names must not change.
type endpoint struct {
	Host string `json:"Host"`
	// Certificates is the directory of ca.pem, cert.pem and key.pem, or "" without TLS.
	Certificates string `json:"Certificates"`
}

// findEndpoint selects a daemon as the docker command does: by DOCKER_HOST, then by the current context.
func findEndpoint() (endpoint, error) {
	if host := os.Getenv("DOCKER_HOST"); host != "" {
		address := endpoint{Host: host}
		if os.Getenv("DOCKER_TLS_VERIFY") != "" {
			address.Certificates = cmp.Or(os.Getenv("DOCKER_CERT_PATH"), config.Dir())
		}
		return address, nil
	}
	name := cmp.Or(os.Getenv("DOCKER_CONTEXT"), config.LoadDefaultConfigFile(io.Discard).CurrentContext, "default")
	if name == "default" {
		return endpoint{Host: client.DefaultDockerHost}, nil
	}
	return readContextEndpoint(config.ContextStoreDir(), name)
}

// readContextEndpoint returns the endpoint of the Docker context called name in storeDir.
func readContextEndpoint(storeDir, name string) (endpoint, error) {
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	var metadata struct {
		Endpoints struct{ Docker endpoint }
	}
	data, _ := os.ReadFile(filepath.Join(storeDir, "meta", id, "meta.json")) // an absent file fails to decode
	if err := json.Unmarshal(data, &metadata); err != nil {
		return endpoint{}, api.NewMissingDependencyError(fmt.Sprintf("there is no Docker context %q", name),
			"`docker context ls` lists them; choose one with `docker context use`.")
	}
	address := metadata.Endpoints.Docker
	certificateDir := filepath.Join(storeDir, "tls", id, "docker")
	if _, err := os.Stat(certificateDir); err == nil {
		address.Certificates = certificateDir
	}
	return address, nil
}

// daemon is a connection to a daemon that has responded to a ping.
type daemon struct {
	client   *client.Client
	endpoint endpoint
}

func dialDaemon(ctx context.Context, address endpoint) (*daemon, error) {
	options, err := address.getClientOptions()
	if err != nil {
		return nil, address.newConnectionError(err)
	}
	apiClient, err := client.NewClientWithOpts(append(options, client.WithAPIVersionNegotiation())...)
	if err != nil {
		return nil, address.newConnectionError(err)
	}
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	ping, err := apiClient.Ping(ctx)
	if err != nil {
		return nil, address.newConnectionError(err)
	}
	if versions.LessThan(ping.APIVersion, minAPIVersion) {
		return nil, api.NewMissingDependencyError(
			"the Docker daemon's API version "+ping.APIVersion+" is too old: expected "+minAPIVersion+" or later",
			"Upgrade to Docker 20.10 or later.")
	}
	apiClient.NegotiateAPIVersionPing(ping)
	return &daemon{client: apiClient, endpoint: address}, nil
}

func (e endpoint) getClientOptions() ([]client.Opt, error) {
	ssh, err := connhelper.GetConnectionHelper(e.Host)
	if err != nil {
		return nil, err
	}
	if ssh != nil {
		return []client.Opt{
			client.WithHTTPClient(&http.Client{Transport: &http.Transport{}}),
			client.WithHost(ssh.Host), client.WithDialContext(ssh.Dialer),
		}, nil
	}
	options := []client.Opt{client.WithHost(e.Host)}
	if dir := e.Certificates; dir != "" {
		options = append(options, client.WithTLSClientConfig(dir+"/ca.pem", dir+"/cert.pem", dir+"/key.pem"))
	}
	return options, nil
}

func (e endpoint) newConnectionError(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return api.NewMissingDependencyError("you may not use the Docker daemon at "+e.Host,
			"Ask to join the docker group, or use rootless Docker.")
	}
	cause := "no Docker daemon answers at " + e.Host
	if !client.IsErrConnectionFailed(err) {
		cause += " (" + textutil.Truncate(err.Error(), 200) + ")"
	}
	return api.NewMissingDependencyError(cause,
		"Install and start Docker, or point DOCKER_HOST at a daemon or at Podman's socket.")
}

// wrapError converts the error of a daemon operation to an *api.Error. It returns nil and an *api.Error unchanged.
func (d *daemon) wrapError(operation string, err error) error {
	_, isAPIError := errors.AsType[*api.Error](err)
	switch {
	case err == nil || isAPIError:
		return err
	case client.IsErrConnectionFailed(err):
		return d.endpoint.newConnectionError(err)
	}
	message := strings.TrimPrefix(err.Error(), "Error response from daemon: ")
	return api.NewError(api.ReasonSandboxFailed,
		"Docker could not "+operation+": "+textutil.Truncate(message, maxDaemonErrorLength), "Run `cordon doctor`.")
}
