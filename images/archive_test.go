package images

import (
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/testkit"
)

func TestLayersAreAppliedWithinTheRoot(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ lower, upper, expected string }{
		"whiteout":                {"a b d/e", ".wh.a .wh.d", "b"},
		"whiteout after its file": {"d/a", "d/b d/.wh..wh..opq", "d/b"},
		"directory becomes file":  {"d/a", "d", "d"},
		"parent traversal":        {"a", "../../b", "a b"},
		"absolute symlink":        {"link->/d", "link/a", "d/a link"},
		"relative symlink":        {"link->../../..", "link/a", "a link"},
		"whiteout below symlink":  {"d/a link->d", "link/.wh.a", "d/a link"},
		"hard link":               {"a", "b=../../a", "a b"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.writeFile("image.tar", newImageArchive(t, newLayer(t, test.lower), newLayer(t, test.upper)))
			f.assertImageFiles("image.tar", test.expected)
		})
	}
}

func TestInvalidArchivesAreRejected(t *testing.T) {
	t.Parallel()
	for content, expected := range map[string]string{
		"text":                   "not a usable image archive",
		string(newLayer(t, "a")): "not a usable image archive",
		newImageArchive(t, newLayer(t, "d/a"), newLayer(t, "d/.wh...")): "invalid whiteout",
	} {
		f := newFixture(t)
		f.writeFile("image.tar", content)
		_, err := f.resolveImage("image.tar")
		assertErrorContains(t, err, expected)
	}
}

func TestBlobWithTheWrongDigestIsNotStored(t *testing.T) {
	t.Parallel()
	c := cache(t.TempDir())
	digest := computeDigest("expected")
	unlock, err := c.lockKey(t.Context(), digest)
	testkit.Must(t, err)
	defer unlock()
	for _, content := range []string{"other", "expected"} {
		open := func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(content)), nil }
		err := c.storeBlob(t.Context(), digest, open)
		if isValid := content == "expected"; (err == nil) != isValid || c.hasBlob(digest) != isValid {
			t.Errorf("content %q: error = %v, stored = %t", content, err, c.hasBlob(digest))
		}
	}
}

func TestArchiveForADaemonHasTheSameFiles(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.writeFile("image.tar", newImageArchive(t, newLayer(t, "a"), newLayer(t, "b"), newLayer(t, "a")))
	f.request.Capabilities.Form = engine.FormDaemon
	image, err := f.resolveImage("image.tar")
	testkit.Must(t, err)
	var archive strings.Builder
	testkit.Must(t, image.Archive(&archive, "copy:1"))
	other := newFixture(t)
	other.writeFile("copy.tar", archive.String())
	other.assertImageFiles("copy.tar", "a b")
}

func TestGCRemovesOnlyUnusedImagesThatAreNotRetained(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	resolved := map[string]*engine.Image{}
	for _, name := range []string{"retained", "removed"} {
		f.writeFile(name+".tar", newImageArchive(t, newLayer(t, "shared"), newLayer(t, name)))
		image, err := f.resolveImage(name + ".tar")
		testkit.Must(t, err)
		resolved[name] = image
	}
	for _, step := range []struct {
		cutoffOffset  time.Duration
		expectedCount int
	}{{-time.Hour, 2}, {time.Hour, 1}} {
		_, err := GC(f.request.CacheDir, time.Now().Add(step.cutoffOffset), []string{resolved["retained"].Ref})
		testkit.Must(t, err)
		if listed, err := List(f.request.CacheDir); err != nil || len(listed) != step.expectedCount {
			t.Errorf("images = %+v, %v; expected %d", listed, err, step.expectedCount)
		}
	}
	if _, err := os.Stat(resolved["removed"].RootFS); err == nil {
		t.Error("the root file system of the removed image exists")
	}
	testkit.Must(t, os.RemoveAll(resolved["retained"].RootFS)) // so that it is unpacked from the blobs again
	f.assertImageFiles(resolved["retained"].Ref, "retained shared")
}
