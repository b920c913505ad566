package hostimage

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/fsutil"
)

// systemToolchains are the programs in the distribution's directories whose upgrade can invalidate build output.
// Those directories change with every package, so they do not count as a whole.
const systemToolchains = "bun cargo cc c++ clang cmake deno dotnet gcc g++ go gradle java javac ldd mvn node npm " +
	"perl php pip pip3 pnpm python python3 R ruby rustc uv yarn"

// DescribeToolchains returns sorted lines that change when a toolchain is upgraded or another version is selected.
// programs are further names to look up in the distribution's directories. It starts no process.
func (i *Image) DescribeToolchains(programs []string) []string {
	lines := slices.Clone(i.request.Toolchains)
	for _, variable := range i.Env {
		name, value, _ := strings.Cut(variable, "=")
		if name == "PATH" {
			lines = append(lines, i.describePrograms(value, programs)...)
		} else if strings.HasSuffix(name, "TOOLCHAIN") || strings.HasSuffix(name, "_VERSION") {
			lines = append(lines, variable)
		}
	}
	for _, file := range i.Files {
		if name := filepath.Base(file.Path); name == "version" || name == "settings.toml" || name == "os-release" {
			lines = append(lines, fmt.Sprintf("%s %q", file.Path, file.Data)) // a version manager's default
		}
	}
	// A shim stays the same when its version manager installs or updates a version.
	for _, mount := range i.Mounts {
		if mount.Type != engine.MountBind || fsutil.IsWithin(mount.Source, "/etc") || mount.Source == "/usr" {
			continue
		}
		lines = append(lines, mount.Source)
		switch filepath.Base(mount.Destination) {
		case "toolchains", "versions":
			lines = append(lines, describeMatches(mount.Source, "*/bin")...)
		case "installs", "candidates":
			lines = append(lines, describeMatches(mount.Source, "*")...)
		case "tools":
			lines = append(lines, describeMatches(mount.Source, "user/platform.json")...)
		}
	}
	slices.Sort(lines)
	return lines
}

// describePrograms returns a line for the file that each program name resolves to on searchPath.
func (i *Image) describePrograms(searchPath string, programs []string) (lines []string) {
	systemNames := append(strings.Fields(systemToolchains), programs...)
	resolved := map[string]bool{}
	for _, directory := range filepath.SplitList(searchPath) {
		if fsutil.IsWithin(directory, i.request.Root) {
			continue
		}
		names := systemNames
		if !slices.Contains([]string{"/usr/bin", "/usr/sbin", "/bin", "/sbin"}, directory) {
			names = nil
			entries, _ := os.ReadDir(directory) // a directory that is absent has no programs
			for _, entry := range entries {
				names = append(names, entry.Name())
			}
		}
		for _, name := range names {
			if resolved[name] {
				continue
			}
			if info, err := os.Stat(filepath.Join(directory, name)); err == nil && info.Mode().IsRegular() {
				resolved[name] = true
				lines = append(lines, name+" "+fsutil.FormatFingerprint(info))
			}
		}
	}
	return lines
}

// describeMatches returns a line with the stat data of each match of glob in directory.
func describeMatches(directory, glob string) (lines []string) {
	paths, _ := filepath.Glob(filepath.Join(directory, glob))
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			lines = append(lines, path+" "+fsutil.FormatFingerprint(info))
		}
	}
	return lines
}
