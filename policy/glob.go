package policy

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/cordon/cordon/internal/srcloc"
)

const (
	maxGlobLength = 4096
	// maxBraceGroups bounds the number of alternatives, which is exponential in the number of {a,b} groups.
	maxBraceGroups = 4
)

func isValidGlob(glob string) bool {
	return len(glob) <= maxGlobLength && strings.Count(glob, "{") <= maxBraceGroups && doublestar.ValidatePattern(glob)
}

// compilePatterns validates and normalizes inputs. With anyDepth, a pattern without a slash matches in every
// directory, as in .gitignore.
func compilePatterns(inputs []Located[string], anyDepth bool) ([]Pattern, error) {
	var patterns []Pattern
	for _, input := range inputs {
		if err := srcloc.CheckPatternText(input.Value, input.Source); err != nil {
			return nil, err
		}
		trimmed := strings.TrimRight(strings.TrimSpace(input.Value), "/")
		glob := strings.TrimPrefix(path.Clean("/"+trimmed), "/")
		fix := diagnosePattern(trimmed, glob)
		switch {
		case fix != "":
			return nil, input.Source.NewError(quote(input.Value)+" is not a pattern for paths in the workspace", fix)
		case glob == "":
			glob = "**"
		case anyDepth && !strings.Contains(trimmed, "/") && glob != "**":
			glob = "**/" + glob
		}
		patterns = append(patterns, Pattern{Glob: glob, Source: input.Source, leadingSlash: trimmed[0] == '/'})
	}
	return patterns, nil
}

// diagnosePattern returns the fix for an invalid pattern, or "" for a valid one. glob is the cleaned form of input.
func diagnosePattern(input, glob string) string {
	switch {
	case input == "" || startsWithShellDirectory(input) || slices.Contains(strings.Split(input, "/"), ".."):
		return "Write a path relative to the workspace root. Nothing outside it is visible without --mount."
	case strings.HasPrefix(input, "!"):
		return "Patterns cannot be negated. List the paths to match."
	case strings.Contains(input, ", "):
		return "Write several as [a, b], or as {a,b} with no space. For a comma in a name, write ?."
	case hasBackslashSeparator(glob):
		return "Separate directories with /."
	case !isValidGlob(glob):
		return "Close every bracket, and use at most four {a,b} groups."
	default:
		return ""
	}
}

// startsWithShellDirectory reports whether pattern starts with a shell expression for the home or working directory.
func startsWithShellDirectory(pattern string) bool {
	first, _, _ := strings.Cut(pattern, "/")
	return slices.Contains([]string{"~", "$HOME", "${HOME}", "$PWD", "${PWD}", "$(pwd)"}, first)
}

// hasBackslashSeparator reports whether a backslash in glob escapes something other than a metacharacter.
func hasBackslashSeparator(glob string) bool {
	for i := 0; i+1 < len(glob); i++ {
		if glob[i] != '\\' {
			continue
		}
		i++
		if isLiteral(glob[i : i+1]) {
			return true
		}
	}
	return false
}
