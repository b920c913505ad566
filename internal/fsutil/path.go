package fsutil

import (
	"path/filepath"
	"strings"
)

// IsWithin reports whether path is dir or a descendant of it. Both must be clean. Symlinks are not resolved.
func IsWithin(path, dir string) bool {
	rest, found := strings.CutPrefix(path, dir)
	return found && dir != "" && (rest == "" || rest[0] == '/' || dir == "/")
}

// RelativeWithin returns path relative to dir, and whether it is dir or a descendant of it.
// Both must be absolute.
func RelativeWithin(path, dir string) (relative string, isWithin bool) {
	relative, err := filepath.Rel(dir, path)
	return relative, err == nil && filepath.IsLocal(relative)
}
