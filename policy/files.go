package policy

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/unicode/norm"
)

// Files are the rules for paths in the workspace.
type Files struct {
	// Hide matches paths that are absent in the sandbox.
	Hide Patterns `json:"hide"`
	// ReadOnly matches paths that the workload cannot change.
	ReadOnly Patterns `json:"readonly"`
	// Include matches git-ignored paths to copy into the sandbox.
	Include Patterns `json:"include"`
	// Export matches git-ignored paths to collect from the sandbox.
	Export Patterns `json:"export"`
}

// Pattern is a glob relative to the workspace root, in which ** matches any number of directories.
type Pattern struct {
	Glob   string `json:"glob"`
	Source Source `json:"source"`
	// leadingSlash records that Glob was written as an absolute path. See Workspace.
	leadingSlash bool
}

// Patterns is a list of patterns, indexed so that matching the common forms takes constant time in their number.
// The zero value matches nothing.
type Patterns struct {
	list        []Pattern
	byPath      map[string]Source    // literal paths: a/b
	byBaseName  map[string][]Pattern // literal base names: **/a/name
	byExtension map[string][]Pattern // literal extensions: **/*.ext
	byFirstByte map[byte][]Pattern   // base names with a literal first byte: **/id_*
	unindexed   []Pattern
}

const globMetacharacters = `*?[]{}\`

func isLiteral(glob string) bool { return !strings.ContainsAny(glob, globMetacharacters) }

// NewPatterns indexes list.
func NewPatterns(list ...Pattern) Patterns {
	if len(list) == 0 {
		return Patterns{}
	}
	p := Patterns{
		list:        make([]Pattern, 0, len(list)),
		byPath:      map[string]Source{},
		byBaseName:  map[string][]Pattern{},
		byExtension: map[string][]Pattern{},
		byFirstByte: map[byte][]Pattern{},
	}
	for _, pattern := range list {
		pattern.Glob = norm.NFC.String(pattern.Glob)
		p.list = append(p.list, pattern)
		name := path.Base(pattern.Glob)
		extension := path.Ext(name)
		switch {
		case isLiteral(pattern.Glob):
			p.byPath[pattern.Glob] = pattern.Source
		case strings.ContainsAny(pattern.Glob, "{["): // a group or a class can contain a slash
			p.unindexed = append(p.unindexed, pattern)
		case isLiteral(name):
			p.byBaseName[name] = append(p.byBaseName[name], pattern)
		case extension != "" && isLiteral(extension):
			p.byExtension[extension] = append(p.byExtension[extension], pattern)
		case isLiteral(name[:1]):
			p.byFirstByte[name[0]] = append(p.byFirstByte[name[0]], pattern)
		default:
			p.unindexed = append(p.unindexed, pattern)
		}
	}
	return p
}

// List returns the patterns in their original order.
func (p Patterns) List() []Pattern { return p.list }

// ListGlobs returns the globs, sorted and without duplicates.
func (p Patterns) ListGlobs() []string {
	globs := make([]string, len(p.list))
	for i, pattern := range p.list {
		globs[i] = pattern.Glob
	}
	slices.Sort(globs)
	return slices.Compact(globs)
}

// IsEmpty reports whether there are no patterns.
func (p Patterns) IsEmpty() bool { return len(p.list) == 0 }

// Match reports whether a pattern matches file, a clean relative path, or one of its parent directories, and returns
// that pattern's source. Canonically equivalent Unicode forms (NFC and NFD) match each other.
func (p Patterns) Match(file string) (Source, bool) {
	if p.IsEmpty() {
		return Source{}, false
	}
	file = norm.NFC.String(file)
	start := 0
	for end := range len(file) + 1 {
		if end < len(file) && file[end] != '/' {
			continue
		}
		if source, ok := p.matchExactly(file[:end], file[start:end]); ok {
			return source, true
		}
		start = end + 1
	}
	return Source{}, false
}

// matchExactly matches file, whose base name is name, without its parent directories.
func (p Patterns) matchExactly(file, name string) (Source, bool) {
	if source, ok := p.byPath[file]; ok || name == "" {
		return source, ok
	}
	buckets := [...][]Pattern{p.byBaseName[name], p.byExtension[path.Ext(name)], p.byFirstByte[name[0]], p.unindexed}
	for _, bucket := range buckets {
		for _, pattern := range bucket {
			glob, subject := pattern.Glob, file
			if rest, ok := strings.CutPrefix(glob, "**/"); ok && !strings.Contains(rest, "/") {
				glob, subject = rest, name
			}
			if doublestar.MatchUnvalidated(glob, subject) {
				return pattern.Source, true
			}
		}
	}
	return Source{}, false
}

// MayMatchUnder reports whether a pattern can match a path under dir, so that a directory walk must enter it.
func (p Patterns) MayMatchUnder(dir string) bool {
	if dir == "" || dir == "." {
		return !p.IsEmpty()
	}
	dir = norm.NFC.String(dir)
	return slices.ContainsFunc(p.list, func(pattern Pattern) bool {
		glob := pattern.Glob
		for name := range strings.SplitSeq(dir, "/") {
			var component string
			component, glob, _ = strings.Cut(glob, "/")
			if component == "" || component == "**" || strings.ContainsAny(component, "{[") {
				return true
			}
			if !doublestar.MatchUnvalidated(component, name) {
				return false
			}
		}
		return true
	})
}

// MarshalJSON encodes the patterns as an array.
func (p Patterns) MarshalJSON() ([]byte, error) { return json.Marshal(append([]Pattern{}, p.list...)) }

// UnmarshalJSON decodes an array of patterns and indexes it.
func (p *Patterns) UnmarshalJSON(data []byte) error {
	var list []Pattern
	if err := json.Unmarshal(data, &list); err != nil {
		return fmt.Errorf("decode file patterns: %w", err)
	}
	*p = NewPatterns(list...)
	return nil
}

// NewLiteralPattern returns the pattern that matches exactly the path file.
func NewLiteralPattern(file string, source Source) Pattern {
	var glob strings.Builder
	for i := range len(file) {
		if !isLiteral(file[i : i+1]) {
			glob.WriteByte('\\')
		}
		glob.WriteByte(file[i])
	}
	return Pattern{Glob: glob.String(), Source: source}
}
