package program

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

// newCrossPlatformBundle returns a bundle for a sandbox that cannot run the host's executable, as on macOS. It
// contains the Linux build of the same version from npm or, for a script without a package, the script itself.
func (p *Program) newCrossPlatformBundle(
	ctx context.Context, executable, npmArch string, target Target,
) (*bundle, error) {
	if p.spec.Package == "" {
		b := p.spec.newBundle(executable, npmArch)
		if b.entryType == nativeBinary {
			return nil, p.newPlatformError(target, "its agent file names no npm package")
		}
		return b, nil
	}
	version := p.detectVersion(ctx)
	if version == "" {
		return nil, p.newPlatformError(target, "its --version prints no version number")
	}
	release := p.spec.Package + "@" + version
	cacheName := strings.ReplaceAll(release, "/", "+") + "-" + npmArch
	prefixDir, err := ensureCacheEntry(target.CacheDir, cacheName, func(dir string) error {
		return p.fetchRelease(ctx, release, npmArch, dir, target)
	})
	if err != nil {
		return nil, err
	}
	modulesDir := filepath.Join(prefixDir, "node_modules")
	if p.spec.BinaryGlob != "" {
		executable = p.spec.findNativeBinary(npmArch, modulesDir)
	} else {
		executable, _ = filepath.EvalSymlinks(filepath.Join(modulesDir, ".bin", filepath.Base(p.spec.Name)))
	}
	if executable == "" {
		return nil, p.newPlatformError(target, release+" has no such build")
	}
	return p.spec.newBundle(executable, npmArch), nil
}

// detectVersion returns the first semantic version that the program prints for --version, or "".
func (p *Program) detectVersion(ctx context.Context) string {
	cmd := exec.CommandContext(ctx, p.Path, "--version")
	cmd.Dir = os.Getenv("HOME")
	output, _ := cmd.Output()
	return string(regexp.MustCompile(`\d+\.\d+\.\d+(-[\w.]+)?`).Find(output))
}

// fetchRelease installs release (PACKAGE@VERSION) in prefixDir, without running its scripts.
func (p *Program) fetchRelease(ctx context.Context, release, npmArch, prefixDir string, target Target) error {
	target.Notify(fmt.Sprintf("fetching %s for %s with npm, once", release, target.Capabilities.Platform))
	cmd := exec.CommandContext(ctx, "npm", "install", "--prefix", prefixDir,
		"--os=linux", "--cpu="+npmArch, "--libc=glibc",
		"--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error", release)
	cmd.Dir = prefixDir
	output, err := cmd.CombinedOutput()
	if err != nil {
		return p.newPlatformError(target, fmt.Sprintf("npm could not fetch %s: %v %s",
			release, err, textutil.EscapeLine(textutil.Truncate(string(output), 300))))
	}
	return nil
}

func (p *Program) newPlatformError(target Target, reason string) error {
	return api.NewMissingDependencyError(
		fmt.Sprintf("this machine's %s cannot run on %s, and %s", p.spec.Name, target.Capabilities.Platform, reason),
		"Install it in the image, and give its agent file `program: {in_image: true}` "+
			"(with `extends:` for a built-in agent).")
}
