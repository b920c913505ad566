package engineutil

import (
	"debug/elf"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/sandbox/api"
)

// GuestBinary is a statically linked executable on the host that can run as the guest in any image.
type GuestBinary struct {
	Path string
	fs.FileInfo
}

// FindGuestBinary returns the guest for platform: the one that a release installs
// beside the current executable, or else that executable itself.
func FindGuestBinary(platform string) (GuestBinary, error) {
	executable, err := os.Executable()
	if err == nil {
		executable, err = filepath.EvalSymlinks(executable)
	}
	if err != nil {
		return GuestBinary{}, fmt.Errorf("locate the cordon executable: %w", err)
	}
	_, arch, _ := strings.Cut(platform, "/")
	name := engine.GuestName + "-linux-" + arch
	candidates := []string{filepath.Join(executable, "..", name), filepath.Join(executable, "../../lib/cordon", name)}
	if platform == runtime.GOOS+"/"+runtime.GOARCH {
		candidates = append(candidates, executable)
	}
	for _, path := range candidates {
		if info, err := os.Stat(path); err == nil && isStaticallyLinked(path) {
			return GuestBinary{path, info}, nil
		}
	}
	if slices.Contains(candidates, executable) {
		return GuestBinary{}, api.NewMissingDependencyError(
			"this cordon is linked to the C library, so it cannot start in a container",
			"Build a static one: `CGO_ENABLED=0 go install github.com/cordon/cordon/cmd/cordon@latest`.")
	}
	return GuestBinary{}, api.NewMissingDependencyError("there is no guest for "+platform+" beside "+executable,
		"Install from a release archive, or build it: `CGO_ENABLED=0 GOOS=linux GOARCH="+arch+
			" go build -o "+candidates[0]+" ./cmd/cordon-guest`.")
}

func isStaticallyLinked(path string) bool {
	file, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return !slices.ContainsFunc(file.Progs, func(segment *elf.Prog) bool { return segment.Type == elf.PT_INTERP })
}
