package hostimage

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/internal/credentials"
	"github.com/cordon/cordon/internal/engine"
)

// maskPrefix masks the credentials in the installation prefix of a directory on PATH.
func (b *builder) maskPrefix(prefix string) {
	b.replacePrefixConfig(prefix)
	b.redactGoDefaults(prefix)
	// A conda installation such as /opt/conda is mounted whole.
	if _, err := os.Lstat(filepath.Join(prefix, "conda-meta")); err == nil {
		b.addMaskRules(prefix, getCondaRules())
	}
}

// replacePrefixConfig replaces the package managers' configuration files in prefix with empty ones.
func (b *builder) replacePrefixConfig(prefix string) {
	for _, file := range [...]struct{ name, content string }{
		{name: "etc/npmrc"},
		{name: "pip.conf"},
		{name: ".condarc"},
		{name: "conf/settings.xml", content: "<settings/>\n"},
		// Yarn uses these when root runs it.
		{name: "share/.yarnrc"},
		{name: "share/.npmrc"},
	} {
		path := filepath.Join(prefix, file.name)
		if !b.isVisible(path) {
			continue
		}
		if _, err := os.Lstat(path); err == nil {
			b.image.Files = append(b.image.Files, engine.File{Path: path, Data: []byte(file.content)})
		}
	}
}

// redactGoDefaults removes credentials from the GOPROXY that a Go installation in prefix has as its default.
func (b *builder) redactGoDefaults(prefix string) {
	path := filepath.Join(prefix, "go.env")
	data, err := os.ReadFile(path)
	if err != nil || !b.isVisible(path) || hasOnlyBareURLs(string(data)) {
		return
	}
	if redacted, found := credentials.Redact(data); found {
		b.image.Files = append(b.image.Files, engine.File{Path: path, Data: redacted})
	}
}

// hasOnlyBareURLs reports whether each URL in the go.env file content is a bare host or a link to Go's documentation,
// as in the file that Go is distributed with. That saves a warm run the compilation of the redaction patterns.
func hasOnlyBareURLs(content string) bool {
	for _, rest := range strings.Split(content, "://")[1:] {
		url := rest[:strings.IndexAny(rest+" ", " \n")]
		if strings.ContainsAny(strings.TrimPrefix(url, "go.dev/doc/"), "@/?") {
			return false
		}
	}
	return true
}
