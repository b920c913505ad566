package testkit

import (
	"archive/tar"
	"bytes"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Registry is an image registry on loopback.
type Registry struct{ *httptest.Server }

// StartRegistry starts an empty registry.
func StartRegistry() *Registry {
	return &Registry{httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))}
}

// Push stores an image, and returns its reference.
func (r *Registry) Push(tag string, image v1.Image) (string, error) {
	ref, err := name.ParseReference(r.Listener.Addr().String() + "/" + tag)
	if err != nil {
		return "", err
	}
	return ref.String(), remote.Write(ref, image)
}

// PushBusybox pushes a BusyBox image, with extraFiles in a second layer.
func (r *Registry) PushBusybox(tag string, extraFiles ...ImageFile) (string, error) {
	files, err := ReadBusyboxFiles()
	if err != nil {
		return "", err
	}
	image, err := BuildImage(runtime.GOARCH, files, extraFiles)
	if err != nil {
		return "", err
	}
	return r.Push(tag, image)
}

// ImageFile is an executable file in an image, or a symlink if Link is set.
type ImageFile struct{ Name, Content, Link string }

// ReadBusyboxFiles returns the files in /bin of a BusyBox image.
func ReadBusyboxFiles() ([]ImageFile, error) {
	path, err := exec.LookPath("busybox")
	if err != nil {
		return nil, err
	}
	program, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	applets, err := exec.Command(path, "--list").Output()
	files := []ImageFile{{Name: "bin/busybox", Content: string(program)}}
	for applet := range strings.FieldsSeq(string(applets)) {
		if applet != "busybox" {
			files = append(files, ImageFile{Name: "bin/" + applet, Link: "busybox"})
		}
	}
	return files, err
}

// BuildImage builds a Linux image for architecture, with a layer for each non-empty element of layers.
func BuildImage(architecture string, layers ...[]ImageFile) (v1.Image, error) {
	base := mutate.MediaType(mutate.ConfigMediaType(empty.Image, types.OCIConfigJSON), types.OCIManifestSchema1)
	image, err := mutate.ConfigFile(base, &v1.ConfigFile{
		OS: "linux", Architecture: architecture, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Env: []string{"PATH=/bin"}},
	})
	for _, files := range layers {
		if err != nil || len(files) == 0 {
			continue
		}
		var data bytes.Buffer
		archive := tar.NewWriter(&data)
		for _, file := range files {
			header := &tar.Header{Name: file.Name, Mode: 0o755, Size: int64(len(file.Content))}
			if file.Link != "" {
				header.Typeflag, header.Linkname = tar.TypeSymlink, file.Link
			}
			_ = archive.WriteHeader(header) // writing to a bytes.Buffer cannot fail
			_, _ = io.WriteString(archive, file.Content)
		}
		_ = archive.Close()
		image, err = mutate.AppendLayers(image, static.NewLayer(data.Bytes(), types.OCIUncompressedLayer))
	}
	return image, err
}
