package images

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

// resolveReference looks for ref in the cache, then in the daemon, then in the registry.
func (r *resolver) resolveReference(ctx context.Context, ref string) (*record, error) {
	form := r.request.Capabilities.Form
	findInDaemon := sync.OnceValue(func() *engine.ImageInfo {
		if r.request.ImageStore == nil || r.request.Refresh || form == engine.FormReference {
			return nil
		}
		info, _ := r.request.ImageStore.InspectImage(ctx, ref) // without a daemon, the registry is used
		return info
	})
	isUsable := func(cached *record) bool {
		if cached.Source == SourceDaemon && findInDaemon() != nil {
			// Each `docker build` moves a local tag.
			return findInDaemon().ID == cached.DaemonID && (cached.hasBlobs() || form == engine.FormDaemon)
		}
		return cached.hasBlobs() || cached.Source == SourceRegistry && form == engine.FormReference
	}
	return r.getOrFetch(ctx, ref, isUsable, func() (*record, error) {
		if info := findInDaemon(); info != nil {
			return r.fetchFromDaemon(ctx, ref, info)
		}
		return r.pullImage(ctx, ref)
	})
}

// fetchFromDaemon returns the record of the daemon's image info. It copies the blobs only if the engine needs them.
func (r *resolver) fetchFromDaemon(ctx context.Context, ref string, info *engine.ImageInfo) (*record, error) {
	fetched := &record{Platform: info.Platform, Env: info.Env, Fetched: time.Now()}
	capabilities := r.request.Capabilities
	if capabilities.Form == engine.FormUnpacked && info.Platform == capabilities.Platform {
		imported, err := r.importFromDaemon(ctx, ref, info.ID)
		if err != nil {
			return nil, err
		}
		fetched = imported
	}
	fetched.setOrigin(SourceDaemon, ref, info.ID)
	fetched.DaemonID = info.ID
	if len(info.Digests) > 0 {
		fetched.Pinned = info.Digests[0]
	}
	return fetched, nil
}

func (r *resolver) pullImage(ctx context.Context, ref string) (*record, error) {
	parsed, err := name.ParseReference(ref)
	if err != nil {
		return nil, newInvalidReferenceError(ref)
	}
	pulled, err := r.downloadImage(ctx, ref, parsed)
	if err != nil {
		return nil, wrapPullError(ctx, ref, parsed.Context().RegistryStr(), err)
	}
	return pulled, nil
}

func newInvalidReferenceError(ref string) error {
	if path, _, isPinned := strings.Cut(ref, "@sha256:"); isPinned && Classify(path) != KindReference {
		return api.NewMissingDependencyError(
			"the image "+ref+" is no longer cached", "Use --image "+textutil.QuoteShell(path)+".")
	}
	return api.NewInvalidArgumentError(fmt.Sprintf("%q is not an image reference", ref),
		"Write it as [REGISTRY/]NAME[:TAG], in lower case. Start a file's path with ./")
}

// downloadImage stores the image parsed. It skips the blobs for an engine that pulls, and for the wrong platform.
func (r *resolver) downloadImage(ctx context.Context, ref string, parsed name.Reference) (*record, error) {
	capabilities := r.request.Capabilities
	system, architecture, _ := strings.Cut(capabilities.Platform, "/")
	descriptor, err := remote.Get(parsed, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain),
		remote.WithPlatform(v1.Platform{OS: system, Architecture: architecture}), remote.WithUserAgent("cordon"))
	if err != nil {
		return nil, err
	}
	image, err := descriptor.Image()
	if err != nil {
		return nil, fmt.Errorf("read the manifest: %w", err)
	}
	pulled, err := newRecord(image)
	if err != nil {
		return nil, err
	}
	pulled.setOrigin(SourceRegistry, ref, descriptor.Digest.String())
	if capabilities.Form == engine.FormReference || pulled.checkPlatform(capabilities.Platform) != nil {
		return pulled, nil
	}
	layers, err := r.listLayersWithProgress(image, pulled)
	if err != nil {
		return nil, fmt.Errorf("list the layers: %w", err)
	}
	return pulled, r.cache.storeImage(ctx, pulled, image, layers)
}

func wrapPullError(ctx context.Context, ref, registry string, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if errors.Is(err, syscall.ENOSPC) {
		return err
	}
	fix := "Check the name, and that " + registry + " can be reached from here."
	if response, ok := errors.AsType[*transport.Error](err); ok {
		switch response.StatusCode {
		case http.StatusUnauthorized, http.StatusForbidden:
			fix = "Check the name. If the image is private, run `docker login " + registry + "`."
		case http.StatusNotFound:
			fix = "Check the name and the tag."
		case http.StatusTooManyRequests:
			fix = "Wait, or run `docker login " + registry + "` for a higher rate limit."
		}
	}
	cause := textutil.Truncate(textutil.EscapeLine(err.Error()), 400)
	return api.NewMissingDependencyError(fmt.Sprintf("cannot pull the image %s: %s", ref, cause), fix)
}

// listLayersWithProgress returns the layers of image, wrapped so that their downloads report progress.
func (r *resolver) listLayersWithProgress(image v1.Image, pulled *record) ([]v1.Layer, error) {
	layers, err := image.Layers()
	if err != nil {
		return nil, err
	}
	progress := &progressWriter{step: "pulling " + pulled.Name, report: r.request.Progress}
	for i, layer := range layers {
		size, err := layer.Size()
		if err != nil {
			return nil, err
		}
		if i < len(pulled.Layers) && !r.cache.hasBlob(pulled.Layers[i]) {
			progress.totalBytes += size
		}
		layers[i], err = partial.CompressedToLayer(progressLayer{CompressedLayer: layer, progress: progress})
		if err != nil {
			return nil, err
		}
	}
	return layers, nil
}
