package collect

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/unicode/norm"

	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/internal/workspace/snapshot"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

// reservedPathReason explains the result of isReservedPath.
const reservedPathReason = "it is in Cordon's own directory"

// validatePath returns the reason for which name may not be created on the host, or "".
func validatePath(name string, isSymlink bool) string {
	const maxComponentLength = 255
	if len(name) > maxPathLength || strings.Count(name, "/") >= maxPathDepth {
		return fmt.Sprintf("its path is longer than %d bytes or deeper than %d directories", maxPathLength, maxPathDepth)
	}
	for component := range strings.SplitSeq(name, "/") {
		if component == "" || component == "." || component == ".." ||
			len(component) > maxComponentLength || strings.ContainsRune(component, 0) {
			return "it is not a valid path"
		}
		if isAliasOf(component, ".git", "git~1") {
			return "git directories are not collected"
		}
	}
	if isSymlink && isAliasOf(path.Base(name), ".gitmodules", "gitmod~1") {
		return "git refuses a symlink with this name"
	}
	return ""
}

// isAliasOf reports whether some file system resolves component to name or to its 8.3 shortName, both in lower
// case: by case folding, or by ignoring trailing dots, spaces and a stream name (NTFS, also under WSL).
func isAliasOf(component, name, shortName string) bool {
	for part := range strings.SplitSeq(textutil.FoldPath(component), `\`) {
		part, _, _ = strings.Cut(part, ":")
		part = strings.TrimRight(part, ". ")
		if part == name || part == shortName {
			return true
		}
	}
	return false
}

// isReservedPath reports whether name, after case folding, is within one of excludedDirs or is a symlink above one.
func isReservedPath(excludedDirs []string, name string, isSymlink bool) bool {
	name = textutil.FoldPath(name)
	return slices.ContainsFunc(excludedDirs, func(dir string) bool {
		dir = textutil.FoldPath(dir)
		return fsutil.IsWithin(name, dir) || (isSymlink && fsutil.IsWithin(dir, name))
	})
}

// findDenial returns the audit event for a change to name, if files.hide or files.readonly denies it.
func findDenial(files policy.Files, name string, isSymlink bool) (denial api.Event, isDenied bool) {
	for _, rule := range []struct {
		key      string
		patterns policy.Patterns
	}{{"files.hide", files.Hide}, {"files.readonly", files.ReadOnly}} {
		source, isMatch := rule.patterns.Match(name)
		if !isMatch && isSymlink {
			source, isMatch = matchPatternAncestor(rule.patterns, name)
		}
		if isMatch {
			return api.Event{
				Time: time.Now(), Kind: api.KindFile, Target: name, Decision: api.Denied, Rule: source.String(),
				Why: "it is in " + rule.key, Fix: "To allow it, take the path out of " + rule.key + ".",
			}, true
		}
	}
	return api.Event{}, false
}

// matchPatternAncestor finds a pattern with an ancestor directory, other than a bare wildcard, that
// matches name. A symlink at name would determine the content of that pattern's paths.
func matchPatternAncestor(patterns policy.Patterns, name string) (policy.Source, bool) {
	for _, pattern := range patterns.List() {
		for glob := path.Dir(pattern.Glob); glob != "."; glob = path.Dir(glob) {
			if strings.Trim(path.Base(glob), "*") != "" && doublestar.MatchUnvalidated(glob, norm.NFC.String(name)) {
				return pattern.Source, true
			}
		}
	}
	return policy.Source{}, false
}

// isCaseInsensitive reports whether the file system at root ignores case.
// It compares existing names, because it may not write to the checkout.
func isCaseInsensitive(root string) bool {
	_, children, _ := snapshot.ReadDir(root)
	candidates := []string{root}
	for _, child := range children {
		if child.Type()&fs.ModeSymlink == 0 {
			candidates = append(candidates, root+"/"+child.Name())
		}
	}
	for _, candidate := range slices.Backward(candidates) {
		dir, name := path.Split(candidate)
		for _, variant := range []string{strings.ToUpper(name), strings.ToLower(name)} {
			if variant != name {
				return snapshot.Lstat(dir+variant) == snapshot.Lstat(candidate)
			}
		}
	}
	return false
}

// foldRules returns the rules that findDenial reads, for paths that textutil.FoldPath has folded.
func foldRules(files policy.Files) policy.Files {
	foldPatterns := func(patterns policy.Patterns) policy.Patterns {
		var folded []policy.Pattern
		for _, pattern := range patterns.List() {
			folded = append(folded, policy.Pattern{Glob: textutil.FoldPath(pattern.Glob), Source: pattern.Source})
		}
		return policy.NewPatterns(folded...)
	}
	return policy.Files{Hide: foldPatterns(files.Hide), ReadOnly: foldPatterns(files.ReadOnly)}
}

// caseFoldIndex maps the folded form of each path in use to the path.
type caseFoldIndex map[string]string

// insert adds name and its ancestors. If one of them collides with a different path, it adds none and returns that.
func (index caseFoldIndex) insert(name string) (collision string) {
	var newPaths []string
	for ; name != "."; name = path.Dir(name) {
		existing, exists := index[textutil.FoldPath(name)]
		if exists && existing != name {
			return existing
		}
		if exists {
			break
		}
		newPaths = append(newPaths, name)
	}
	for _, newPath := range newPaths {
		index[textutil.FoldPath(newPath)] = newPath
	}
	return ""
}
