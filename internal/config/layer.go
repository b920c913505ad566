package config

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/policyload"
	"github.com/cordon/cordon/internal/quantity"
	"github.com/cordon/cordon/internal/yamlconf"
	"github.com/cordon/cordon/policy"
)

// allKeys contains the key of each tagged field of Settings. Those fields come first, so indexes correspond.
var allKeys = sync.OnceValue(func() []string {
	var keys []string
	for field := range reflect.TypeFor[Settings]().Fields() {
		if key := yamlconf.GetFieldKey(field); key != "" {
			keys = append(keys, key)
		}
	}
	return keys
})

// ListKeys returns the names of all settings.
func ListKeys() []string { return slices.Clone(allKeys()) }

// getField returns the field for key, which must be one of Keys.
func (s *Settings) getField(key string) reflect.Value {
	return reflect.ValueOf(s).Elem().Field(slices.Index(allKeys(), key))
}

func (s *Settings) getValue(key string) any { return s.getField(key).Interface() }

// RequiresUnit reports whether key is a duration for which a bare number could mean seconds, minutes, hours or days.
func RequiresUnit(key string) bool { return key == "retention" || key == "kube.grace" }

// layer contains the settings of one file, or of the environment.
type layer struct {
	values Settings
	// entries are the keys that the layer sets, normalized to their form in Keys.
	entries []yamlconf.Entry
}

func (l *layer) addEntry(entry yamlconf.Entry) error {
	key := yamlconf.NormalizeKey(entry.Key)
	if key == "kube" {
		return l.addKubeEntries(entry.Value)
	}
	if !slices.Contains(allKeys(), key) {
		return newUnknownKeyError(entry)
	}
	if slices.ContainsFunc(l.entries, func(existing yamlconf.Entry) bool { return existing.Key == key }) {
		return entry.Source.NewError(key+" is set twice", "Keep one.")
	}
	if RequiresUnit(key) && entry.Value.Kind == yamlconf.Scalar {
		if _, err := quantity.ParseDurationWithUnit(entry.Value.Text); err != nil {
			return entry.Value.NewError("invalid "+key+": "+err.Error(), "Write a number and a unit, such as 30d, 12h or 5m.")
		}
	}
	entry.Key = key
	l.entries = append(l.entries, entry)
	return entry.Value.Decode(l.values.getField(key).Addr().Interface())
}

// addKubeEntries adds each entry of mapping as kube.KEY.
func (l *layer) addKubeEntries(mapping *yamlconf.Node) error {
	if mapping.Kind == yamlconf.Scalar || mapping.Kind == yamlconf.List {
		return mapping.NewError("kube must be a mapping",
			"Write `kube: {namespace: NAME}`. To use that engine, write `engine: kube`.")
	}
	for _, entry := range mapping.Entries {
		entry.Key = "kube." + entry.Key
		if err := l.addEntry(entry); err != nil {
			return err
		}
	}
	return nil
}

func newUnknownKeyError(entry yamlconf.Entry) error {
	section, _, _ := strings.Cut(yamlconf.NormalizeKey(entry.Key), ".")
	if policyload.IsPolicyKey(section) {
		return entry.Source.NewError(section+" is policy, not a setting", "Put it in policy.yml, beside config.yml.")
	}
	return yamlconf.NewUnknownKeyError(entry, allKeys())
}

// parseFile parses a settings file. A nil file is empty. Relative paths in it are resolved against root.
func parseFile(file *yamlconf.File, root string) (*layer, error) {
	l := &layer{}
	if file == nil {
		return l, nil
	}
	document, err := yamlconf.Parse(file.Name, file.Data)
	if err != nil {
		return nil, err
	}
	if document.Kind == yamlconf.Scalar || document.Kind == yamlconf.List {
		return nil, document.NewError("the settings must be a mapping",
			"Write one `key: value` per line, with a space after the colon.")
	}
	for _, entry := range document.Entries {
		if err := l.addEntry(entry); err != nil {
			return nil, err
		}
	}
	l.resolvePaths(root)
	return l, nil
}

func (l *layer) resolvePaths(root string) {
	home := os.Getenv("HOME")
	for i, toolchain := range l.values.Toolchains {
		l.values.Toolchains[i] = policy.ResolvePath(toolchain, root, home)
	}
	if l.values.ResultDir != "" {
		l.values.ResultDir = policy.ResolvePath(l.values.ResultDir, root, home)
	}
}

// getVariableName returns the name of the environment variable that sets key.
func getVariableName(key string) string {
	return "CORDON_" + strings.ToUpper(strings.ReplaceAll(key, ".", "_"))
}

func parseEnvironment(root string, getenv func(string) string) (*layer, error) {
	l := &layer{}
	for _, key := range allKeys() {
		variable := getVariableName(key)
		value := getenv(variable)
		if value == "" {
			continue
		}
		if err := l.addShellValue(key, value, variable); err != nil {
			return nil, err
		}
	}
	l.resolvePaths(root)
	return l, nil
}

// addShellValue sets key from a variable or a command argument, which is plain text or a YAML flow collection.
// origin names it in messages.
func (l *layer) addShellValue(key, value, origin string) error {
	source := policy.Source{File: origin}
	node := &yamlconf.Node{Kind: yamlconf.Scalar, Text: value, Source: source}
	if isFlowCollection(value) {
		var err error
		node, err = yamlconf.Parse(origin, []byte(value))
		if err != nil {
			return err
		}
	}
	return l.addEntry(yamlconf.Entry{Key: key, Source: source, Value: node})
}

// isFlowCollection distinguishes `[a, b]` from the shell commands `[ -f a ]` and `{ a; }`.
func isFlowCollection(value string) bool {
	content := strings.TrimLeft(value, "[{")
	return content != value && !strings.HasPrefix(content, " ")
}

// applyEntry overrides s with one entry of l. Hooks and toolchains are appended instead.
func (s *Settings) applyEntry(l *layer, entry yamlconf.Entry) {
	switch {
	case entry.Value.Kind == yamlconf.Null:
		return
	case entry.Key == "hooks":
		s.Hooks = mergeHooks(s.Hooks, l.values.Hooks)
	case entry.Key == "toolchains":
		s.Toolchains = slices.Concat(s.Toolchains, l.values.Toolchains)
	default:
		s.getField(entry.Key).Set(l.values.getField(entry.Key))
		delete(s.sources, entry.Key)
	}
	s.sources[entry.Key] = append(s.sources[entry.Key], entry.Source)
}

func (s *Settings) applyLayer(l *layer) {
	for _, entry := range l.entries {
		s.applyEntry(l, entry)
	}
}
