// Package trust records which of a repository's configuration files the user has accepted. Trust is pinned to the
// work tree path, to the content of the file, and to the content of the repository files that it references.
package trust

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/policy"
)

// Request contains the escalations in one of a repository's configuration files.
type Request struct {
	// File is the path relative to the work tree root.
	File    string `json:"file"`
	Content []byte `json:"-"`
	// Statements are the statements that need trust.
	Statements []policy.Statement `json:"lines"`
	// Commands are shell commands that run with permissions that the file grants. The files that they name are pinned.
	Commands []string `json:"-"`
	// Inputs are the absolute paths of other files to pin, such as a Dockerfile.
	Inputs []string `json:"-"`
	// PinnedPaths are absolute paths whose symlink resolution is pinned. Their content may change.
	PinnedPaths []string `json:"-"`
}

// fingerprints maps each file that a Request covers, relative to the work tree root, to its fingerprint. It is stored,
// so a change to its keys or values revokes existing trust.
type fingerprints map[string]string

func (r Request) computeFingerprints(root string) fingerprints {
	result := fingerprints{}
	for _, file := range r.PinnedPaths {
		result[relativizePath(root, file)] = "at " + relativizePath(root, resolveSymlinks(file))
	}
	referencedFiles := slices.Clone(r.Inputs)
	for _, command := range r.Commands {
		referencedFiles = append(referencedFiles, findReferencedFiles(root, command)...)
	}
	for _, file := range referencedFiles {
		result[relativizePath(root, file)] = hashFile(file)
	}
	result[r.File] = fmt.Sprintf("%x", sha256.Sum256(r.Content))
	return result
}

// resolveSymlinks returns file unchanged if it does not exist.
func resolveSymlinks(file string) string {
	resolved, err := filepath.EvalSymlinks(file)
	if err != nil {
		return file
	}
	return resolved
}

// relativizePath makes file relative if it is within root, so that it is the same in a linked work tree.
func relativizePath(root, file string) string {
	if relative, isWithin := fsutil.RelativeWithin(file, root); isWithin {
		return relative
	}
	return file
}

// hashFile returns the hexadecimal SHA-256 of a regular file, or else "absent" or "unreadable".
func hashFile(filePath string) string {
	info, err := os.Stat(filePath)
	if err != nil || !info.Mode().IsRegular() {
		return "absent"
	}
	file, err := os.Open(filePath)
	if err != nil {
		return "unreadable"
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return "unreadable"
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}
