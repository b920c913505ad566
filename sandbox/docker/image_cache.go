package docker

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/client"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/engine/engineutil"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/sandbox/api"
)

// ensureImage calls upload, which returns the daemon's message stream, unless the daemon has the image tag. source is
// the host file that the image is made from, if any. archive is the output of writeArchive.
func (c *daemonCache) ensureImage(
	ctx context.Context, tag, source string,
	writeArchive func(io.Writer) error, upload func(archive io.Reader) (io.ReadCloser, error),
) error {
	isCurrent := func(entry *cacheEntry) bool {
		entry.Image = tag
		entry.Source = source
		return c.daemon.hasImage(ctx, tag)
	}
	return c.ensureEntry(ctx, tag, isCurrent, func(*cacheEntry, string) error {
		if c.daemon.hasImage(ctx, tag) {
			return nil
		}
		archive := newPipeReader(writeArchive)
		defer archive.Close()
		messages, err := upload(archive)
		if err != nil {
			return c.daemon.wrapError("load an image", err)
		}
		_, err = readMessages(messages, io.Discard)
		return c.daemon.wrapError("load an image", err)
	})
}

func (d *daemon) hasImage(ctx context.Context, ref string) bool {
	_, err := d.client.ImageInspect(ctx, ref)
	return err == nil
}

// ensureGuestImage returns the tag of an image that contains only the guest binary for platform.
func (c *daemonCache) ensureGuestImage(ctx context.Context, platform string) (string, error) {
	binary, err := engineutil.FindGuestBinary(platform)
	if err != nil {
		return "", err
	}
	tag := "localhost/cordon-guest:" + computeShortHash(binary.Path, fsutil.FormatFingerprint(binary))
	return tag, c.ensureImage(ctx, tag, binary.Path,
		func(w io.Writer) error { return writeBinaryArchive(w, binary, engineutil.GuestPath[1:]) },
		func(archive io.Reader) (io.ReadCloser, error) {
			source := image.ImportSource{Source: archive, SourceName: "-"}
			return c.daemon.client.ImageImport(ctx, source, tag, image.ImportOptions{})
		})
}

// writeBinaryArchive writes a tar archive whose only entry, name, is binary.
func writeBinaryArchive(w io.Writer, binary engineutil.GuestBinary, name string) error {
	file, err := os.Open(binary.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	archive := tar.NewWriter(w)
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: binary.Size()}); err != nil {
		return fmt.Errorf("archive %s: %w", binary.Path, err)
	}
	if _, err := io.Copy(archive, file); err != nil {
		return fmt.Errorf("archive %s: %w", binary.Path, err)
	}
	return archive.Close()
}

// ensurePlanImage returns the daemon's name for planImage, and loads it if necessary.
func (c *daemonCache) ensurePlanImage(ctx context.Context, planImage *engine.Image, platform string) (string, error) {
	if planImage.Ref == api.HostImage {
		return c.ensureGuestImage(ctx, platform)
	}
	if planImage.Archive == nil {
		return planImage.ID, nil
	}
	tag := "localhost/cordon-image:" + computeShortHash(planImage.ID)
	return tag, c.ensureImage(ctx, tag, "",
		func(w io.Writer) error { return planImage.Archive(w, tag) },
		func(archive io.Reader) (io.ReadCloser, error) {
			response, err := c.daemon.client.ImageLoad(ctx, archive, client.ImageLoadWithQuiet(true))
			return response.Body, err
		})
}
