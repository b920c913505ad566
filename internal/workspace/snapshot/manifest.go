// Package snapshot stores immutable copies of a work tree. Like git's index, a snapshot's
// manifest detects changes from stat data. A Pool updates snapshots incrementally,
// leases them to runs, and restores earlier ones.
package snapshot

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/cordon/cordon/internal/changeset"
)

// Manifest lists a snapshot's content, with the stat data that detects changes on the host.
type Manifest struct {
	// ID changes whenever the content does.
	ID string
	// RulesDigest is a digest of the options that selected the snapshot's files.
	RulesDigest string
	Git         Git
	// DependenciesKey is the key of the separate tree of installed dependencies, or "".
	DependenciesKey string
	// DependencyDirs lists the dependency directories in that tree, such as node_modules.
	DependencyDirs []string
	// NestedRepos lists the roots of submodules and nested repositories.
	NestedRepos []string
	// ReadOnly lists the paths to mount read-only.
	ReadOnly []string
	// Notes are messages for the run's report.
	Notes []string
	// Entries is sorted by path, and excludes the root.
	Entries []Entry
	// Watches holds absolute host paths that are not copied, but determine which files are.
	Watches []Entry
	// GitWatches holds those that determine the private git directory.
	GitWatches []Entry
	// bootID identifies the boot during which the files were written or last verified.
	bootID string
}

// Git describes a snapshot's private git directory. It is zero if the work tree is not a repository.
type Git struct {
	Present bool
	// Base is HEAD on the host.
	Base changeset.Head
	// SyntheticCommit is the synthetic commit that replaces the history, if there is one.
	SyntheticCommit changeset.ID
	// SyntheticReason explains why the history was replaced.
	SyntheticReason string
	// Filters lists the host's filter drivers, if any attribute may invoke one.
	Filters []string
	// Packs lists the packs that the snapshot and the commits of its runs need.
	Packs []string
}

// InitialHead returns HEAD in the sandbox when the workload starts.
func (g Git) InitialHead() changeset.Head {
	if g.SyntheticCommit != "" {
		return changeset.Head{Branch: g.Base.Branch, Commit: g.SyntheticCommit}
	}
	return g.Base
}

// Entry describes a file, directory or symlink as it was on the host.
type Entry struct {
	Path string
	StatInfo
	// ContentHash is a hash of the content. It is 0 for a copied file whose stat data suffices to detect a change.
	ContentHash uint64
	Flags       Flags
}

// Flags is a bit set of an Entry's attributes.
type Flags uint8

// The values of Flags. They are stored in manifests.
const (
	// Ignored marks a git-ignored path that was included nevertheless.
	Ignored Flags = 1 << iota
	// Generated marks an entry that Cordon generated, such as the private git directory.
	Generated
	// racy marks stat data taken so soon after a write that another write might not
	// change it (git's "racily clean").
	racy
	// pinned marks a copy that a retained snapshot may need.
	pinned
)

// blobKey returns the name of this version of the file in blobsDir.
func (e *Entry) blobKey() string {
	data := []byte(e.Path)
	for _, field := range []uint64{
		uint64(e.Size), uint64(e.ModTime), uint64(e.ChangeTime), e.Inode, uint64(e.Mode), e.ContentHash,
	} {
		data = binary.LittleEndian.AppendUint64(data, field)
	}
	return fmt.Sprintf("%016x", xxhash.Sum64(data))
}

// SortEntries sorts entries by path, so that a directory precedes its content.
func SortEntries(entries []Entry) {
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Path, b.Path) })
}

func (m *Manifest) searchEntries(path string) (index int, found bool) {
	return slices.BinarySearchFunc(m.Entries, path, func(e Entry, path string) int {
		return strings.Compare(e.Path, path)
	})
}

// Find returns the entry at path, or nil.
func (m *Manifest) Find(path string) *Entry {
	if i, found := m.searchEntries(path); found {
		return &m.Entries[i]
	}
	return nil
}

// ListDescendants returns the entries of all descendants of dir.
func (m *Manifest) ListDescendants(dir string) []Entry {
	start, _ := m.searchEntries(dir + "/")
	end, _ := m.searchEntries(dir + string('/'+1))
	return m.Entries[start:end]
}

// FindEnclosingDir returns the longest of dirs that is path or an ancestor of it.
func FindEnclosingDir(dirs []string, path string) (dir string, found bool) {
	for _, candidate := range dirs {
		rest, isPrefix := strings.CutPrefix(path, candidate)
		if isPrefix && (rest == "" || rest[0] == '/') && len(candidate) > len(dir) {
			dir = candidate
		}
	}
	return dir, dir != ""
}
