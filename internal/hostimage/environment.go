package hostimage

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/fsutil"
)

func (b *builder) setVariable(name, value string) { b.image.Env = append(b.image.Env, name+"="+value) }

// passVariables copies those of the user's variables in names that are set.
func (b *builder) passVariables(names ...string) {
	for _, name := range names {
		if value := b.variables[name]; value != "" {
			b.setVariable(name, value)
		}
	}
}

// getInstallPrefix returns the prefix for global installations in the sandbox. It is pip's default.
func (b *builder) getInstallPrefix() string { return filepath.Join(b.request.Home, ".local") }

// addSearchPath sets PATH to the entries of the user's PATH that exist in the sandbox, in their order, and the
// directories in which the workload installs programs.
func (b *builder) addSearchPath() {
	var searchPath []string
	addDir := func(dir string) {
		if dir != "" && !slices.Contains(searchPath, dir) {
			searchPath = append(searchPath, dir)
		}
	}
	for _, dir := range filepath.SplitList(b.variables["PATH"]) {
		if filepath.IsAbs(dir) {
			addDir(b.exposePathEntry(filepath.Clean(dir)))
		}
	}
	for _, dir := range [...]string{"/usr/local/bin", "/usr/bin", "/bin"} {
		addDir(dir)
	}
	for _, dir := range searchPath {
		if filepath.Base(dir) == "bin" && !b.isInWorkspace(dir) {
			b.maskPrefix(filepath.Dir(dir))
		}
	}
	if installDir := filepath.Join(b.getInstallPrefix(), "bin"); !slices.Contains(searchPath, installDir) {
		searchPath = slices.Insert(searchPath, 0, installDir)
	}
	addDir(b.expandPath("$GOPATH/bin"))
	b.setVariable("PATH", strings.Join(searchPath, ":"))
}

// exposePathEntry returns the path in the sandbox of dir, an entry of the user's PATH, or "" if it has none. It adds
// the mounts for an entry in ~/.local or /opt.
func (b *builder) exposePathEntry(dir string) string {
	switch {
	case b.isInWorkspace(dir):
		return dir
	case dir == b.expandPath("~/.local/bin"):
		b.mountIfSafe(dir, engine.MountCache)
		b.mountIfSafe(b.expandPath("~/.local/lib"), engine.MountCache)
	case fsutil.IsWithin(dir, "/opt"):
		// Each directory in /opt is one installed package.
		packageName, _, _ := strings.Cut(strings.TrimPrefix(dir, "/opt/"), "/")
		b.mountIfSafe(filepath.Join("/opt", packageName), engine.MountBind)
	}
	if b.isVisible(dir) {
		return dir
	}
	// Nix and fnm put symlinks to a toolchain on PATH.
	if target, err := filepath.EvalSymlinks(dir); err == nil && b.isVisible(target) {
		return target
	}
	return ""
}

// addToolVariables sets the variables that select installation directories and toolchain versions.
func (b *builder) addToolVariables() {
	b.setVariable("NPM_CONFIG_PREFIX", b.getInstallPrefix())
	b.setVariable("CARGO_INSTALL_ROOT", b.getInstallPrefix())
	for _, name := range [...]string{"XDG_CACHE_HOME", "XDG_DATA_HOME"} {
		if fsutil.IsWithin(b.variables[name], b.request.Home) {
			b.passVariables(name)
		}
	}
	b.passVariables("GOTOOLCHAIN", "PYENV_VERSION", "RBENV_VERSION", "RUSTUP_TOOLCHAIN")
	if b.isInWorkspace(b.variables["VIRTUAL_ENV"]) {
		b.passVariables("VIRTUAL_ENV")
	}
}

func (b *builder) addLocale() {
	b.passVariables("LANG", "LANGUAGE", "LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_MESSAGES", "LC_MONETARY", "LC_NUMERIC",
		"LC_TIME", "LOCALE_ARCHIVE")
}

// addTerminfo copies the terminfo entry for TERM if it is in one of the user's terminfo directories.
func (b *builder) addTerminfo() {
	const sandboxDir = engine.RuntimeDir + "/terminfo"
	term := b.variables["TERM"]
	if term == "" || term[0] == '.' || strings.Contains(term, "/") {
		return
	}
	entry := filepath.Join(term[:1], term)
	dirs := []string{b.variables["TERMINFO"], b.expandPath("~/.terminfo")}
	for _, dir := range append(dirs, filepath.SplitList(b.variables["TERMINFO_DIRS"])...) {
		if !filepath.IsAbs(dir) {
			continue
		}
		if info, err := os.Stat(filepath.Join(dir, entry)); err == nil {
			b.copyFile(filepath.Join(dir, entry), filepath.Join(sandboxDir, entry), info)
			b.setVariable("TERMINFO", sandboxDir)
			return
		}
	}
}
