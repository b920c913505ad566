package preset

import (
	"cmp"
	"encoding/base64"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/engine"
)

func (l Loader) loadNPM(p *Preset) error {
	settings := l.readNPMSettings()
	if settings["registry"] == "" {
		registry, err := l.runQuery(newNPMQuery("registry", "--globalconfig=/dev/null/global"))
		if err != nil {
			return err
		}
		settings["registry"] = registry
	}
	// Use a file, because a variable would override a project's own .npmrc.
	var npmrc string
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if key != "registry" && (!strings.HasPrefix(key, "@") || !strings.HasSuffix(key, ":registry")) {
			continue
		}
		sandboxURL := p.addMirror(settings[key], findNPMAuthorization(settings, settings[key]))
		if sandboxURL != "" {
			npmrc += key + "=" + sandboxURL + "\n"
		}
	}
	if npmrc != "" {
		// npm audit uploads the list of dependencies, and a preset denies uploads.
		p.Files = []engine.File{{Path: filepath.Join(l.SandboxHome, ".npmrc"), Data: []byte(npmrc + "audit=false\n")}}
	}
	p.CAFiles = []string{settings["cafile"]}
	return nil
}

func newNPMQuery(key string, flags ...string) toolQuery {
	args := []string{"config", "get", key, "--userconfig=/dev/null", "--no-update-notifier", "--logs-max=0"}
	return toolQuery{program: "npm", args: append(args, flags...), workaround: "set NPM_CONFIG_REGISTRY"}
}

// readNPMSettings merges the global npmrc, the user's npmrc and the environment, in increasing precedence.
func (l Loader) readNPMSettings() map[string]string {
	variables := map[string]string{}
	for _, entry := range l.Environ {
		name, value, _ := strings.Cut(entry, "=")
		if key, found := strings.CutPrefix(strings.ToLower(name), "npm_config_"); found && value != "" {
			if strings.HasPrefix(key, "//") {
				key = name[len(name)-len(key):] // a credential's key is case-sensitive
			}
			variables[key] = value
		}
	}
	globalPath := variables["globalconfig"]
	if globalPath == "" {
		globalPath, _ = l.runQuery(newNPMQuery("globalconfig")) // without npm there is no such file
	}
	settings := map[string]string{}
	parseSettings(settings, readConfigFile(globalPath), "=")
	parseSettings(settings, readConfigFile(cmp.Or(variables["userconfig"], l.joinHome(".npmrc"))), "=")
	for key, value := range settings {
		settings[key] = l.expandEnv(value, "")
	}
	maps.Copy(settings, variables)
	return settings
}

// findNPMAuthorization returns the Authorization header of the longest prefix of the URL
// registry that has a credential in settings, or "".
func findNPMAuthorization(settings map[string]string, registry string) string {
	_, prefix, _ := strings.Cut(strings.TrimSuffix(registry, "/")+"/", ":")
	for len(prefix) > len("//") {
		password, _ := base64.StdEncoding.DecodeString(settings[prefix+":_password"])
		switch {
		case settings[prefix+":_authToken"] != "":
			return "Bearer " + settings[prefix+":_authToken"]
		case settings[prefix+":_auth"] != "":
			return "Basic " + settings[prefix+":_auth"]
		case len(password) > 0:
			return formatBasicAuth(settings[prefix+":username"], string(password))
		}
		if trimmed, found := strings.CutSuffix(prefix, "/"); found {
			prefix = trimmed
		} else {
			prefix = prefix[:strings.LastIndexByte(prefix, '/')+1]
		}
	}
	return ""
}
