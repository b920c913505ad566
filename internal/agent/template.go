package agent

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/internal/yamlconf"
)

// Template is text with placeholders such as {{model}}. If a placeholder has no value, the unit that contains it
// is omitted: a group of arguments, an environment variable, or a line of a file.
type Template string

// templateValues maps placeholder names to their values.
type templateValues map[string]string

// hooksPlaceholder is the only placeholder whose value is already JSON.
const hooksPlaceholder = "hooks"

func listPlaceholders() []string {
	return []string{
		"args", "briefing", "custom_url", "default_model", "dir_slug", "hook_command", hooksPlaceholder, "key",
		"key_tail", "key_variable", "model", "prompt", "provider", "resume", "session", "url", "work",
	}
}

// UnmarshalNode implements yamlconf.Unmarshaler.
func (t *Template) UnmarshalNode(node *yamlconf.Node) error {
	if err := node.Decode((*string)(t)); err != nil {
		return err
	}
	for _, name := range t.listUsedPlaceholders() {
		if !slices.Contains(listPlaceholders(), name) {
			return node.NewError(fmt.Sprintf("unknown placeholder {{%s}}", textutil.Truncate(name, 40)),
				textutil.SuggestChoice(name, listPlaceholders()))
		}
	}
	return nil
}

// expand replaces each placeholder with getValue(name). Values are not expanded again. isComplete is false if a
// value was empty.
func (t Template) expand(getValue func(name string) string) (expanded string, isComplete bool) {
	var out strings.Builder
	rest := string(t)
	isComplete = true
	for {
		before, afterOpening, hasOpening := strings.Cut(rest, "{{")
		name, after, hasClosing := strings.Cut(afterOpening, "}}")
		if !hasOpening || !hasClosing {
			return out.String() + rest, isComplete
		}
		value := getValue(strings.ToLower(strings.TrimSpace(name)))
		out.WriteString(before)
		out.WriteString(value)
		isComplete = isComplete && value != ""
		rest = after
	}
}

func (t Template) listUsedPlaceholders() (names []string) {
	t.expand(func(name string) string {
		names = append(names, name)
		return ""
	})
	return names
}

func (t Template) hasPlaceholder(name string) bool {
	return slices.Contains(t.listUsedPlaceholders(), name)
}

func anyHasPlaceholder(templates []Template, name string) bool {
	return slices.ContainsFunc(templates, func(template Template) bool { return template.hasPlaceholder(name) })
}

// renderText returns the expanded template, or "" if a value is missing.
func (t Template) renderText(values templateValues) string {
	expanded, isComplete := t.expand(func(name string) string { return values[name] })
	if !isComplete {
		return ""
	}
	return expanded
}

// renderArgs returns command-line arguments, or nil if a value is missing. Whitespace in the template separates
// arguments, and whitespace in a value does not.
func (t Template) renderArgs(values templateValues) []string {
	normalized, _ := t.expand(func(name string) string { return "{{" + name + "}}" }) // {{ model }} is one argument
	args := strings.Fields(normalized)
	for i, arg := range args {
		args[i] = Template(arg).renderText(values)
		if args[i] == "" {
			return nil
		}
	}
	return args
}

// renderFile returns the content of a file, without the lines in which a value is missing. Values are quoted as
// JSON strings, which are also valid in TOML and JavaScript.
func (t Template) renderFile(values templateValues) []byte {
	var content []byte
	for line := range strings.Lines(string(t)) {
		expanded, isComplete := Template(line).expand(func(name string) string {
			if name == hooksPlaceholder || values[name] == "" {
				return values[name]
			}
			quoted, _ := json.Marshal(values[name])
			return string(quoted)
		})
		if isComplete {
			content = append(content, expanded...)
		}
	}
	return content
}
