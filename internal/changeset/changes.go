// Package changeset represents a run's changes as git object IDs in Cordon's object store. Diffs, patches
// and merges read only those immutable objects, so the reviewed content is the content that is merged.
//
// The JSON encoding of Changes is stored in run records, merge journals and bundles.
package changeset

import "io/fs"

// ID is a hexadecimal git object ID. The empty ID denotes no object.
type ID string

// Mode is a git file mode. Zero means that the file is absent.
type Mode uint32

// The modes of the files in a changeset.
const (
	Regular    Mode = 0o100644
	Executable Mode = 0o100755
	Symlink    Mode = 0o120000
)

// TreeEntry is the mode and blob of a file. In Changes.Files, the blob has the work tree's unfiltered content.
type TreeEntry struct {
	Mode Mode `json:"mode"`
	ID   ID   `json:"id"`
}

// File is one path that differs between the snapshot and the final tree.
type File struct {
	Path Path      `json:"path"`
	Old  TreeEntry `json:"old,omitzero"`
	New  TreeEntry `json:"new,omitzero"`
	// Uncommittable marks a path that the user's repository cannot commit: an
	// exported ignored file, or a file of a submodule.
	Uncommittable bool `json:"uncommittable,omitempty"`
	// Permissions are the bits that the workload gave the file, or zero for the defaults, 0644 and 0755.
	Permissions fs.FileMode `json:"permissions,omitempty"`
}

// Head is the state of HEAD.
type Head struct {
	Branch string `json:"branch,omitempty"` // a full ref name; empty when detached
	Commit ID     `json:"commit,omitempty"` // empty before the first commit
}

// Ref is a branch that the workload created or updated.
type Ref struct {
	Name string `json:"name"` // a full ref name
	Old  ID     `json:"old,omitempty"`
	New  ID     `json:"new"`
}

// Changes is everything that a run changed relative to its snapshot, including the changes of its ancestors.
type Changes struct {
	// Snapshot is the ID of the initial tree, on which another run can start.
	Snapshot string `json:"snapshot"`
	// Base is the host's HEAD when the run started, and Head is the sandbox's HEAD when it ended.
	Base  Head   `json:"base,omitzero"`
	Head  Head   `json:"head,omitzero"`
	Refs  []Ref  `json:"refs,omitempty"`
	Files []File `json:"files,omitempty"` // sorted by path
	// Directories has the new directories whose permissions are not the default, 0755.
	Directories map[Path]fs.FileMode `json:"directories,omitempty"`
	// SquashOnly is the reason why the commits must be squashed, or empty if they can be merged.
	SquashOnly string `json:"squash_only,omitempty"`
	// SyntheticBase is the commit that replaced Base.Commit in a sandbox without history.
	SyntheticBase ID `json:"synthetic_base,omitempty"`

	Stashes    []Stash      `json:"stashes,omitempty"` // oldest first
	Staged     []StagedFile `json:"staged,omitempty"`  // sorted by path
	Unfinished *Operation   `json:"unfinished,omitempty"`
}

// IsEmpty reports whether there is nothing to merge.
func (c *Changes) IsEmpty() bool { return len(c.Files) == 0 && !c.HasGitState() }

// HasGitState reports whether c has commits, stashes, index entries or an unfinished operation.
func (c *Changes) HasGitState() bool {
	return c.HasHistory() || len(c.Stashes) > 0 || len(c.Staged) > 0 || c.Unfinished != nil
}

// HasHistory reports whether a branch or HEAD moved.
func (c *Changes) HasHistory() bool { return len(c.Refs) > 0 || c.Head != c.Base }

// GetDirectoryMode returns the mode, before the umask, with which to create the directory at path.
func (c *Changes) GetDirectoryMode(path Path) fs.FileMode {
	if permissions, isCustom := c.Directories[path]; isCustom {
		return permissions.Perm() | 0o700
	}
	return 0o777
}
