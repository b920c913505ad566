package preset

import (
	"net/url"
	"strings"
)

// parseSettings adds the KEY=VALUE lines of content to settings. Any character of separators
// may follow a key. Within an INI section, keys become "section.key" in lower case
// with "-" for "_", and an indented line continues the previous value.
func parseSettings(settings map[string]string, content, separators string) {
	var keyPrefix, key string
	for line := range strings.Lines(content) {
		trimmed := strings.TrimSpace(line)
		separator := strings.IndexAny(trimmed, separators)
		isIndented := line[0] == ' ' || line[0] == '\t'
		hasKey := separator >= 0 && !strings.HasPrefix(trimmed[separator:], "://")
		switch {
		case trimmed == "" || trimmed[0] == '#' || trimmed[0] == ';':
		case trimmed[0] == '[':
			keyPrefix = strings.ToLower(strings.Trim(trimmed, "[] ")) + "."
			key = ""
		case keyPrefix != "" && key != "" && isIndented && !hasKey:
			settings[key] += " " + trimmed
		case separator > 0:
			key = keyPrefix + strings.TrimSpace(trimmed[:separator])
			if keyPrefix != "" {
				key = strings.ReplaceAll(strings.ToLower(key), "_", "-")
			}
			settings[key] = strings.Trim(strings.TrimSpace(trimmed[separator+1:]), `"'`)
		}
	}
}

// findNetrcAuthorization returns the Authorization header for rawURL from netrc, which is text
// in .netrc format, or "". As in apt, a machine may have a scheme, a port and a path.
func findNetrcAuthorization(netrc, rawURL string) string {
	u, err := url.Parse(rawURL)
	if err != nil {
		return ""
	}
	var tokens []string
	for line := range strings.Lines(netrc) {
		if !strings.HasPrefix(strings.TrimSpace(line), "#") {
			tokens = append(tokens, strings.Fields(line)...)
		}
	}
	var isMatch bool
	var login, password string
	for i := 0; i+1 < len(tokens) && tokens[i] != "default" && (login == "" || password == ""); i += 2 {
		keyword, value := tokens[i], strings.Trim(tokens[i+1], `"`)
		switch {
		case keyword == "machine":
			machine := strings.TrimSuffix(strings.TrimPrefix(value, u.Scheme+"://"), "/")
			isMatch = machine == u.Hostname() || strings.HasPrefix(u.Host+u.Path+"/", machine+"/")
			login, password = "", ""
		case isMatch && keyword == "login":
			login = value
		case isMatch && keyword == "password":
			password = value
		}
	}
	if password == "" {
		return ""
	}
	return formatBasicAuth(login, password)
}

func (l Loader) readNetrc() string { return readConfigFile(l.resolvePath("NETRC", ".netrc")) }
