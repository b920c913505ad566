package preset

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

const (
	pypiIndexURL    = "https://pypi.org/simple"
	pypiDownloadURL = "https://files.pythonhosted.org"
)

func (l Loader) loadPip(p *Preset) error {
	fileSettings := map[string]string{}
	for _, path := range l.listPipConfigFiles() {
		parseSettings(fileSettings, readConfigFile(path), "=:")
	}
	getSetting := func(key string) string {
		variable := "PIP_" + strings.ToUpper(strings.ReplaceAll(key, "-", "_"))
		value := cmp.Or(l.Environ.Get(variable), fileSettings["install."+key], fileSettings["global."+key])
		return strings.TrimSpace(value)
	}
	// addIndexes is addMirror for a space-separated list of URLs.
	addIndexes := func(list string) string {
		indexes := strings.Fields(list)
		for i, index := range indexes {
			indexes[i] = p.addMirror(index, findNetrcAuthorization(l.readNetrc(), index))
		}
		return strings.Join(indexes, " ")
	}
	uvIndex := cmp.Or(l.Environ.Get("UV_DEFAULT_INDEX"), l.Environ.Get("UV_INDEX_URL"))
	index := addIndexes(cmp.Or(getSetting("index-url"), uvIndex, pypiIndexURL))
	if index != pypiIndexURL {
		p.setEnv("PIP_INDEX_URL", index)
	}
	p.setEnv("PIP_EXTRA_INDEX_URL", addIndexes(getSetting("extra-index-url")))
	p.setEnv("PIP_TRUSTED_HOST", getSetting("trusted-host"))
	p.setEnv("UV_DEFAULT_INDEX", addIndexes(uvIndex))
	if slices.ContainsFunc(p.Mirrors, func(m Mirror) bool { return m.URL.Host == "pypi.org" }) {
		p.addMirror(pypiDownloadURL, "")
	}
	p.CAFiles = []string{getSetting("cert")}
	return nil
}

// listPipConfigFiles returns the paths of pip's configuration files, in increasing precedence.
func (l Loader) listPipConfigFiles() []string {
	override := l.Environ.Get("PIP_CONFIG_FILE")
	if override == "/dev/null" {
		return nil
	}
	paths := []string{"/etc/xdg/pip/pip.conf", "/etc/pip.conf", "/Library/Application Support/pip/pip.conf"}
	if filepath.IsAbs(override) && readConfigFile(override) != "" {
		return append(paths, override)
	}
	return append(paths,
		l.joinHome(".pip/pip.conf"),
		l.joinHome("Library/Application Support/pip/pip.conf"),
		filepath.Join(l.resolvePath("XDG_CONFIG_HOME", ".config"), "pip/pip.conf"))
}
