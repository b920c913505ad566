package collect

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/git"
	"github.com/cordon/cordon/internal/workspace/ignore"
	"github.com/cordon/cordon/internal/workspace/snapshot"
)

const (
	ignoreFileName  = ".gitignore"
	excludeFilePath = ".git/info/exclude"
)

// The workload's ignore files have a budget, because git needs exponential time for some patterns.
const (
	maxIgnoreFileSize  = 1 << 20
	maxTotalIgnoreSize = 16 << 20
	// Matching may take ignoreTimeout in total, plus ignoreTimeoutPerPath for each path.
	ignoreTimeout        = 20 * time.Second
	ignoreTimeoutPerPath = time.Millisecond
)

var errIgnoreFilesTooLarge = errors.New("the ignore files exceed the size limit")

// ignoreMatcher treats a path as ignored if the snapshot's or the final ignore files match it.
type ignoreMatcher struct {
	collector      *collector
	initial, final *ignoreTree
	// hasChangedRules caches the results of isUnderChangedRules.
	hasChangedRules map[string]bool
	remainingSize   int
	remainingTime   time.Duration
	// isOverBudget disables the final ignore files.
	isOverBudget bool
}

func (c *collector) newIgnoreMatcher(ctx context.Context) *ignoreMatcher {
	m := &ignoreMatcher{
		collector: c, hasChangedRules: map[string]bool{}, remainingSize: maxTotalIgnoreSize, remainingTime: ignoreTimeout,
	}
	m.initial = c.newIgnoreTree(ctx, c.readSnapshotFile)
	m.final = c.newIgnoreTree(ctx, func(name string) ([]byte, error) {
		data, err := c.readLayerFile(ctx, name, maxIgnoreFileSize)
		if err != nil {
			return c.readSnapshotFile(name)
		}
		m.remainingSize -= len(data)
		if m.remainingSize < 0 {
			return nil, errIgnoreFilesTooLarge
		}
		return data, nil
	})
	return m
}

func (m *ignoreMatcher) close() {
	m.initial.close()
	m.final.close()
}

func (m *ignoreMatcher) match(ctx context.Context, name string, isDir bool) (isIgnored bool, err error) {
	isIgnored, err = m.initial.match(name, isDir)
	if isIgnored || err != nil || m.isOverBudget || !m.isUnderChangedRules(ctx, path.Dir(name)) {
		return isIgnored, err
	}
	startTime := time.Now()
	timer := time.AfterFunc(m.remainingTime, m.final.cancel)
	isIgnored, err = m.final.match(name, isDir)
	timer.Stop()
	m.remainingTime += ignoreTimeoutPerPath - time.Since(startTime)
	if ctx.Err() == nil && (errors.Is(err, errIgnoreFilesTooLarge) || m.final.ctx.Err() != nil) {
		m.isOverBudget = true
		m.collector.addNote(
			"The ignore rules that the run wrote are too large or too slow to apply, so only the initial ones apply.")
		return false, nil
	}
	return isIgnored, err
}

// isUnderChangedRules reports whether the layer has an ignore file that applies to the children of dir.
func (m *ignoreMatcher) isUnderChangedRules(ctx context.Context, dir string) bool {
	if cached, ok := m.hasChangedRules[dir]; ok {
		return cached
	}
	isInLayer := func(name string) bool {
		_, err := m.collector.readLayerFile(ctx, name, 0)
		return err == nil
	}
	isChanged := isInLayer(path.Join(dir, ignoreFileName))
	if dir == "." {
		isChanged = isChanged || isInLayer(excludeFilePath)
	} else {
		isChanged = isChanged || m.isUnderChangedRules(ctx, path.Dir(dir))
	}
	m.hasChangedRules[dir] = isChanged
	return isChanged
}

// readSnapshotFile returns the content of the regular file name in the snapshot, or nil if there is none.
func (c *collector) readSnapshotFile(name string) ([]byte, error) {
	if entry := c.manifest.Find(name); entry == nil || !entry.IsFile() {
		return nil, nil
	}
	return os.ReadFile(c.request.Lease.TreeDir() + "/" + name)
}

// ignoreTree evaluates one version of the ignore files. Git never sees the layer:
// it runs in a temporary tree that has only directories and copies of those files.
type ignoreTree struct {
	collector *collector
	readFile  func(name string) ([]byte, error)
	root      string
	isCreated map[string]bool
	// matchers has a git process for each repository root, because ignore rules do not apply in nested repositories.
	matchers map[string]*ignore.Matcher
	// ctx is the lifetime of those processes.
	ctx    context.Context
	cancel context.CancelFunc
}

func (c *collector) newIgnoreTree(ctx context.Context, readFile func(name string) ([]byte, error)) *ignoreTree {
	t := &ignoreTree{
		collector: c, readFile: readFile, isCreated: map[string]bool{}, matchers: map[string]*ignore.Matcher{},
	}
	t.ctx, t.cancel = context.WithCancel(ctx)
	return t
}

func (t *ignoreTree) close() {
	for _, matcher := range t.matchers {
		matcher.Close()
	}
	t.cancel()
}

func (t *ignoreTree) match(name string, isDir bool) (isIgnored bool, err error) {
	// The layer may have a directory called .gitignore where the tree needs the file.
	name = strings.ReplaceAll("/"+name, "/.gitignore/", "/.gitignore.d/")[1:]
	dir := path.Dir(name)
	if isDir && path.Base(name) != ignoreFileName {
		dir = name
	}
	if err := t.createDirectory(dir); err != nil {
		return false, err
	}
	repoRoot, _ := snapshot.FindEnclosingDir(t.collector.manifest.NestedRepos, path.Dir(name))
	if t.matchers[repoRoot] == nil {
		store, err := t.collector.request.Store.Repo(t.ctx)
		if err != nil {
			return false, err
		}
		workTree := path.Join(t.root, repoRoot)
		repo := git.Repo{Dir: workTree, GitDir: store.GitDir, WorkTree: workTree, Isolated: true}
		t.matchers[repoRoot] = ignore.New(repo, "core.excludesFile="+t.getExcludesPath())
	}
	matches, err := t.matchers[repoRoot].Match(t.ctx, strings.TrimPrefix(name[len(repoRoot):], "/"))
	return err == nil && matches[0], err
}

func (t *ignoreTree) getExcludesPath() string { return t.root + ".exclude" }

// createDirectory adds dir and its ancestors to the tree, each with its ignore file.
func (t *ignoreTree) createDirectory(dir string) (err error) {
	if t.isCreated[dir] {
		return nil
	}
	if dir == "." {
		err = t.createRoot()
	} else {
		err = t.createDirectory(path.Dir(dir))
	}
	if err != nil {
		return err
	}
	if err := os.Mkdir(path.Join(t.root, dir), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	t.isCreated[dir] = true
	name := path.Join(dir, ignoreFileName)
	return t.copyIgnoreFile(name, t.root+"/"+name)
}

func (t *ignoreTree) createRoot() (err error) {
	t.root, err = t.collector.createTempDir()
	if err != nil {
		return err
	}
	return t.copyIgnoreFile(excludeFilePath, t.getExcludesPath())
}

func (t *ignoreTree) copyIgnoreFile(name, destination string) error {
	data, err := t.readFile(name)
	if err != nil || len(data) == 0 {
		return err
	}
	return os.WriteFile(destination, data, 0o600)
}
