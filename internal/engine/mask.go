package engine

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	specs "github.com/opencontainers/runtime-spec/specs-go"
)

// MaskOption starts an option of a MountBind or MountCache of a directory. The rest of the option is a host directory
// that the engine must stack over Source as an overlay layer: its files replace those of Source, and its whiteouts
// hide them.
const MaskOption = "mask="

// GetMaskDirectory returns the directory in the MaskOption of mount, or "".
func GetMaskDirectory(mount specs.Mount) string {
	for _, option := range mount.Options {
		if directory, found := strings.CutPrefix(option, MaskOption); found {
			return directory
		}
	}
	return ""
}

// FindMaskEntry returns the path of name in maskDirectory, or "" if it has none, and whether name is hidden. It is
// for a part of a source that needs a mount of its own.
func FindMaskEntry(maskDirectory, name string) (path string, isHidden bool) {
	if maskDirectory == "" {
		return "", false
	}
	path = filepath.Join(maskDirectory, name)
	info, err := os.Lstat(path)
	if err != nil {
		return "", errors.Is(err, syscall.ENOTDIR) // a parent is a whiteout
	}
	return path, info.Mode()&fs.ModeCharDevice != 0
}
