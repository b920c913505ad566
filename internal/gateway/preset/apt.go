package preset

import (
	"path/filepath"
	"strings"
)

func (l Loader) loadAPT(p *Preset) error {
	paths, err := l.queryAPTPaths()
	if err != nil {
		return err
	}
	netrc := readConfigFile(paths["AUTH"]) + readConfigDir(paths["AUTHS"], "*.conf")
	sources := readConfigFile(paths["LIST"]) +
		readConfigDir(paths["LISTS"], "*.list") + readConfigDir(paths["LISTS"], "*.sources")
	for _, source := range parseAPTSources(sources) {
		urls := []string{source}
		if listPath, isMirrorList := strings.CutPrefix(source, "mirror+file:"); isMirrorList {
			urls = strings.Fields(readConfigFile(listPath))
		}
		for _, rawURL := range urls {
			// Like apt, send credentials over plain HTTP only if the netrc names http://.
			authorization := ""
			if !strings.HasPrefix(rawURL, "http:") || strings.Contains(netrc, "http://") {
				authorization = findNetrcAuthorization(netrc, rawURL)
			}
			p.addMirror(rawURL, authorization)
		}
	}
	return nil
}

// queryAPTPaths returns the paths of apt's source file (LIST) and directory (LISTS), and of
// its credential file (AUTH) and directory (AUTHS).
func (l Loader) queryAPTPaths() (map[string]string, error) {
	userConfig := l.Environ.Get("APT_CONFIG")
	query := toolQuery{
		program: "apt-config",
		args: []string{
			"shell", "LIST", "Dir::Etc::sourcelist/f", "LISTS", "Dir::Etc::sourceparts/d",
			"AUTH", "Dir::Etc::netrc/f", "AUTHS", "Dir::Etc::netrcparts/d",
		},
		dependencies: []string{userConfig, "/etc/apt/apt.conf", "/etc/apt/apt.conf.d"},
		workaround:   "allow the image's mirror by its name",
	}
	if filepath.IsAbs(userConfig) {
		query.env = []string{"APT_CONFIG=" + userConfig}
	}
	output, err := l.runQuery(query)
	if err != nil {
		return nil, err
	}
	paths := map[string]string{}
	for line := range strings.Lines(output) {
		name, path, _ := strings.Cut(strings.TrimSpace(line), "=")
		paths[name] = strings.Trim(path, "'")
	}
	return paths, nil
}

// readConfigDir concatenates the files in dir that match pattern, with an empty line before each.
func readConfigDir(dir, pattern string) string {
	if !filepath.IsAbs(dir) {
		return ""
	}
	var content string
	paths, _ := filepath.Glob(filepath.Join(dir, pattern))
	for _, path := range paths {
		content += "\n\n" + readConfigFile(path)
	}
	return content
}

// parseAPTSources returns the URIs of the enabled entries in sources, in one-line or deb822 format.
func parseAPTSources(sources string) []string {
	var uris []string
	for stanza := range strings.SplitSeq(sources, "\n\n") {
		if strings.Contains(strings.ToLower("\n"+stanza), "\nenabled: no") {
			continue
		}
		for line := range strings.Lines(stanza) {
			line, _, _ = strings.Cut(line, "#")
			fields := strings.Fields(line)
			if len(fields) == 0 {
				continue
			}
			if key := fields[0]; key != "deb" && key != "deb-src" && !strings.EqualFold(key, "URIs:") {
				continue
			}
			for _, field := range fields[1:] {
				if strings.Contains(field, ":/") {
					uris = append(uris, field)
				}
			}
		}
	}
	return uris
}
