package agent

import (
	"cmp"
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/agent/program"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/internal/yamlconf"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

//go:embed builtin/*.yml
var builtinFiles embed.FS

// Load returns the definition of the agent name. A user's file takes precedence over a built-in one.
func Load(name string) (*Definition, error) {
	name = strings.ToLower(name)
	definition := &Definition{Name: name}
	userFile, hasUserFile := listUserFiles()[name]
	var err error
	switch {
	case hasUserFile:
		err = definition.decodeUserFile(userFile)
	case slices.Contains(listBuiltinNames(), name):
		err = definition.decodeBuiltin(name)
	default:
		err = api.NewInvalidArgumentError(fmt.Sprintf("there is no agent called %q", textutil.Truncate(name, 80)),
			textutil.SuggestChoice(name, listNames())+" Your own agents' files go in "+getUserAgentsDir()+".")
	}
	if err != nil {
		return nil, err
	}
	if err := definition.validate(); err != nil {
		return nil, err
	}
	return definition, nil
}

// ListInstalled returns the names of the agents whose definition loads and whose program is found.
func ListInstalled() []string {
	return slices.DeleteFunc(listNames(), func(name string) bool {
		definition, err := Load(name)
		if err != nil {
			return true
		}
		_, err = program.Find(definition.Program)
		return err != nil
	})
}

// listNames returns the names that Load accepts, sorted.
func listNames() []string {
	names := slices.AppendSeq(listBuiltinNames(), maps.Keys(listUserFiles()))
	slices.Sort(names)
	return slices.Compact(names)
}

func listBuiltinNames() []string {
	entries, _ := builtinFiles.ReadDir("builtin")
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = strings.TrimSuffix(entry.Name(), ".yml")
	}
	return names
}

func getUserAgentsDir() string {
	configDir := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(os.Getenv("HOME"), ".config"))
	return filepath.Join(configDir, "cordon", "agents")
}

// listUserFiles returns the paths of the user's agent files, keyed by the lower-case agent name.
func listUserFiles() map[string]string {
	dir := getUserAgentsDir()
	entries, _ := os.ReadDir(dir)
	paths := map[string]string{}
	for _, entry := range entries {
		name := strings.ToLower(entry.Name())
		extension := filepath.Ext(name)
		if extension == ".yml" || extension == ".yaml" {
			paths[strings.TrimSuffix(name, extension)] = filepath.Join(dir, entry.Name())
		}
	}
	return paths
}

func (d *Definition) decodeBuiltin(name string) error {
	data, err := builtinFiles.ReadFile("builtin/" + name + ".yml")
	if err != nil {
		return err
	}
	return yamlconf.Decode("the built-in agent "+name, data, d)
}

func (d *Definition) decodeUserFile(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return api.NewInvalidArgumentError("cannot read the agent file: "+err.Error(),
			"Make it a readable file, or remove it.")
	}
	d.Source = policy.Source{File: path}
	if err := yamlconf.Decode(path, data, d); err != nil {
		return err
	}
	if d.Extends.Value == "" {
		return nil
	}
	parent := strings.ToLower(d.Extends.Value)
	if !slices.Contains(listBuiltinNames(), parent) {
		return &policy.Error{
			Source:  d.Extends.Source,
			Problem: fmt.Sprintf("%q is not a built-in agent", d.Extends.Value),
			Fix:     textutil.SuggestChoice(parent, listBuiltinNames()),
		}
	}
	if err := d.decodeBuiltin(parent); err != nil {
		return err
	}
	// Decoding the user's file again makes its keys override the parent's.
	return yamlconf.Decode(path, data, d)
}

func (d *Definition) validate() error {
	if d.Program.Name == "" {
		return &policy.Error{
			Source:  d.Source,
			Problem: "the agent has no program",
			Fix:     "Add `program: NAME`, with its name on PATH or its full path.",
		}
	}
	for _, credential := range d.Credentials {
		if _, ok := parseBaseURL(credential.URL); !ok || credential.Variable == "" {
			return &policy.Error{
				Source:  credential.Source,
				Problem: "a credential needs a `variable` and an http or https `url`",
				Fix:     "Write {variable: MY_KEY, url: https://api.example.com}.",
			}
		}
	}
	for _, file := range d.Files {
		if err := file.validate(); err != nil {
			return err
		}
	}
	return d.Hooks.Validate()
}

func (f GeneratedFile) validate() error {
	if !fs.ValidPath(strings.TrimPrefix(f.Path, "/")) {
		return &policy.Error{
			Source:  f.Source,
			Problem: fmt.Sprintf("invalid file path %q", f.Path),
			Fix:     "Write one such as .tool/settings.json.",
		}
	}
	if f.Encoding != "" && f.Encoding != spettroKeysEncoding {
		return &policy.Error{
			Source:  f.Source,
			Problem: fmt.Sprintf("unknown encoding %q", f.Encoding),
			Fix:     textutil.SuggestChoice(f.Encoding, []string{spettroKeysEncoding}),
		}
	}
	return nil
}
