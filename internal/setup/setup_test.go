package setup

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/layer"
	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/sandbox/api"
)

// createTree returns a new directory with files, which maps names to contents.
func createTree(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		testkit.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		testkit.Must(t, os.WriteFile(path, []byte(content), 0o644))
	}
	return dir
}

func TestKeyDependsOnlyOnTheSetupInputs(t *testing.T) {
	t.Parallel()
	setup := &api.Setup{Command: "make deps && sh './ci/install.sh'", KeyFiles: []string{"schemas/*"}}
	for name, isInput := range map[string]bool{
		"web/yarn.lock": true, "requirements-dev.txt": true, ".nvmrc": true, "Makefile": true, "ci/install.sh": true,
		"schemas/a": true, "patches/a": true, "main.go": false, "justfile": false, "ci/test.sh": false,
	} {
		computeKey := func(content string) string {
			return ComputeKey(createTree(t, map[string]string{name: content}), slices.Values([]string{name}), setup)
		}
		if hasChanged := computeKey("1") != computeKey("2"); hasChanged != isInput {
			t.Errorf("key changed with %s = %t, expected %t", name, hasChanged, isInput)
		}
	}
}

func TestLayerIsPopulatedOnceAndCollectedAfterRelease(t *testing.T) {
	t.Parallel()
	cache := Cache(t.TempDir())
	populateErr := errors.New("populate failed")
	_, err := cache.Acquire(t.Context(), "key", func(dir string) error {
		return errors.Join(os.Mkdir(dir, 0o700), populateErr)
	})
	if !errors.Is(err, populateErr) {
		t.Fatalf("error = %v, expected %v", err, populateErr)
	}
	var populateCount atomic.Int32
	layers := make([]*Layer, 4)
	var group sync.WaitGroup
	for i := range layers {
		group.Go(func() {
			layers[i], _ = cache.Acquire(t.Context(), "key", func(dir string) error {
				populateCount.Add(1)
				return os.MkdirAll(dir+"/work", 0o700)
			})
		})
	}
	group.Wait()
	if populateCount.Load() != 1 || slices.Contains(layers, nil) {
		t.Fatalf("%d calls returned %v, expected one call and no failure", populateCount.Load(), layers)
	}
	for i, acquired := range layers {
		acquired.Release()
		_, err := cache.GC(time.Now().Add(time.Hour))
		testkit.Must(t, err)
		if _, err := os.Stat(acquired.Work.Dir); (err == nil) != (i < len(layers)-1) {
			t.Errorf("stat after %d of %d releases = %v", i+1, len(layers), err)
		}
	}
}

func TestLayerOmitsProjectFilesAndRespectsTheSizeLimit(t *testing.T) {
	t.Parallel()
	openLayer := func(files map[string]string) layer.Reader {
		upper, err := layer.OpenUpper(createTree(t, files))
		testkit.Must(t, err)
		t.Cleanup(func() { _ = upper.Close() })
		return upper
	}
	snapshotDir := createTree(t, map[string]string{"edited": "1", "rewritten": "1"})
	diff := &engine.Diff{
		Work: openLayer(map[string]string{"edited": "2", "rewritten": "1", "added": "1", ".git/config": "1"}),
		Home: openLayer(map[string]string{"tool": "1"}),
	}
	if err := StoreLayer(t.Context(), diff, snapshotDir, t.TempDir(), 1); err == nil {
		t.Error("2 bytes were stored with a limit of 1")
	}
	cache := Cache(t.TempDir())
	stored, err := cache.Acquire(t.Context(), "key", func(dir string) error {
		return StoreLayer(t.Context(), diff, snapshotDir, dir, 2)
	})
	testkit.Must(t, err)
	defer stored.Release()
	paths, _ := filepath.Glob(string(cache) + "/key/*/*")
	if expected := []string{stored.Home.Dir + "/tool", stored.Work.Dir + "/added"}; !slices.Equal(paths, expected) {
		t.Errorf("files = %q, expected %q", paths, expected)
	}
	if !slices.Equal(stored.DroppedEdits, []string{"edited"}) {
		t.Errorf("dropped edits = %q, expected only the edited file", stored.DroppedEdits)
	}
}
