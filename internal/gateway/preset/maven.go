package preset

import (
	"encoding/xml"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/engine"
)

const mavenSettingsPath = ".m2/settings.xml"

// mavenSettings is the part of settings.xml that configures repositories.
type mavenSettings struct {
	XMLName        xml.Name          `xml:"settings"`
	Servers        []mavenServer     `xml:"servers>server"`
	Mirrors        []mavenRepository `xml:"mirrors>mirror"`
	Profiles       []mavenProfile    `xml:"profiles>profile"`
	ActiveProfiles []string          `xml:"activeProfiles>activeProfile"`
}

type mavenServer struct {
	ID       string `xml:"id"`
	Username string `xml:"username"`
	Password string `xml:"password"`
}

type mavenRepository struct {
	ID       string `xml:"id"`
	URL      string `xml:"url"`
	MirrorOf string `xml:"mirrorOf,omitempty"`
}

type mavenProfile struct {
	ID                 string            `xml:"id"`
	ActiveByDefault    string            `xml:"activation>activeByDefault,omitempty"`
	Repositories       []mavenRepository `xml:"repositories>repository"`
	PluginRepositories []mavenRepository `xml:"pluginRepositories>pluginRepository"`
}

func (l Loader) loadMaven(p *Preset) error {
	path := l.joinHome(mavenSettingsPath)
	var settings mavenSettings
	if content := readConfigFile(path); content != "" {
		decoder := xml.NewDecoder(strings.NewReader(content))
		// IDs and URLs are ASCII, whichever encoding the file declares.
		decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
		if err := decoder.Decode(&settings); err != nil {
			return newInvalidConfigError(path)
		}
	}
	addRepositories := func(repositories []mavenRepository) {
		for i, repository := range repositories {
			authorization := l.findMavenAuthorization(settings.Servers, repository.ID)
			repositories[i].URL = p.addMirror(l.expandMavenValue(repository.URL), authorization)
		}
	}
	addRepositories(settings.Mirrors)
	for _, profile := range settings.Profiles {
		addRepositories(profile.Repositories)
		addRepositories(profile.PluginRepositories)
	}
	if len(p.Mirrors) > 0 {
		settings.Servers = nil // they hold the credentials
		data, err := xml.MarshalIndent(settings, "", "  ")
		if err != nil {
			return fmt.Errorf("encode %s: %w", mavenSettingsPath, err)
		}
		p.Files = []engine.File{{Path: filepath.Join(l.SandboxHome, mavenSettingsPath), Data: data}}
	}
	if !slices.ContainsFunc(settings.Mirrors, isCentralMirror) {
		p.addMirror("https://repo.maven.apache.org", "")
		p.addMirror("https://repo1.maven.org", "")
	}
	return nil
}

// isCentralMirror reports whether mirror replaces Maven Central.
func isCentralMirror(mirror mavenRepository) bool {
	ids := strings.Split(strings.Join(strings.Fields(mirror.MirrorOf), ""), ",")
	return !slices.Contains(ids, "!central") &&
		slices.ContainsFunc(ids, func(id string) bool { return id == "central" || id == "*" || id == "external:*" })
}

func (l Loader) expandMavenValue(raw string) string {
	return l.expandEnv(strings.TrimSpace(raw), "env.")
}

// findMavenAuthorization returns the Authorization header of the server whose ID is id, or "".
func (l Loader) findMavenAuthorization(servers []mavenServer, id string) string {
	for _, server := range servers {
		if strings.TrimSpace(server.ID) == strings.TrimSpace(id) && server.Password != "" {
			return formatBasicAuth(l.expandMavenValue(server.Username), l.expandMavenValue(server.Password))
		}
	}
	return ""
}
