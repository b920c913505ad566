// Package gitdir builds the private git directory of a snapshot: the history that
// the host's refs reach, the index, and the configuration keys on an allowlist.
package gitdir

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/git"
	"github.com/cordon/cordon/internal/workspace/snapshot"
	"github.com/cordon/cordon/policy"
)

// generatedModTime is the modification time of generated files, in nanoseconds (2001).
// It is constant so that equal content gives an equal snapshot entry.
const generatedModTime = 1e18

// Request holds the parameters of Build.
type Request struct {
	// Root is the host's work tree.
	Root string
	// ObjectsDir is the pool's object directory, which stores the packs. TempDir is an empty directory.
	ObjectsDir, TempDir string
	Store               *changeset.ObjectStore
	// Hide matches the paths that may appear in neither the index nor the history.
	Hide policy.Patterns
	// NoHistory replaces the history with one synthetic commit.
	NoHistory bool
	// OnWatched is called once Result.Watches covers every file that determines what is tracked or ignored.
	OnWatched func()
}

// Result is a git directory that is ready to be added to a snapshot.
type Result struct {
	Git snapshot.Git
	// Entries is sorted by path.
	Entries []snapshot.Entry
	// Content has the bytes of each file in Entries other than a pack.
	Content map[string][]byte
	// Watches are the host files from which the directory was derived.
	Watches []snapshot.Entry
	// FilteredPaths are the tracked paths that have the skip-worktree bit because of a filter. Only Build sets it.
	FilteredPaths []string
}

// builder holds the state of one Build.
type builder struct {
	request Request
	result  Result
	paths   Paths
	// host is the user's repository. staging is the same with a copy of the
	// index, and a temporary directory for the objects that git writes.
	host, staging git.Repo

	format    changeset.ObjectFormat
	config    config
	refs      []git.Ref
	shallow   []byte
	isWatched map[string]bool
	// indexModTime is in nanoseconds, and 0 if the host has no index.
	indexModTime int64
}

// Build derives a git directory from the repository at request.Root, to which it
// writes nothing. The caller holds the pool's lock.
func Build(ctx context.Context, request Request) (*Result, error) {
	b := &builder{
		request:   request,
		result:    Result{Git: snapshot.Git{Present: true}, Content: map[string][]byte{}},
		paths:     Locate(request.Root),
		host:      git.Repo{Dir: request.Root},
		isWatched: map[string]bool{},
	}
	b.watchRepository()
	for _, step := range []func(context.Context) error{
		b.readConfig, b.readRefs, b.createStaging, b.selectHistory, b.addIndex, b.addPacks, b.shareHistory,
	} {
		if err := step(ctx); err != nil {
			return nil, TranslateError(request.Root, err)
		}
	}
	b.addMetadataFiles()
	snapshot.SortEntries(b.result.Entries)
	b.result.Entries = slices.CompactFunc(b.result.Entries, func(a, b snapshot.Entry) bool { return a.Path == b.Path })
	return &b.result, nil
}

func (b *builder) readRefs(ctx context.Context) (err error) {
	b.watchFile(b.getExcludesPath())
	b.request.OnWatched()
	b.shallow = b.readAndWatch(b.paths.CommonDir + "/shallow")
	b.format, err = b.request.Store.Format(ctx)
	if err != nil {
		return err
	}
	refs, head, err := b.host.ReadRefs(ctx, refPrefixes...)
	b.refs = refs
	b.result.Git.Base = changeset.Head{Branch: head.Branch, Commit: changeset.ID(head.Commit)}
	return err
}

func (b *builder) createStaging(context.Context) error {
	objectsDir := b.request.TempDir + "/objects"
	b.staging = git.Repo{
		Dir: b.request.Root, Index: b.request.TempDir + "/index", Env: []string{"GIT_OBJECT_DIRECTORY=" + objectsDir},
	}
	if err := AddAlternate(objectsDir, b.paths.CommonDir+"/objects"); err != nil {
		return err
	}
	if err := b.copyIndex(); err != nil {
		return fmt.Errorf("copy the git index: %w", err)
	}
	return nil
}

// AddAlternate creates the object directory objectsDir if necessary, and makes alternateDir its only alternate.
func AddAlternate(objectsDir, alternateDir string) error {
	for _, name := range []string{"/pack", "/info"} {
		if err := os.MkdirAll(objectsDir+name, 0o700); err != nil {
			return fmt.Errorf("create git object directory: %w", err)
		}
	}
	if err := fsutil.WriteFileAtomic(objectsDir+"/info/alternates", []byte(quote(alternateDir)+"\n")); err != nil {
		return fmt.Errorf("write git alternates: %w", err)
	}
	return nil
}

// shareHistory lets the object store read the pool's packs, so that it does not depend on the host's repository.
func (b *builder) shareHistory(ctx context.Context) error {
	store, err := b.request.Store.Repo(ctx)
	if err != nil {
		return err
	}
	if snapshot.Lstat(store.GitDir+"/objects/info/alternates").Size == 0 {
		if err := AddAlternate(store.GitDir+"/objects", b.request.ObjectsDir); err != nil {
			return err
		}
	}
	shallowPath := store.GitDir + "/shallow"
	boundaries := strings.Fields(string(b.shallow))
	if state := b.result.Git; state.SyntheticCommit != "" && state.Base.Commit != "" {
		boundaries = append(boundaries, string(state.Base.Commit))
	}
	if len(boundaries) == 0 {
		return os.RemoveAll(shallowPath)
	}
	// The commits of pending runs still end at the previous boundaries.
	previous, _ := os.ReadFile(shallowPath)
	boundaries = append(boundaries, strings.Fields(string(previous))...)
	slices.Sort(boundaries)
	if err := fsutil.WriteFileAtomic(shallowPath, FormatLines("", slices.Compact(boundaries)).Bytes()); err != nil {
		return fmt.Errorf("write the object store's shallow file: %w", err)
	}
	return nil
}

func (b *builder) addFile(name string, content []byte, modTime int64) {
	b.result.Content[name] = content
	b.addEntry(snapshot.NewGeneratedFile(name, content, modTime))
}

// addEntry adds entry and its ancestor directories. Build removes the duplicates.
func (b *builder) addEntry(entry snapshot.Entry) {
	b.result.Entries = append(b.result.Entries, entry)
	for dir := path.Dir(entry.Path); dir != "."; dir = path.Dir(dir) {
		b.result.Entries = append(b.result.Entries, snapshot.NewGeneratedDir(dir))
	}
}

// addMetadataFiles adds everything other than the index and the packs.
func (b *builder) addMetadataFiles() {
	for _, dir := range []string{"hooks", "objects/info", "objects/pack", "refs/heads", "refs/tags"} {
		b.addEntry(snapshot.NewGeneratedDir(".git/" + dir))
	}
	userExcludes := b.readAndWatch(b.getExcludesPath())
	repoExcludes := bytes.TrimPrefix(b.readAndWatch(b.paths.CommonDir+"/info/exclude"), []byte("\ufeff"))
	files := map[string][]byte{
		".git/HEAD":   FormatHead(b.result.Git.InitialHead()),
		".git/config": b.buildSandboxConfig().encode(),
		// The last matching pattern wins, and the repository's have precedence.
		".git/info/exclude":         slices.Concat(userExcludes, []byte("\n"), repoExcludes),
		".git/info/attributes":      b.readAndWatch(b.paths.CommonDir + "/info/attributes"),
		".git/info/sparse-checkout": b.readAndWatch(b.paths.GitDir + "/info/sparse-checkout"),
		userAttributesPath:          b.readAndWatch(b.getAttributesPath()),
	}
	if b.result.Git.SyntheticCommit == "" {
		files[".git/shallow"] = b.shallow
	}
	for _, ref := range b.refs {
		if ref.Target != "" {
			files[".git/"+ref.Name] = FormatHead(changeset.Head{Branch: ref.Target})
		} else {
			files[packedRefsPath] = fmt.Appendf(files[packedRefsPath], "%s %s\n", ref.ID, ref.Name)
		}
	}
	for name, content := range files {
		if len(content) > 0 {
			b.addFile(name, content, generatedModTime)
		}
	}
}
