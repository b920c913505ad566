// Package preset finds the mirrors from which the user's package managers download.
// It reads the user's and the system's configuration, never a repository's.
package preset

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/environ"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

// Mirror is a package registry or a proxy for one.
type Mirror struct {
	// URL is the base URL, without user information.
	URL *url.URL
	// Authorization is the header value that the user's tool would send, if any. It never enters the sandbox.
	Authorization string
}

// CredentialPrefix returns the URL path, without a trailing slash, under which Authorization is
// sent. For a pip or cargo index that is the parent, because the package files are its siblings.
func (m Mirror) CredentialPrefix() string {
	prefix := strings.TrimSuffix(m.URL.Path, "/")
	for _, indexSuffix := range []string{"/simple", "/+simple", "/index"} {
		if parent, isIndex := strings.CutSuffix(prefix, indexSuffix); isIndex {
			return parent
		}
	}
	return prefix
}

// Preset is the network configuration of one package manager.
type Preset struct {
	Mirrors []Mirror
	// Env and Files point the tool in the sandbox at Mirrors. They contain no credentials.
	Env   []string
	Files []engine.File
	// CAFiles are the host paths of the CA bundles that the tool's configuration names.
	CAFiles []string

	// isImplicit is true if the policy does not list this preset.
	isImplicit bool
}

// Loader reads one user's package manager configuration.
type Loader struct {
	Environ environ.List
	// CacheDir caches the output of tool queries. If it is empty, every load runs them.
	CacheDir string
	// SandboxHome is the home directory in the sandbox.
	SandboxHome string

	// settingsOnly is true during LoadSettings, which must not start a process.
	settingsOnly bool
}

// Load returns the preset called name.
func (l Loader) Load(name string) (*Preset, error) {
	load, ok := map[string]func(*Preset) error{
		"go": l.loadGo, "npm": l.loadNPM, "pip": l.loadPip, "cargo": l.loadCargo, "maven": l.loadMaven,
		"apt": l.loadAPT,
	}[name]
	if !ok {
		return nil, api.NewInvalidArgumentError(
			fmt.Sprintf("there is no preset %q", name),
			textutil.SuggestChoice(name, policy.ListPresetNames()),
		)
	}
	preset := &Preset{isImplicit: l.settingsOnly}
	if err := load(preset); err != nil {
		return nil, fmt.Errorf("preset:%s: %w", name, err)
	}
	return preset, nil
}

// LoadSettings returns only the Files and Env of the preset called name. A tool needs them even
// offline, because its cache is keyed by mirror URL. It starts no process, and returns nothing on error.
func (l Loader) LoadSettings(name string) (files []engine.File, env []string) {
	l.settingsOnly = true
	preset, err := l.Load(name)
	if err != nil {
		return nil, nil
	}
	return preset.Files, preset.Env
}

// addMirror adds the mirror at rawURL, and returns the URL for the sandbox: rawURL without user
// information, or "" if it may contain a credential elsewhere. User information takes
// precedence over authorization. A URL that is not HTTP or HTTPS is returned, but not added.
func (p *Preset) addMirror(rawURL, authorization string) string {
	u, err := url.Parse(rawURL)
	if err != nil || (p.isImplicit && mayContainToken(u)) {
		return ""
	}
	if u.User != nil {
		password, _ := u.User.Password()
		authorization = formatBasicAuth(u.User.Username(), password)
		u.User = nil
	}
	if (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" {
		p.Mirrors = append(p.Mirrors, Mirror{URL: u, Authorization: authorization})
	}
	return u.String()
}

// mayContainToken reports whether u has a query or a long random path segment, which
// some registries use to authenticate a customer.
func mayContainToken(u *url.URL) bool {
	const minTokenLength = 16
	return u.RawQuery != "" || slices.ContainsFunc(strings.Split(u.Path, "/"), func(segment string) bool {
		looksRandom := strings.ContainsAny(segment, "0123456789") || segment != strings.ToLower(segment)
		return len(segment) >= minTokenLength && looksRandom
	})
}

// setEnv adds name=value to p.Env, unless value is empty.
func (p *Preset) setEnv(name, value string) {
	if value != "" {
		p.Env = append(p.Env, name+"="+value)
	}
}

func formatBasicAuth(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

// joinHome returns the absolute form of path, which is relative to the user's home directory.
func (l Loader) joinHome(path string) string { return filepath.Join("/", l.Environ.Get("HOME"), path) }

// resolvePath returns the value of variable if that is an absolute path, and otherwise joinHome(defaultPath).
func (l Loader) resolvePath(variable, defaultPath string) string {
	if path := l.Environ.Get(variable); filepath.IsAbs(path) {
		return path
	}
	return l.joinHome(defaultPath)
}

// readConfigFile returns the text at path without a BOM and with LF line endings.
// Like the tools, it treats an unreadable file as empty.
func readConfigFile(path string) string {
	data, _ := os.ReadFile(path)
	return strings.ReplaceAll(strings.TrimPrefix(string(data), "\ufeff"), "\r\n", "\n")
}

// newInvalidConfigError omits the parser's own message, which could quote a credential.
func newInvalidConfigError(path string) error {
	return api.NewInvalidArgumentError(
		path+" is not valid",
		"Correct it. Running the tool on the host shows where the error is.",
	)
}

// expandEnv replaces each ${<prefix>NAME} or ${<prefix>NAME?} in value with the variable NAME.
func (l Loader) expandEnv(value, prefix string) string {
	before, rest, _ := strings.Cut(value, "${"+prefix)
	name, after, found := strings.Cut(rest, "}")
	if !found {
		return value
	}
	return before + l.Environ.Get(strings.TrimSuffix(name, "?")) + l.expandEnv(after, prefix)
}
