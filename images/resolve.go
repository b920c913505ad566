// Package images resolves an image name to a root file system. The name is a registry reference, an archive, a
// Dockerfile or a devcontainer.json. The results are cached.
package images

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/sandbox/api"
)

// Request has the inputs of Resolve. Each function in it may be nil.
type Request struct {
	// Ref is the image's name. It is never the host image.
	Ref string
	// Root is the workspace, in which a relative path starts.
	Root         string
	CacheDir     string
	Capabilities engine.Capabilities
	// ImageStore builds Dockerfiles and supplies local images. It may be nil.
	ImageStore engine.ImageStore
	// Refresh pulls or builds the image even if it is cached.
	Refresh bool

	// CheckBuild can reject an image that is built from a Dockerfile.
	CheckBuild func() error
	// CheckReference can reject the reference that a devcontainer.json names.
	CheckReference func(ref string) error
	// NewContextFilter returns the filter for a build context. It is called only for an image that has one.
	NewContextFilter func() (ContextFilter, error)

	// Progress reports slow steps, with a total of 0 if that is unknown. It is never called concurrently.
	Progress func(step string, done, total int64)
	// Log receives a build's output. It may be nil.
	Log io.Writer
	// AddNote receives messages for the run's reviewer.
	AddNote func(note string)
}

// ContextFilter reports whether entry, at an absolute path without symlinks, must be withheld from a build context.
// A directory is withheld with all its content.
type ContextFilter func(path string, entry fs.DirEntry) bool

// Resolve returns an image in the form that request.Capabilities selects. A cached image needs no network request
// and no daemon.
func Resolve(ctx context.Context, request Request) (*engine.Image, error) {
	form := request.Capabilities.Form
	// A cluster may reach registries that this machine cannot, so it resolves the reference itself.
	if form == engine.FormReference && Classify(request.Ref) == KindReference {
		return &engine.Image{Ref: request.Ref}, nil
	}
	r := newResolver(request)
	resolved, err := r.resolveRecord(ctx)
	if err != nil {
		return nil, err
	}
	image := &engine.Image{
		Ref: resolved.Pinned, ID: cmp.Or(resolved.DaemonID, "sha256:"+resolved.Config), Env: resolved.Env,
	}
	switch {
	case form == engine.FormUnpacked:
		image.RootFS, err = r.cache.ensureRootFS(ctx, resolved, r.request.Progress)
	case form == engine.FormDaemon && resolved.hasBlobs():
		image.Archive = func(w io.Writer, tag string) error { return r.cache.writeArchive(w, resolved, tag) }
	}
	return image, err
}

// resolver serves one Request, whose callbacks are not nil.
type resolver struct {
	request Request
	cache   cache
}

func newResolver(request Request) *resolver {
	if request.CheckBuild == nil {
		request.CheckBuild = func() error { return nil }
	}
	if request.CheckReference == nil {
		request.CheckReference = func(string) error { return nil }
	}
	if request.NewContextFilter == nil {
		request.NewContextFilter = func() (ContextFilter, error) {
			return func(string, fs.DirEntry) bool { return false }, nil
		}
	}
	if request.Progress == nil {
		request.Progress = func(string, int64, int64) {}
	}
	if request.AddNote == nil {
		request.AddNote = func(string) {}
	}
	if request.Log == nil {
		request.Log = io.Discard
	}
	return &resolver{request: request, cache: cache(request.CacheDir)}
}

func (r *resolver) resolveRecord(ctx context.Context) (*record, error) {
	ref, root := r.request.Ref, r.request.Root
	switch Classify(ref) {
	case KindRecipe:
		return r.resolveBuild(ctx, &buildSpec{dockerfile: defaultDockerfile})
	case KindDevcontainer:
		return r.resolveDevcontainer(ctx, findDevcontainer(root, ref))
	case KindArchive:
		return r.resolveArchive(ctx, makeAbsolute(root, ref))
	case KindDockerfile:
		spec, err := readBuildSpec(makeAbsolute(root, ref))
		if err != nil {
			return nil, err
		}
		return r.resolveBuild(ctx, spec)
	default:
		return r.resolveReference(ctx, ref)
	}
}

func makeAbsolute(root, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(root, path)
}

// getOrFetch returns the cached record for name if isUsable accepts it, and otherwise caches the result of fetch.
// Among concurrent processes, one fetches and the others wait for it.
func (r *resolver) getOrFetch(
	ctx context.Context, name string, isUsable func(*record) bool, fetch func() (*record, error),
) (*record, error) {
	platform := r.request.Capabilities.Platform
	key := computeDigest(name, platform)
	findCached := func() *record {
		cached := r.cache.useRecord(key)
		if cached == nil || r.request.Refresh || !isUsable(cached) {
			return nil
		}
		return cached
	}
	if cached := findCached(); cached != nil {
		return cached, nil
	}
	unlock, err := r.cache.lockKey(ctx, key)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if cached := findCached(); cached != nil {
		return cached, nil
	}
	fetched, err := fetch()
	if err != nil {
		return nil, err
	}
	if err := fetched.checkPlatform(platform); err != nil {
		return nil, err
	}
	// The pinned name stays valid after the tag has moved or the file has changed.
	if err := r.cache.writeRecord(computeDigest(fetched.Pinned, platform), fetched); err != nil {
		return nil, err
	}
	return fetched, r.cache.writeRecord(key, fetched)
}

// checkPlatform accepts an image for platform, and one that declares none.
func (r *record) checkPlatform(platform string) error {
	if r.Platform == platform || r.Platform == "/" {
		return nil
	}
	return api.NewMissingDependencyError(
		fmt.Sprintf("the image %s is for %q, and the sandbox is %s", r.Name, r.Platform, platform),
		"Use a build of the image for "+platform+".")
}

// requireLocalImages fails for an engine that can only pull from a registry.
func (r *resolver) requireLocalImages() error {
	if r.request.Capabilities.Form != engine.FormReference {
		return nil
	}
	return api.NewMissingDependencyError("this engine pulls its images, and "+r.request.Ref+" is in no registry",
		"Push the image to a registry that the cluster can reach, and name it with --image.")
}
