package gateway

import (
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/gateway/preset"
	"github.com/cordon/cordon/policy"
)

// NewPresetResolver returns a function that expands a preset to its mirrors, using the package
// manager settings of the user whose environment is environ. If cacheDir is not
// empty, it caches the output of the tools that have to be queried.
func NewPresetResolver(environ []string, cacheDir string) policy.PresetResolver {
	loader := preset.Loader{Environ: environ, CacheDir: cacheDir}
	return func(name string) ([]*url.URL, error) {
		loaded, err := loader.Load(name)
		if err != nil {
			return nil, err
		}
		var urls []*url.URL
		for _, mirror := range loaded.Mirrors {
			urls = append(urls, mirror.URL)
		}
		return urls, nil
	}
}

// presetSet is the union of the presets in a run's policy.
type presetSet struct{ preset.Preset }

func newPresetLoader(config CredentialsConfig) preset.Loader {
	return preset.Loader{Environ: config.Environ, CacheDir: config.CacheDir, SandboxHome: config.SandboxHome}
}

func loadPresets(config CredentialsConfig) (presetSet, error) {
	var set presetSet
	for _, name := range config.Policy.ListPresets() {
		loaded, err := newPresetLoader(config).Load(name)
		if err != nil {
			return presetSet{}, err
		}
		set.Mirrors = append(set.Mirrors, loaded.Mirrors...)
		set.Env = append(set.Env, loaded.Env...)
		set.Files = append(set.Files, loaded.Files...)
		set.CAFiles = append(set.CAFiles, loaded.CAFiles...)
	}
	return set, nil
}

// loadToolSettings returns the registry settings of the host's tools whose preset is not in the policy.
func loadToolSettings(config CredentialsConfig) (files []engine.File, env []string) {
	for _, name := range policy.ListPresetNames() {
		// apt needs no settings, because its sources are part of the image.
		if name == "apt" || slices.Contains(config.Policy.ListPresets(), name) {
			continue
		}
		toolFiles, toolEnv := newPresetLoader(config).LoadSettings(name)
		files = append(files, toolFiles...)
		env = append(env, toolEnv...)
	}
	return files, env
}

// hasCredential reports whether a mirror at dest has a credential.
func (s *presetSet) hasCredential(dest target) bool {
	return slices.ContainsFunc(s.Mirrors, func(m preset.Mirror) bool {
		return m.Authorization != "" && targetFromURL(m.URL) == dest
	})
}

// findAuthorization returns the Authorization header for a download of u from dest: that of the
// mirror with the longest matching path, or "" if none matches.
func (s *presetSet) findAuthorization(dest target, u *url.URL) (authorization string) {
	if strings.Contains(u.Path, "/..") || strings.ContainsAny(u.Path, `%\`) {
		return "" // a server may normalize it to a path outside the mirror
	}
	requestPath := path.Clean("/"+u.Path) + "/"
	longest := -1
	for _, m := range s.Mirrors {
		if m.Authorization == "" || m.URL.Scheme != u.Scheme || targetFromURL(m.URL) != dest {
			continue
		}
		if prefix := m.CredentialPrefix(); len(prefix) > longest && strings.HasPrefix(requestPath, prefix+"/") {
			authorization = m.Authorization
			longest = len(prefix)
		}
	}
	return authorization
}
