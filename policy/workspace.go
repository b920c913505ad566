package policy

import (
	"cmp"
	"path"
	"strings"
)

// Workspace resolves file patterns that start with a slash. Such a pattern is
// either a host path inside Root or, as in .gitignore, anchored at Root. With
// the zero value, every such pattern is anchored.
type Workspace struct {
	// Root is the workspace's absolute path, without symlinks.
	Root string
	// ResolvePath returns an absolute host path without symlinks, or "" if it does not exist.
	ResolvePath func(path string) string
}

// ParsePatterns validates globs that are relative to the workspace root, as those of files.include are.
func (w Workspace) ParsePatterns(globs []string, source Source) (Patterns, error) {
	patterns, err := compilePatterns(locateAll(globs, source), false)
	if err != nil {
		return Patterns{}, err
	}
	if err := w.resolvePatterns(patterns); err != nil {
		return Patterns{}, err
	}
	return NewPatterns(patterns...), nil
}

// resolvePatterns rewrites host paths in patterns as relative ones. It fails for a host path outside w.Root.
func (w Workspace) resolvePatterns(patterns []Pattern) error {
	if w.Root == "" || w.ResolvePath == nil {
		return nil
	}
	for i, pattern := range patterns {
		if !pattern.leadingSlash {
			continue
		}
		relative, inWorkspace := w.trimRoot(pattern.Glob)
		switch {
		case inWorkspace:
			patterns[i].Glob = cmp.Or(relative, "**")
		case w.isHostPath(pattern.Glob):
			return &Error{
				Source:  pattern.Source,
				Problem: quote("/"+pattern.Glob) + " is an absolute path outside the workspace " + w.Root,
				Fix: "File patterns cover only the workspace. For a path relative to its root, write " +
					quote("./"+pattern.Glob) + ".",
			}
		}
	}
	return nil
}

// trimRoot removes the leading directories of glob that resolve to w.Root or to a directory inside it.
func (w Workspace) trimRoot(glob string) (relative string, inWorkspace bool) {
	for prefix, rest := "", glob; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		prefix += "/" + name
		resolved := w.ResolvePath(prefix)
		if resolved == "" {
			break
		}
		if subdirectory, found := strings.CutPrefix(resolved+"/", w.Root+"/"); found {
			return path.Join(NewLiteralPattern(subdirectory, Source{}).Glob, rest), true
		}
	}
	return "", false
}

// isHostPath reports whether glob starts in a top-level directory of a host that the workspace does not have.
func (w Workspace) isHostPath(glob string) bool {
	first, _, nested := strings.Cut(glob, "/")
	if !nested || w.ResolvePath(path.Join(w.Root, first)) != "" {
		return false
	}
	// A committed policy may have been written on another operating system.
	return first == "Users" || first == "home" || w.ResolvePath("/"+first) != ""
}
