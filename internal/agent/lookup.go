package agent

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/tidwall/gjson"

	"github.com/cordon/cordon/internal/yamlconf"
)

// Lookup locates one of the user's settings on the host: an environment variable, a key in a JSON or TOML file,
// or, if Key is empty, the existence of File.
type Lookup struct {
	Variable string   `yaml:"variable"`
	File     HomePath `yaml:"file"`
	Key      Template `yaml:"key"`
}

// UnmarshalNode implements yamlconf.Unmarshaler.
func (l *Lookup) UnmarshalNode(node *yamlconf.Node) error {
	type fields Lookup
	if err := node.Decode((*fields)(l)); err != nil {
		return err
	}
	if (l.Variable == "") == (l.File == "") {
		return node.NewError("a lookup needs either `variable` or `file`",
			"Write {variable: NAME} or {file: .tool/settings.json, key: model}.")
	}
	return nil
}

// Lookups are evaluated in order.
type Lookups []Lookup

// setting is the result of a lookup.
type setting struct {
	value string
	// source is the variable's name or the file's path.
	source string
}

// findSetting returns the first non-empty result of lookups. provider replaces {{provider}} in their keys.
func (d *Definition) findSetting(lookups Lookups, provider string) setting {
	for _, lookup := range lookups {
		result := setting{value: strings.TrimSpace(os.Getenv(lookup.Variable)), source: lookup.Variable}
		if lookup.File != "" {
			result.source = d.resolveHostPath(lookup.File)
			result.value = readConfigValue(result.source, lookup.Key.renderText(templateValues{"provider": provider}))
		}
		if result.value != "" {
			return result
		}
	}
	return setting{}
}

// readConfigValue returns the value at the gjson path key in a JSON or TOML file. It returns "" if the file is
// unreadable or malformed, since the agent that owns the file could not use it either.
func readConfigValue(path, key string) string {
	if key == "" {
		if _, err := os.Stat(path); err != nil {
			return ""
		}
		return "present"
	}
	data, _ := os.ReadFile(path)
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if filepath.Ext(path) == ".toml" {
		var document map[string]any
		_ = toml.Unmarshal(data, &document)
		data, _ = json.Marshal(document)
	}
	return gjson.GetBytes(data, key).String()
}

// resolveHostPath returns the absolute path of one of the agent's files on the host.
func (d *Definition) resolveHostPath(path HomePath) string {
	for dir, variable := range d.DirectoryOverrides {
		if relative, ok := strings.CutPrefix(string(path), dir+"/"); ok && os.Getenv(variable) != "" {
			return filepath.Join(os.Getenv(variable), relative)
		}
	}
	return filepath.Join(os.Getenv("HOME"), string(path))
}
