package docker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/build"
	"github.com/docker/docker/api/types/registry"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

// InspectImage implements engine.ImageStore.
func (e *dockerEngine) InspectImage(ctx context.Context, ref string) (*engine.ImageInfo, error) {
	d, err := e.connectDefault(ctx)
	if err != nil {
		return nil, err
	}
	response, err := d.client.ImageInspect(ctx, ref)
	if cerrdefs.IsNotFound(err) {
		return nil, fs.ErrNotExist
	}
	if err != nil {
		return nil, d.wrapError("inspect the image", err)
	}
	info := &engine.ImageInfo{
		ID: response.ID, Digests: response.RepoDigests, Platform: response.Os + "/" + response.Architecture,
	}
	if response.Config != nil {
		info.Env = response.Config.Env
	}
	return info, nil
}

// BuildImage implements engine.ImageStore.
func (e *dockerEngine) BuildImage(ctx context.Context, request engine.ImageBuild) (string, error) {
	d, err := e.connectDefault(ctx)
	if err != nil {
		return "", err
	}
	response, err := d.client.ImageBuild(ctx, request.Context, newBuildOptions(request))
	if err != nil {
		return "", newBuildError(err)
	}
	id, err := readMessages(response.Body, request.Log)
	if err != nil {
		return "", newBuildError(err)
	}
	return id, nil
}

func newBuildOptions(request engine.ImageBuild) build.ImageBuildOptions {
	options := build.ImageBuildOptions{
		Dockerfile: request.Dockerfile, Target: request.Target, Remove: true, ForceRemove: true,
		BuildArgs: map[string]*string{}, AuthConfigs: map[string]registry.AuthConfig{},
	}
	for name, value := range request.Args {
		options.BuildArgs[name] = &value
	}
	for server, auth := range request.AuthConfigs {
		options.AuthConfigs[server] = registry.AuthConfig{
			ServerAddress: server, Username: auth.Username, Password: auth.Password,
			IdentityToken: auth.IdentityToken, RegistryToken: auth.RegistryToken,
		}
	}
	return options
}

func newBuildError(err error) error {
	return api.NewMissingDependencyError(textutil.Truncate(err.Error(), maxDaemonErrorLength),
		"Check the Dockerfile, and that the daemon reaches its base images. "+
			"If it needs BuildKit, build it with `docker build -t NAME`, and use --image NAME.")
}

// SaveImage implements engine.ImageStore.
func (e *dockerEngine) SaveImage(ctx context.Context, id string) (io.ReadCloser, error) {
	d, err := e.connectDefault(ctx)
	if err != nil {
		return nil, err
	}
	archive, err := d.client.ImageSave(ctx, []string{id})
	return archive, d.wrapError("save the image", err)
}

// readMessages reads and closes a daemon's JSON message stream. It copies the output to log, and returns the last
// image ID or the first error in the stream.
func readMessages(messages io.ReadCloser, log io.Writer) (imageID string, err error) {
	defer messages.Close()
	decoder := json.NewDecoder(messages)
	for {
		var message struct {
			Stream, Error string
			Aux           struct{ ID string }
		}
		err := decoder.Decode(&message)
		switch {
		case errors.Is(err, io.EOF):
			return imageID, nil
		case err != nil:
			return "", fmt.Errorf("read the daemon's response: %w", err)
		case message.Error != "":
			return "", errors.New(strings.TrimSpace(message.Error))
		}
		imageID = cmp.Or(message.Aux.ID, imageID)
		_, _ = io.WriteString(log, message.Stream)
	}
}
