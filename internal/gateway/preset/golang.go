package preset

import (
	"cmp"
	"path/filepath"
	"runtime"
	"strings"
)

func (l Loader) loadGo(p *Preset) error {
	configDir := l.resolvePath("XDG_CONFIG_HOME", ".config")
	if runtime.GOOS == "darwin" {
		configDir = l.joinHome("Library/Application Support")
	}
	fileSettings := map[string]string{}
	if path := cmp.Or(l.Environ.Get("GOENV"), filepath.Join(configDir, "go/env")); filepath.IsAbs(path) {
		parseSettings(fileSettings, readConfigFile(path), "=")
	}
	getSetting := func(name string) string { return cmp.Or(l.Environ.Get(name), fileSettings[name]) }
	goproxy, gosumdb := getSetting("GOPROXY"), getSetting("GOSUMDB")
	if goproxy == "" || gosumdb == "" {
		defaults, err := l.runQuery(toolQuery{
			program:    "go",
			args:       []string{"env", "GOPROXY", "GOSUMDB"},
			env:        []string{"GOENV=off", "GOTOOLCHAIN=local"},
			workaround: "set GOPROXY",
		})
		if err != nil && goproxy == "" {
			return err
		}
		defaultProxy, defaultSumDB, _ := strings.Cut(defaults, "\n")
		goproxy = cmp.Or(goproxy, defaultProxy)
		gosumdb = cmp.Or(gosumdb, defaultSumDB)
	}
	p.setEnv("GOPROXY", l.addGoProxies(p, goproxy))
	p.setEnv("GOSUMDB", p.addChecksumDatabase(gosumdb))
	for _, name := range []string{"GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOINSECURE"} {
		p.setEnv(name, getSetting(name))
	}
	return nil
}

// addGoProxies adds the mirrors in goproxy to p, and returns GOPROXY for the sandbox. It
// preserves the separators, which tell go on which errors to try the next proxy.
func (l Loader) addGoProxies(p *Preset, goproxy string) string {
	var sandboxValue string
	for goproxy != "" {
		entry, separator := goproxy, ""
		if i := strings.IndexAny(goproxy, ",|"); i >= 0 {
			entry, separator = goproxy[:i], goproxy[i:i+1]
		}
		goproxy = goproxy[len(entry)+len(separator):]
		entry = strings.TrimSpace(entry)
		if strings.ContainsAny(entry, ".:/") { // not a keyword such as "direct"
			if !strings.Contains(entry, "://") {
				entry = "https://" + entry
			}
			authorization := ""
			if strings.HasPrefix(entry, "https:") {
				authorization = findNetrcAuthorization(l.readNetrc(), entry)
			}
			entry = p.addMirror(entry, authorization)
		}
		sandboxValue += entry + separator
	}
	return sandboxValue
}

// addChecksumDatabase adds the mirror in gosumdb, and returns GOSUMDB for the sandbox.
// gosumdb is "off", "NAME[+KEY]" or "NAME[+KEY] URL".
func (p *Preset) addChecksumDatabase(gosumdb string) string {
	key, rawURL, hasURL := strings.Cut(gosumdb, " ")
	if hasURL {
		return key + " " + p.addMirror(strings.TrimSpace(rawURL), "")
	}
	if name, _, _ := strings.Cut(key, "+"); name != "off" {
		p.addMirror("https://"+name, "")
	}
	return gosumdb
}
