package workspace_test

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/internal/workspace"
	"github.com/cordon/cordon/policy"
)

// TestMain isolates git from the configuration of the user who runs the tests.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{
		"GIT_CONFIG_GLOBAL": os.DevNull, "GIT_CONFIG_NOSYSTEM": "1", "XDG_CONFIG_HOME": os.DevNull,
	} {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

// fixture is a repo with one commit, and its workspace.
type fixture struct {
	*testkit.Env
	*workspace.Workspace
	stateDir   string
	ownerCount atomic.Int64
}

func newFixture(t *testing.T, setUp string) *fixture {
	t.Helper()
	w := testkit.New(t)
	w.Sh(setUp)
	return &fixture{Env: w, stateDir: w.Root + "/state", Workspace: workspace.Open(w.Repo, w.Root+"/state")}
}

func (f *fixture) prepareSnapshot(options workspace.Options) (*workspace.ActiveSnapshot, error) {
	return f.Prepare(context.Background(), strconv.FormatInt(f.ownerCount.Add(1), 10), options)
}

func (f *fixture) mustPrepare(options workspace.Options) *workspace.ActiveSnapshot {
	f.T.Helper()
	active, err := f.prepareSnapshot(options)
	testkit.Must(f.T, err)
	return active
}

// readSnapshot returns what a run would see now.
func (f *fixture) readSnapshot(options workspace.Options) map[string]string {
	f.T.Helper()
	active := f.mustPrepare(options)
	defer func() { testkit.Must(f.T, active.Release(false)) }()
	files := map[string]string{}
	for _, tree := range slices.Backward(active.LowerDirs) {
		maps.Copy(files, readTree(f.T, tree.Dir))
	}
	return files
}

func (f *fixture) countPoolEntries(dir string) int {
	entries, err := os.ReadDir(f.stateDir + "/snapshots/" + dir)
	testkit.Must(f.T, err)
	return len(entries)
}

// readTree describes each file and link below dir, apart from git's.
func readTree(t testing.TB, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	testkit.Must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		} else if path == dir+"/.git" {
			return fs.SkipDir
		} else if entry.IsDir() {
			return nil
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		content, readlinkErr := os.Readlink(path)
		if readlinkErr != nil {
			data, _ := os.ReadFile(path)
			content = string(data)
		}
		files[path[len(dir)+1:]] = fmt.Sprint(info.Mode(), " ", info.ModTime().UnixNano(), " ", content)
		return nil
	}))
	return files
}

func assertPaths(t *testing.T, files map[string]string, expected string) {
	t.Helper()
	if actual := strings.Join(slices.Sorted(maps.Keys(files)), " "); actual != expected {
		t.Errorf("actual   %s\nexpected %s", actual, expected)
	}
}

func newPatterns(list ...string) policy.Patterns {
	var patterns []policy.Pattern
	for _, glob := range list {
		patterns = append(patterns, policy.Pattern{Glob: glob})
	}
	return policy.NewPatterns(patterns...)
}
