package hostimage

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/internal/engine"
)

func (b *builder) addSystemDirs() {
	for _, path := range [...]string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"} {
		b.addSystemPath(path)
	}
}

// addSystemConfig adds the paths in /etc that programs in /usr read or link to.
func (b *builder) addSystemConfig() {
	dir, err := os.Open("/etc")
	if err != nil {
		return
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	for _, name := range names {
		for _, subpath := range listSafeSubpaths(name) {
			b.addSystemPath(filepath.Join("/etc", name, subpath))
		}
	}
}

// listSafeSubpaths returns the paths to expose in /etc/name, where "." is all of it. A directory that can also
// contain credentials, such as Maven's or OpenSSL's, is exposed in part.
func listSafeSubpaths(name string) []string {
	if strings.HasPrefix(name, "java-") {
		name = "java"
	}
	switch strings.TrimRight(name, "0123456789.") {
	case "alternatives", "crypto-policies", "debian_version", "fonts", "inputrc", "java", "ld.so.cache", "locale.alias",
		"localtime", "mime.types", "os-release", "protocols", "R", "services", "terminfo", "timezone":
		return []string{"."}
	case "ca-certificates":
		return []string{"extracted"}
	case "maven":
		return []string{"m2.conf", "logging/simplelogger.properties"}
	case "pki":
		return []string{"ca-trust", "java", "tls/cert.pem", "tls/certs", "tls/openssl.cnf"}
	case "python":
		return []string{"sitecustomize.py"}
	case "ssl":
		return []string{"cert.pem", "certs", "openssl.cnf"}
	}
	return nil
}

// addSystemPath mounts a directory and copies a file. It preserves a symlink whose target is visible, and follows
// any other.
func (b *builder) addSystemPath(path string) {
	info, err := os.Lstat(path)
	if err == nil && info.Mode()&fs.ModeSymlink != 0 {
		target, _ := os.Readlink(path)
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(path), target)
		}
		if b.isVisible(target) {
			b.image.Files = append(b.image.Files, engine.File{Path: path, Target: target})
			b.visiblePaths = append(b.visiblePaths, path)
			return
		}
		info, err = os.Stat(path)
	}
	switch {
	case err != nil:
	case info.IsDir():
		b.addMount(engine.MountBind, path, path)
	case info.Mode()&0o004 != 0: // only world-readable files, even if root runs Cordon
		b.copyFile(path, path, info)
	}
}
