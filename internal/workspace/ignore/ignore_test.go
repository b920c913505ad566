package ignore

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/git"
)

func newTestMatcher(t *testing.T) *Matcher {
	t.Helper()
	repo := git.Repo{Dir: t.TempDir(), Isolated: true}
	if err := repo.Stream(t.Context(), nil, io.Discard, "init", "--quiet", "--template="); err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{
		".gitignore":     "\ufeff*.log\r\n!keep.log\r\nbuild/\r\n/root-only\r\n\\!bang\r\n",
		"sub/.gitignore": "local\n",
		"build/output":   "",
		"sub/build":      "",
		"excludes":       "excluded\n",
	} {
		path := filepath.Join(repo.Dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	matcher := New(repo, "core.excludesFile="+filepath.Join(repo.Dir, "excludes"))
	t.Cleanup(matcher.Close)
	return matcher
}

func TestMatchAppliesIgnoreRules(t *testing.T) {
	matcher := newTestMatcher(t)
	for path, expected := range map[string]bool{
		"main.go":         false,
		"a.log":           true,
		"keep.log":        false,
		"build":           true,
		"build/keep.log":  true,
		"sub/build":       false, // a file
		"root-only":       true,
		"sub/root-only":   false,
		"local":           false,
		"sub/local":       true,
		"excluded":        true,
		"!bang":           true,
		":(glob)a.log":    true,
		"line\nbreak.log": true,
	} {
		ignored, err := matcher.Match(t.Context(), path)
		if err != nil || ignored[0] != expected {
			t.Errorf("Match(%q) = %v, %v, expected %t", path, ignored, err, expected)
		}
	}
}

func TestMatchHandlesABatchLargerThanAPipeBuffer(t *testing.T) {
	name := strings.Repeat("a", 200)
	ignored, err := newTestMatcher(t).Match(t.Context(), slices.Repeat([]string{name, name + ".log"}, 500)...)
	if err != nil || !slices.Equal(ignored, slices.Repeat([]bool{false, true}, 500)) {
		t.Errorf("Match returned %d results and %v, expected 1000 that alternate", len(ignored), err)
	}
}

func TestMatchReportsGitsError(t *testing.T) {
	_, err := newTestMatcher(t).Match(t.Context(), "../outside")
	if err == nil || !strings.Contains(err.Error(), "outside repository") {
		t.Errorf("error = %v, expected git's message", err)
	}
}
