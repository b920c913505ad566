package images

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

// maxIndexDepth bounds the nesting of OCI indexes.
const maxIndexDepth = 4

// resolveArchive imports the archive at path unless it is cached and its stat data is unchanged.
func (r *resolver) resolveArchive(ctx context.Context, path string) (*record, error) {
	if err := r.requireLocalImages(); err != nil {
		return nil, err
	}
	info, err := statRegularFile(path, "image archive")
	if err != nil {
		return nil, err
	}
	return r.getOrFetch(
		ctx,
		computeDigest(path, fsutil.FormatFingerprint(info)),
		(*record).hasBlobs,
		func() (*record, error) {
			imported, err := r.importArchiveFile(ctx, path, info.Size())
			if ctx.Err() != nil {
				return nil, context.Cause(ctx)
			}
			if err != nil && !errors.Is(err, syscall.ENOSPC) {
				return nil, api.NewInvalidArgumentError(
					fmt.Sprintf("%s is not a usable image archive: %s", path, textutil.EscapeLine(err.Error())),
					"Make it with `docker save -o FILE IMAGE`, or as an OCI archive, with one image in it.")
			}
			return imported, err
		},
	)
}

func (r *resolver) importArchiveFile(ctx context.Context, path string, size int64) (*record, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	progress := &progressWriter{step: "reading " + r.request.Ref, report: r.request.Progress, totalBytes: size}
	content := io.TeeReader(file, progress)
	if strings.HasSuffix(strings.ToLower(path), "gz") {
		content, err = gzip.NewReader(content)
		if err != nil {
			return nil, err
		}
	}
	imported, err := r.importArchive(ctx, content)
	if err != nil {
		return nil, err
	}
	imported.setOrigin(SourceArchive, r.request.Ref, "sha256:"+imported.Config)
	return imported, nil
}

// importFromDaemon stores the daemon's image id. ref is for the progress display.
func (r *resolver) importFromDaemon(ctx context.Context, ref, id string) (*record, error) {
	content, err := r.request.ImageStore.SaveImage(ctx, id)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	progress := &progressWriter{step: "copying " + ref + " from Docker", report: r.request.Progress}
	return r.importArchive(ctx, io.TeeReader(content, progress))
}

// importArchive stores the image in content, a tar archive in Docker's or OCI's layout.
func (r *resolver) importArchive(ctx context.Context, content io.Reader) (*record, error) {
	path, err := r.cache.copyToTempFile(ctx, io.LimitReader(content, maxLayerSize))
	if err != nil {
		return nil, fmt.Errorf("copy the image archive: %w", err)
	}
	defer os.Remove(path)
	layoutDir := path + ".oci"
	defer func() { _ = fsutil.RemoveAll(layoutDir) }()
	image, err := openArchive(ctx, path, layoutDir, r.request.Capabilities.Platform)
	if err != nil {
		return nil, err
	}
	imported, err := newRecord(image)
	if err != nil {
		return nil, err
	}
	layers, err := image.Layers()
	if err != nil {
		return nil, fmt.Errorf("list the layers: %w", err)
	}
	return imported, r.cache.storeImage(ctx, imported, image, layers)
}

// openArchive returns the image for platform in the archive at path. An OCI layout is extracted to layoutDir.
func openArchive(ctx context.Context, path, layoutDir, platform string) (v1.Image, error) {
	image, dockerFormatErr := tarball.ImageFromPath(path, nil)
	if dockerFormatErr == nil {
		return image, nil
	}
	if err := errors.Join(os.Mkdir(layoutDir, 0o700), applyLayer(ctx, layoutDir, path)); err != nil {
		return nil, err
	}
	if _, err := os.Lstat(filepath.Join(layoutDir, "index.json")); err != nil {
		return nil, dockerFormatErr
	}
	// The layout package follows symlinks, which could point to any host file.
	if err := removeSymlinks(layoutDir); err != nil {
		return nil, err
	}
	index, err := layout.ImageIndexFromPath(layoutDir)
	if err != nil {
		return nil, fmt.Errorf("read the OCI index: %w", err)
	}
	return selectImage(index, platform, maxIndexDepth)
}

func removeSymlinks(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() != fs.ModeSymlink {
			return err
		}
		return os.Remove(path)
	})
}

// selectImage returns the only image for platform in index, through at most remainingDepth indexes.
func selectImage(index v1.ImageIndex, platform string, remainingDepth int) (v1.Image, error) {
	if remainingDepth == 0 {
		return nil, fmt.Errorf("its indexes are nested more than %d deep", maxIndexDepth)
	}
	manifest, err := index.IndexManifest()
	if err != nil {
		return nil, fmt.Errorf("read the OCI index: %w", err)
	}
	var matches []v1.Descriptor
	for _, descriptor := range manifest.Manifests {
		if descriptor.Platform == nil || descriptor.Platform.OS+"/"+descriptor.Platform.Architecture == platform {
			matches = append(matches, descriptor)
		}
	}
	if len(matches) != 1 {
		return nil, fmt.Errorf("it contains %s for %s", textutil.FormatCount(len(matches), "image"), platform)
	}
	if !matches[0].MediaType.IsIndex() {
		return index.Image(matches[0].Digest)
	}
	child, err := index.ImageIndex(matches[0].Digest)
	if err != nil {
		return nil, fmt.Errorf("read a nested OCI index: %w", err)
	}
	return selectImage(child, platform, remainingDepth-1)
}
