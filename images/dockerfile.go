package images

import (
	"cmp"
	"encoding/json"
	"os"
	"path"
	"slices"
	"strings"
)

// instruction is a Dockerfile instruction, parsed only far enough to find a build's external inputs. The daemon does
// the full parsing.
type instruction struct {
	keyword string
	flags   []string
	args    []string
}

func parseInstructions(dockerfile string) []instruction {
	var instructions []instruction
	var words []string
	// The added line ends an instruction whose last line has a continuation.
	for line := range strings.Lines(dockerfile + "\n;") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		line, isContinued := strings.CutSuffix(line, `\`)
		words = append(words, strings.Fields(line)...)
		if isContinued || len(words) == 0 {
			continue
		}
		firstArg := 1
		for firstArg < len(words) && strings.HasPrefix(words[firstArg], "--") {
			firstArg++
		}
		instructions = append(instructions,
			instruction{keyword: strings.ToUpper(words[0]), flags: words[1:firstArg], args: words[firstArg:]})
		words = nil
	}
	return instructions
}

func (i instruction) hasFlag(prefix string) bool {
	return slices.ContainsFunc(i.flags, func(flag string) bool { return strings.HasPrefix(flag, prefix) })
}

// listCopySources returns patterns for the parts of the context that a build reads, so that an edit elsewhere causes
// no rebuild. If it cannot determine them, it returns matchAll.
func listCopySources(dockerfile string) []string {
	if strings.Contains(strings.ToLower(dockerfile), "escape=") {
		return []string{matchAll}
	}
	var patterns []string
	for _, step := range parseInstructions(dockerfile) {
		if slices.ContainsFunc(step.flags, isContextMount) {
			return []string{matchAll}
		}
		if (step.keyword != "COPY" && step.keyword != "ADD") || step.hasFlag("--from=") {
			continue
		}
		var paths []string
		if err := json.Unmarshal([]byte(strings.Join(step.args, " ")), &paths); err != nil {
			paths = step.args // the shell form
		}
		for _, source := range paths[:max(0, len(paths)-1)] {
			source = path.Clean("/" + source)[1:]
			if source == "" || strings.ContainsAny(source, `$"'\![`) {
				return []string{matchAll}
			}
			patterns = append(patterns, source)
		}
	}
	return patterns
}

// isContextMount reports whether flag bind-mounts the build context.
func isContextMount(flag string) bool {
	return strings.HasPrefix(flag, "--mount=") && !strings.Contains(flag, "from=") &&
		(strings.Contains(flag, "type=bind") || !strings.Contains(flag, "type="))
}

// listBaseImages returns the references in the FROM instructions, with buildArgs and the ARG defaults expanded.
func listBaseImages(dockerfile string, buildArgs map[string]string) []string {
	var refs []string
	defaults := map[string]string{}
	getArg := func(name string) string { return cmp.Or(buildArgs[name], defaults[name]) }
	for _, step := range parseInstructions(dockerfile) {
		switch {
		case len(step.args) == 0:
		case step.keyword == "ARG":
			name, value, _ := strings.Cut(step.args[0], "=")
			defaults[name] = strings.Trim(value, `"'`)
		case step.keyword == "FROM":
			refs = append(refs, os.Expand(step.args[0], getArg))
		}
	}
	return refs
}
