// Package store keeps the records of runs in the state directory. There is no
// daemon: a run belongs to the process that holds its lock.
package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/sandbox/api"
)

// GetStateDir returns the state directory that the environment names.
func GetStateDir() (string, error) {
	if dir := os.Getenv("CORDON_HOME"); dir != "" {
		return filepath.Abs(dir)
	}
	return getXDGDir("XDG_STATE_HOME", ".local/state")
}

// GetConfigDir returns the directory of the user's own settings and policy.
func GetConfigDir() (string, error) { return getXDGDir("XDG_CONFIG_HOME", ".config") }

func getXDGDir(variable, underHome string) (string, error) {
	if dir := os.Getenv(variable); filepath.IsAbs(dir) {
		return filepath.Join(dir, "cordon"), nil
	}
	stateDir, err := os.UserHomeDir()
	if err != nil {
		return "", api.NewMissingDependencyError("$HOME is not set", "Set HOME, or "+variable+".")
	}
	return filepath.Join(stateDir, underHome, "cordon"), nil
}

// Store holds the runs of one work tree.
type Store struct {
	stateDir, root, dir string
	// identity is the work tree's, and storedIdentity the one that was in identityLink when the store was opened.
	identity, storedIdentity fsutil.Identity
	results                  ResultFiles
}

// ID returns the name of the store's directory, which never changes.
func (s *Store) ID() string { return filepath.Base(s.dir) }

// Root returns the path of the work tree.
func (s *Store) Root() string { return s.root }

// ReadCurrentRoot returns the path at which any process last found the work tree, or "".
func (s *Store) ReadCurrentRoot() string {
	root, _ := os.Readlink(filepath.Join(s.dir, rootLink))
	return root
}

// WorkspaceDir is where the work tree's snapshots and changeset objects live.
func (s *Store) WorkspaceDir() string { return filepath.Join(s.dir, "workspace") }

// Dir returns the directory of a run's own files.
func (s *Store) Dir(id int) string { return filepath.Join(s.dir, "runs", strconv.Itoa(id)) }

// The files in a run's directory.
const (
	recordFile = "record.json"
	// LogFile holds the workload's output.
	LogFile = "log"
	// AuditFile holds one api.Event a line.
	AuditFile = "audit.jsonl"
	// PatchFile holds the run's changes, and is absent when there are none.
	PatchFile = "changes.patch"
)

// Path returns the path of one of a run's files.
func (s *Store) Path(id int, name string) string { return filepath.Join(s.Dir(id), name) }

// createDirectories creates the store's directories, which only their owner can read.
func (s *Store) createDirectories() error {
	runs := filepath.Join(s.dir, "runs")
	if _, err := os.Stat(runs); err == nil {
		return s.saveIdentity()
	}
	err := createPrivateDirectories(s.stateDir)
	if err == nil {
		err = os.MkdirAll(s.dir, 0o700)
	}
	if err != nil {
		return api.NewMissingDependencyError("cannot use the state directory: "+err.Error(),
			"Set CORDON_HOME to a directory of your own.")
	}
	if err := os.Symlink(s.root, filepath.Join(s.dir, rootLink)); err != nil && !os.IsExist(err) {
		return err
	}
	return errors.Join(s.saveIdentity(), os.MkdirAll(runs, 0o700))
}

// createPrivateDirectories creates the directories that hold all state under stateDir. That may be shared and keeps its
// mode, so they are what keeps other users out, and a third user must not have created them.
func createPrivateDirectories(stateDir string) error {
	for _, name := range []string{treesDirectory, "cache", "trust"} {
		path := filepath.Join(stateDir, name)
		if err := os.MkdirAll(path, 0o700); err != nil {
			return err
		}
		var directory, parent syscall.Stat_t
		if err := errors.Join(syscall.Lstat(path, &directory), syscall.Stat(stateDir, &parent)); err != nil {
			return fmt.Errorf("stat %s: %w", path, err)
		}
		if int(directory.Uid) != os.Geteuid() && directory.Uid != parent.Uid {
			return fmt.Errorf("%s belongs to another user (uid %d)", path, directory.Uid)
		}
	}
	return nil
}

// findFreeID returns the first run ID after lastID whose result files would replace no existing file. Such files
// come from runs that the store does not know: those of a copied work tree, or of a deleted state directory.
func (s *Store) findFreeID(lastID int, resultDirectory string) int {
	id := lastID + 1
	for s.results.Exist(s.root, resultDirectory, id) {
		id++
	}
	return id
}
