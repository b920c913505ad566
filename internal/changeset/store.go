package changeset

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/git"
)

// ObjectStore is Cordon's bare repository for one work tree. It has no refs: the run records determine which objects
// are reachable.
type ObjectStore struct {
	root, dir string
	deflaters sync.Pool

	mu            sync.Mutex
	format        ObjectFormat
	unsyncedPaths []string

	// flushMutex is held for a whole Flush, since its paths include those that other goroutines wrote.
	flushMutex sync.Mutex
}

// ObjectFormat is a repository's object format: the name of its hash function.
type ObjectFormat string

// The supported object formats.
const (
	SHA1   ObjectFormat = "sha1"
	SHA256 ObjectFormat = "sha256"
)

// NewHash returns a new instance of the format's hash function.
func (f ObjectFormat) NewHash() hash.Hash {
	if f == SHA256 {
		return sha256.New()
	}
	return sha1.New()
}

// ZeroID returns the all-zero ID, by which git denotes no object.
func (f ObjectFormat) ZeroID() ID { return ID(strings.Repeat("0", 2*f.NewHash().Size())) }

// Open returns the object store in stateDir for the work tree at root. The repository is created on first use.
func Open(root, stateDir string) *ObjectStore {
	return &ObjectStore{root: root, dir: filepath.Join(stateDir, "sealed.git")}
}

// Repo returns a git.Repo that runs commands in the store, creating it if necessary.
func (s *ObjectStore) Repo(ctx context.Context) (git.Repo, error) {
	_, err := s.Format(ctx)
	return git.Repo{Dir: s.dir, GitDir: s.dir, Isolated: true}, err
}

// Format returns the store's hash function, which is the work tree's.
func (s *ObjectStore) Format(ctx context.Context) (ObjectFormat, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.format != "" {
		return s.format, nil
	}
	config, err := os.ReadFile(filepath.Join(s.dir, "config"))
	if errors.Is(err, fs.ErrNotExist) {
		config, err = s.createRepository(ctx)
	}
	if err != nil {
		return "", fmt.Errorf("open object store: %w", err)
	}
	s.format = SHA1
	if strings.Contains(string(config), string(SHA256)) {
		s.format = SHA256
	}
	return s.format, nil
}

// createRepository creates the repository with one rename, so that concurrent runs agree on it.
func (s *ObjectStore) createRepository(ctx context.Context) (config []byte, err error) {
	config = []byte("[core]\nbare = true\n")
	if IsGitWorkTree(s.root) {
		format, err := git.Repo{Dir: s.root}.OutputText(ctx, "rev-parse", "--show-object-format")
		if err != nil {
			return nil, err
		}
		if ObjectFormat(format) == SHA256 {
			config = append(config, "repositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"...)
		}
	}
	if err := os.MkdirAll(filepath.Dir(s.dir), 0o700); err != nil {
		return nil, err
	}
	temp, err := os.MkdirTemp(filepath.Dir(s.dir), ".sealed-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(temp)
	for _, dir := range []string{"objects/pack", "objects/info", "refs"} {
		err = errors.Join(err, os.MkdirAll(filepath.Join(temp, dir), 0o700))
	}
	err = errors.Join(err,
		fsutil.WriteFileSync(filepath.Join(temp, "HEAD"), []byte("ref: refs/heads/unused\n")),
		fsutil.WriteFileSync(filepath.Join(temp, "config"), config))
	if err != nil {
		return nil, err
	}
	if err := os.Rename(temp, s.dir); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return config, nil
}

// IsGitWorkTree reports whether root has a .git entry.
func IsGitWorkTree(root string) bool {
	_, err := os.Lstat(filepath.Join(root, ".git"))
	return err == nil
}

func (s *ObjectStore) getObjectsDir() string { return filepath.Join(s.dir, "objects") }
