package engine

import (
	"context"
	"io"
	"time"

	"github.com/cordon/cordon/sandbox/api"
)

// ImageStore is an Engine whose daemon stores and builds images. Other engines can use it, since a saved image
// runs without the daemon.
type ImageStore interface {
	// InspectImage returns fs.ErrNotExist if the daemon does not have ref.
	InspectImage(ctx context.Context, ref string) (*ImageInfo, error)
	// BuildImage returns the new image's ID.
	BuildImage(ctx context.Context, build ImageBuild) (string, error)
	// SaveImage returns the image id in the format of `docker save`.
	SaveImage(ctx context.Context, id string) (io.ReadCloser, error)
}

// ImageInfo describes an image in a daemon.
type ImageInfo struct {
	ID string
	// Digests are the image's registry references, pinned by digest.
	Digests  []string
	Env      []string
	Platform string
}

// ImageBuild has the inputs of a Dockerfile build.
type ImageBuild struct {
	// Context is a tar archive that contains the file named by Dockerfile.
	Context    io.Reader
	Dockerfile string
	Target     string
	Args       map[string]string
	// AuthConfigs are for the registries of the base images, by server.
	AuthConfigs map[string]AuthConfig
	Log         io.Writer
}

// AuthConfig is a credential for an image registry.
type AuthConfig struct {
	Username, Password, IdentityToken, RegistryToken string
}

// GarbageCollector is an Engine that caches resources between runs.
type GarbageCollector interface {
	// GC removes the resources that were created for config.CacheDir and last used before cutoff. It is safe during
	// live runs, and does nothing if the engine was never used.
	GC(ctx context.Context, config api.EngineConfig, cutoff time.Time) error
}
