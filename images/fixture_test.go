package images

import (
	"archive/tar"
	"bytes"
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/testkit"
)

// fixture is a workspace and an image cache. It is also an engine.ImageStore whose images have the build context as
// their only layer.
type fixture struct {
	t          *testing.T
	request    Request
	buildCount int
	context    []byte
}

func newFixture(t *testing.T) *fixture {
	root, err := filepath.EvalSymlinks(t.TempDir())
	testkit.Must(t, err)
	f := &fixture{t: t}
	f.request = Request{
		Root: root, CacheDir: t.TempDir(), ImageStore: f,
		Capabilities: engine.Capabilities{Form: engine.FormUnpacked, Platform: "linux/amd64"},
	}
	return f
}

func (f *fixture) writeFile(name, content string) {
	path := filepath.Join(f.request.Root, name)
	testkit.Must(f.t, os.MkdirAll(filepath.Dir(path), 0o755))
	testkit.Must(f.t, os.WriteFile(path, []byte(content), 0o644))
}

func (f *fixture) resolveImage(ref string) (*engine.Image, error) {
	f.request.Ref = ref
	return Resolve(f.t.Context(), f.request)
}

// assertImageFiles checks the space-separated names of the files and symlinks in the image ref.
func (f *fixture) assertImageFiles(ref, expected string) {
	f.t.Helper()
	image, err := f.resolveImage(ref)
	testkit.Must(f.t, err)
	var names []string
	testkit.Must(f.t, fs.WalkDir(os.DirFS(image.RootFS), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && name != archivedDockerfile && name != ".dockerignore" {
			names = append(names, name)
		}
		return err
	}))
	if actual := strings.Join(names, " "); actual != expected {
		f.t.Errorf("files of %s = %q, expected %q", ref, actual, expected)
	}
}

func (f *fixture) InspectImage(context.Context, string) (*engine.ImageInfo, error) {
	return nil, fs.ErrNotExist
}

func (f *fixture) BuildImage(_ context.Context, build engine.ImageBuild) (id string, err error) {
	f.buildCount++
	f.context, err = io.ReadAll(build.Context)
	return "sha256:" + computeDigest(string(f.context)), err
}

func (f *fixture) SaveImage(context.Context, string) (io.ReadCloser, error) {
	return io.NopCloser(strings.NewReader(newImageArchive(f.t, f.context))), nil
}

// newImageArchive returns an image with layers, in the format of `docker save`.
func newImageArchive(t *testing.T, layers ...[]byte) string {
	image := empty.Image
	for _, content := range layers {
		extended, err := mutate.AppendLayers(image, static.NewLayer(content, types.DockerUncompressedLayer))
		testkit.Must(t, err)
		image = extended
	}
	var archive strings.Builder
	testkit.Must(t, tarball.Write(name.MustParseReference("test"), image, &archive))
	return archive.String()
}

// newLayer returns a tar archive. An entry is an empty file NAME, a symlink NAME->TARGET or a hard link NAME=TARGET.
func newLayer(t *testing.T, entries string) []byte {
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	for entry := range strings.FieldsSeq(entries) {
		header := &tar.Header{Name: entry, Typeflag: tar.TypeReg, Mode: 0o644}
		for separator, entryType := range map[string]byte{"->": tar.TypeSymlink, "=": tar.TypeLink} {
			if name, target, found := strings.Cut(entry, separator); found {
				header = &tar.Header{Name: name, Typeflag: entryType, Linkname: target}
			}
		}
		testkit.Must(t, archive.WriteHeader(header))
	}
	testkit.Must(t, archive.Close())
	return layer.Bytes()
}

func assertErrorContains(t *testing.T, err error, expected string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), expected) {
		t.Errorf("error = %v, expected one that contains %q", err, expected)
	}
}
