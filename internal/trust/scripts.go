package trust

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/fsutil"
)

// maxSearchDirs bounds the number of directories in which the words of one command are looked up.
const maxSearchDirs = 16

// findReferencedFiles returns the files under root that a shell command may execute. It overapproximates: every word
// is tried as a path relative to root and to each directory that the command names, as in `cd tools && sh check.sh`.
func findReferencedFiles(root, command string) []string {
	var files []string
	searchDirs := []string{root}
	for _, word := range extractPathCandidates(command) {
		for _, dir := range searchDirs {
			// The text after "$ROOT" or "$(pwd)" starts with a slash, and is also joined to dir.
			candidate := filepath.Join(dir, strings.TrimPrefix(word, root+"/"))
			info, err := os.Stat(candidate)
			switch {
			case err != nil || !fsutil.IsWithin(candidate, root):
			case !info.IsDir():
				files = append(files, candidate)
			case len(searchDirs) < maxSearchDirs && !slices.Contains(searchDirs, candidate):
				searchDirs = append(searchDirs, candidate)
			}
		}
	}
	return files
}

// extractPathCandidates returns the words of command that can be paths, except for targets of output redirections.
func extractPathCandidates(command string) []string {
	const escapedSpace = "\x00"
	var candidates []string
	command = strings.NewReplacer(`\ `, escapedSpace, ">", " > ").Replace(command)
	words := strings.FieldsFunc(command, func(r rune) bool { return strings.ContainsRune(" \t\n;&|<(){}`'\"=,:", r) })
	for i, word := range words {
		if i > 0 && words[i-1] == ">" {
			continue
		}
		if strings.HasPrefix(word, "$") {
			_, word, _ = strings.Cut(word, "/")
		}
		candidates = append(candidates, strings.ReplaceAll(word, escapedSpace, " "))
		candidates = append(candidates, listTaskRunnerFiles(word)...)
	}
	for _, quote := range []string{`"`, `'`} { // quoted names with spaces
		for i, part := range strings.Split(command, quote) {
			if i%2 == 1 && strings.Contains(part, " ") {
				candidates = append(candidates, part)
			}
		}
	}
	return candidates
}

// listTaskRunnerFiles returns the files from which program reads its commands, if it is a task runner.
func listTaskRunnerFiles(program string) []string {
	switch filepath.Base(program) {
	case "make":
		return []string{"GNUmakefile", "makefile", "Makefile"}
	case "npm", "pnpm", "yarn", "bun":
		return []string{"package.json"}
	case "just":
		return []string{"justfile", "Justfile", ".justfile"}
	default:
		return nil
	}
}
