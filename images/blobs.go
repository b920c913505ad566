package images

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"golang.org/x/sync/errgroup"
)

const (
	maxParallelLayers = 4
	// maxLayerSize stops a compression bomb before it fills the disk.
	maxLayerSize = 100 << 30
)

// newRecord returns a record with the config of image. Its blobs are not stored yet.
func newRecord(image v1.Image) (*record, error) {
	config, err := image.ConfigFile()
	if err != nil {
		return nil, fmt.Errorf("read the image config: %w", err)
	}
	created := &record{Platform: config.OS + "/" + config.Architecture, Env: config.Config.Env, Fetched: time.Now()}
	for _, digest := range config.RootFS.DiffIDs {
		if digest.Algorithm != "sha256" {
			return nil, fmt.Errorf("a layer has the digest %q, and only sha256 is supported", digest)
		}
		created.Layers = append(created.Layers, digest.Hex)
	}
	return created, nil
}

// storeImage stores the config of image and those of layers that are not cached, and sets target's Config and Size.
func (c cache) storeImage(ctx context.Context, target *record, image v1.Image, layers []v1.Layer) error {
	if len(layers) != len(target.Layers) {
		return fmt.Errorf("the config lists %d layers, and the manifest %d", len(target.Layers), len(layers))
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(maxParallelLayers)
	for i, digest := range target.Layers {
		if !slices.Contains(target.Layers[:i], digest) {
			group.Go(func() error { return c.storeBlob(groupCtx, digest, layers[i].Uncompressed) })
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, digest := range target.Layers {
		info, err := os.Stat(c.getPath(blobsDir, digest))
		if err != nil {
			return err
		}
		target.Size += info.Size()
	}
	config, err := image.RawConfigFile()
	if err != nil {
		return fmt.Errorf("read the image config: %w", err)
	}
	target.Config = computeDigest(string(config))
	return c.storeBlob(ctx, target.Config, func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(config)), nil
	})
}

func (c cache) hasBlob(digest string) bool {
	_, err := os.Stat(c.getPath(blobsDir, digest))
	return err == nil
}

// storeBlob stores the content that open returns. It verifies digest, since images share blobs and one image could
// otherwise replace a layer of another.
func (c cache) storeBlob(ctx context.Context, digest string, open func() (io.ReadCloser, error)) error {
	if c.hasBlob(digest) {
		return nil
	}
	content, err := open()
	if err != nil {
		return fmt.Errorf("open the layer %.12s: %w", digest, err)
	}
	defer content.Close()
	hash := sha256.New()
	tempPath, err := c.copyToTempFile(ctx, io.TeeReader(io.LimitReader(content, maxLayerSize), hash))
	if err != nil {
		return fmt.Errorf("store the layer %.12s: %w", digest, err)
	}
	defer os.Remove(tempPath)
	if hex.EncodeToString(hash.Sum(nil)) != digest {
		return fmt.Errorf("the layer %.12s does not match its digest, or is over 100 GB", digest)
	}
	return os.Rename(tempPath, c.getPath(blobsDir, digest))
}

// copyToTempFile returns the path of a new file with content. The caller removes it.
func (c cache) copyToTempFile(ctx context.Context, content io.Reader) (string, error) {
	file, err := os.CreateTemp(c.getPath(tempDir, ""), "spool-")
	if err != nil {
		return "", err
	}
	stopWatching := context.AfterFunc(ctx, func() { _ = file.Close() }) // which makes the copy fail
	defer stopWatching()
	_, copyErr := io.Copy(file, content)
	if err := errors.Join(copyErr, file.Close()); err != nil {
		_ = os.Remove(file.Name())
		return "", err
	}
	return file.Name(), nil
}

// writeArchive writes image under tag, in the format of `docker save`.
func (c cache) writeArchive(w io.Writer, image *record, tag string) error {
	archive := tar.NewWriter(w)
	descriptor := tarball.Descriptor{Config: image.Config + ".json", RepoTags: []string{tag}}
	if err := archiveFile(archive, descriptor.Config, c.getPath(blobsDir, image.Config)); err != nil {
		return err
	}
	for i, digest := range image.Layers {
		descriptor.Layers = append(descriptor.Layers, digest+".tar")
		if slices.Contains(image.Layers[:i], digest) {
			continue
		}
		if err := archiveFile(archive, digest+".tar", c.getPath(blobsDir, digest)); err != nil {
			return err
		}
	}
	manifest, err := json.Marshal(tarball.Manifest{descriptor})
	if err != nil {
		return fmt.Errorf("encode the manifest: %w", err)
	}
	return errors.Join(archiveBytes(archive, "manifest.json", manifest), archive.Close())
}
