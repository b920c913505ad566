//go:build linux

package mask

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/testkit"
)

const (
	secretURL   = "https://alice:fake-password@registry.test/"
	redactedURL = "https://registry.test/"
)

type fixture struct {
	t             *testing.T
	cache, source string
	rules         []Rule
}

func newFixture(t *testing.T, rules ...Rule) *fixture {
	source, err := filepath.EvalSymlinks(t.TempDir())
	testkit.Must(t, err)
	return &fixture{t: t, cache: t.TempDir(), source: source, rules: rules}
}

func (f *fixture) writeFile(name, content string) {
	path := filepath.Join(f.source, name)
	testkit.Must(f.t, os.MkdirAll(filepath.Dir(path), 0o755))
	testkit.Must(f.t, os.WriteFile(path, []byte(content), 0o644))
}

// acquireLayer waits until the index can be stored, so that the next call has to revalidate it.
func (f *fixture) acquireLayer() *os.File {
	time.Sleep(2 * timestampGranularity)
	layer, err := Acquire(f.t.Context(), f.cache, f.source, f.rules)
	testkit.Must(f.t, err)
	f.t.Cleanup(func() { _ = layer.Close() })
	return layer
}

func (f *fixture) assertRedacted(layer *os.File, name string) {
	f.t.Helper()
	if layer == nil {
		f.t.Fatalf("no layer masks %s", name)
	}
	if data, err := os.ReadFile(filepath.Join(layer.Name(), name)); string(data) != redactedURL {
		f.t.Errorf("%s in the layer = %q, %v; expected %q", name, data, err, redactedURL)
	}
}

func TestLayerFollowsChangesToTheSource(t *testing.T) {
	t.Parallel()
	f := newFixture(t, Rule{Prefix: "m[2]/", Glob: "**/*.status"})
	f.writeFile("m[2]/a/b/first.status", redactedURL)
	if layer := f.acquireLayer(); layer != nil {
		t.Fatalf("a source without credentials has the layer %s", layer.Name())
	}
	f.writeFile("m[2]/a/b/first.status", secretURL) // in place, so no directory changes
	f.assertRedacted(f.acquireLayer(), "m[2]/a/b/first.status")
	f.writeFile("m[2]/a/b/c/second.status", secretURL)
	rebuilt := f.acquireLayer()
	f.assertRedacted(rebuilt, "m[2]/a/b/c/second.status")
	if reused := f.acquireLayer(); reused.Name() != rebuilt.Name() {
		t.Errorf("an unchanged source was scanned again, into %s", reused.Name())
	}
}

func TestEntryThatIsBeingFilledIsWatchedBelowTheDepthLimit(t *testing.T) {
	t.Parallel()
	f := newFixture(t, Rule{Glob: "v6/*/deep/metadata", WatchDepth: 1})
	f.writeFile("v6/entry/content", "")
	f.acquireLayer()
	f.writeFile("v6/entry/deep/metadata", secretURL)
	f.assertRedacted(f.acquireLayer(), "v6/entry/deep/metadata")
}

func TestOutdatedLayerIsRemovedOnlyOnceReleased(t *testing.T) {
	t.Parallel()
	f := newFixture(t, Rule{Glob: "*"})
	f.writeFile("first", secretURL)
	outdated := f.acquireLayer()
	f.writeFile("second", secretURL)
	f.acquireLayer()
	f.assertRedacted(outdated, "first")

	testkit.Must(t, outdated.Close())
	f.writeFile("third", secretURL)
	f.acquireLayer()
	if _, err := os.Stat(outdated.Name()); !os.IsNotExist(err) {
		t.Errorf("stat of the released layer = %v, expected that it does not exist", err)
	}
}

func TestHiddenDirectoryBecomesAWhiteoutAndSymlinksStay(t *testing.T) {
	t.Parallel()
	f := newFixture(t, Rule{Glob: "{vcs,link}/config"}, Rule{Glob: "vcs", Action: Hide})
	f.writeFile("vcs/config", secretURL)
	testkit.Must(t, os.Symlink("vcs", filepath.Join(f.source, "link")))
	entries, err := f.acquireLayer().ReadDir(0)
	testkit.Must(t, err)
	if len(entries) != 1 || entries[0].Name() != "vcs" || entries[0].Type()&fs.ModeCharDevice == 0 {
		t.Errorf("layer entries = %v, expected only the whiteout vcs", entries)
	}
}
