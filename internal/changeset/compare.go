package changeset

import (
	"crypto/sha1"
	"os"
)

// MatchesFile reports whether the host file at path is a regular file with the content of entry, or both are absent. It
// returns false for symlinks, large files and read errors.
func (entry TreeEntry) MatchesFile(path string) bool {
	info, err := os.Lstat(path)
	if err != nil || !entry.IsRegular() || !info.Mode().IsRegular() || info.Size() > LargeFileThreshold {
		return !entry.Exists() && os.IsNotExist(err)
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	format := SHA256
	if len(entry.ID) == 2*sha1.Size {
		format = SHA1
	}
	id, _ := format.HashBlob(file, info.Size())
	return id == entry.ID
}
