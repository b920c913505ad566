package collect

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/layer"
	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/internal/workspace/snapshot"
	"github.com/cordon/cordon/policy"
)

// fakeLayer is a layer as a malicious guest could send it: any entries, in any order.
// A file's content is its Target.
type fakeLayer []layer.Entry

func (c fakeLayer) Walk(_ context.Context, visit func(layer.Entry) error) error {
	for _, e := range c {
		if err := visit(e); err != nil && !errors.Is(err, fs.SkipDir) {
			return err
		}
	}
	return nil
}

func (c fakeLayer) Open(_ context.Context, name string) (io.ReadCloser, error) {
	for _, e := range c {
		if e.Path == name && e.Kind == layer.File {
			return io.NopCloser(strings.NewReader(e.Target)), nil
		}
	}
	return nil, fs.ErrNotExist
}

// parseLayer reads entries separated by |. Each is a kind and a path, and optionally = and content.
func parseLayer(script string) (entries fakeLayer) {
	kinds := map[byte]layer.Kind{
		'f': layer.File, 'l': layer.Symlink, 'd': layer.Dir, 'o': layer.OpaqueDir, 'x': layer.Deleted, 's': layer.Special,
	}
	seen := map[string]bool{}
	for item := range strings.SplitSeq(script, "|") {
		if len(item) < 2 {
			continue
		}
		name, content, _ := strings.Cut(item[2:], "=")
		e := layer.Entry{Kind: kinds[item[0]], Path: name, Target: content, Size: int64(len(content))}
		if item[0] == 'T' {
			e.Kind, e.Size = layer.File, 1<<40
		}
		// One path has one content, though it may have several kinds.
		if e.Kind != layer.File || !seen[name] {
			entries = append(entries, e)
		}
		seen[name] = seen[name] || e.Kind == layer.File
	}
	return entries
}

func newPatterns(glob ...string) policy.Patterns {
	var patterns []policy.Pattern
	for _, g := range glob {
		patterns = append(patterns, policy.Pattern{Glob: g})
	}
	return policy.NewPatterns(patterns...)
}

// newRequest snapshots a small directory that is not a repository.
func newRequest(t testing.TB) Request {
	t.Helper()
	root, state := t.TempDir(), t.TempDir()
	desired := &snapshot.Manifest{RulesDigest: "test"}
	for name, content := range map[string]string{
		".gitignore": "*.log\nout/\n", "a": "a", "src": "", "src/b": "b", "src/c": "c", "ci": "", "ci/job": "job",
	} {
		if content != "" {
			testkit.Must(t, os.MkdirAll(filepath.Dir(root+"/"+name), 0o700))
			testkit.Must(t, os.WriteFile(root+"/"+name, []byte(content), 0o600))
			entry := snapshot.Entry{Path: name, StatInfo: snapshot.Lstat(root + "/" + name)}
			desired.Entries = append(desired.Entries, entry)
		} else {
			desired.Entries = append(desired.Entries, snapshot.NewGeneratedDir(name))
		}
	}
	snapshot.SortEntries(desired.Entries)
	pool := snapshot.Pool{Root: root, Dir: state + "/snapshots"}
	lock, err := pool.Lock(context.Background())
	testkit.Must(t, err)
	defer lock.Close()
	slot, err := pool.Update(context.Background(), nil, desired, nil, nil)
	testkit.Must(t, err)
	lease, err := pool.AcquireLease("test", slot, nil)
	testkit.Must(t, err)
	return Request{
		Root: root, Lease: lease, Store: changeset.Open(root, state), ExcludedDirs: []string{".cordon/results"},
		Files: policy.Files{
			Hide:     newPatterns("**/*.key", "deep/secret"),
			ReadOnly: newPatterns("ci/job"),
			Export:   newPatterns("out/keep/**", "kept.log"),
		},
	}
}

func mustCollect(t *testing.T, request Request, entries fakeLayer) *Result {
	t.Helper()
	request.Layer = entries
	result, err := ReadChanges(context.Background(), request)
	testkit.Must(t, err)
	return result
}

// summarizeResult lists the changes as +added, -deleted or ~modified, and then !left-out.
func summarizeResult(result *Result) string {
	var words []string
	for _, file := range result.Changes.Files {
		sign := "~"
		if file.Old.Mode == 0 {
			sign = "+"
		} else if file.New.Mode == 0 {
			sign = "-"
		}
		words = append(words, sign+string(file.Path))
	}
	for _, left := range result.LeftOut {
		words = append(words, "!"+left.Path)
	}
	return strings.Join(words, " ")
}
