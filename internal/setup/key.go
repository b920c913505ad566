// Package setup caches the output of a project's setup command as an overlay layer.
package setup

import (
	"crypto/sha256"
	"fmt"
	"io"
	"iter"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

// ComputeKey returns the cache key of the layer for setup. It covers setup, extraInputs, and the content of those paths
// in snapshotDir that are lock files, package manager configuration, or named by setup.
func ComputeKey(snapshotDir string, paths iter.Seq[string], setup *api.Setup, extraInputs ...string) string {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q\n", *setup, extraInputs)
	words := SplitWords(setup.Command)
	globs := slices.Clone(setup.KeyFiles)
	for _, word := range words {
		globs = append(globs, getImplicitInputs(word)...)
	}
	var patterns []policy.Pattern
	for _, glob := range globs {
		patterns = append(patterns, policy.Pattern{Glob: glob})
	}
	keyFiles := policy.NewPatterns(patterns...)
	for name := range paths {
		_, isKeyFile := keyFiles.Match(name)
		if !isKeyFile && !isLockFile(path.Base(name)) && !isToolConfiguration(name) && !slices.Contains(words, name) {
			continue
		}
		fmt.Fprintf(hash, "\n%q\n", name)
		file, err := os.OpenInRoot(snapshotDir, name)
		if err != nil {
			continue // a symlink that is dangling or leaves the snapshot contributes only its name
		}
		_, _ = io.Copy(hash, file)
		_ = file.Close()
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:16])
}

// SplitWords returns the words of a shell command that can name a program or a file, as clean paths.
func SplitWords(command string) []string {
	words := strings.FieldsFunc(command, func(r rune) bool { return strings.ContainsRune(" \t\r\n;&|()<>=`'\"", r) })
	for i, word := range words {
		words[i] = path.Clean(word)
	}
	return words
}

// getImplicitInputs returns globs for the files from which program reads its commands.
func getImplicitInputs(program string) []string {
	switch program {
	case "make":
		return []string{"Makefile", "makefile", "GNUmakefile", "*.mk"}
	case "just":
		return []string{"justfile", "Justfile", ".justfile"}
	case "task":
		return []string{"Taskfile.yml", "Taskfile.yaml"}
	}
	return nil
}

// isToolConfiguration reports whether the file at name selects a toolchain's version or changes what is installed.
func isToolConfiguration(name string) bool {
	switch path.Base(name) {
	case ".nvmrc", ".node-version", ".python-version", ".ruby-version", ".tool-versions", ".sdkmanrc", "mise.toml",
		".mise.toml", "rust-toolchain", "rust-toolchain.toml", ".npmrc", ".yarnrc", ".yarnrc.yml", ".pnpmfile.cjs",
		"pnpm-workspace.yaml", "bunfig.toml", "uv.toml", "Pipfile", "Gemfile", "composer.json", "libs.versions.toml":
		return true
	}
	return strings.HasPrefix(name, "patches/") || strings.HasPrefix(name, "requirements/")
}

// isLockFile reports whether the base name is that of a dependency manifest or lock file.
func isLockFile(name string) bool {
	switch name {
	case "go.mod", "go.sum", "go.work", "package.json", "package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml",
		"bun.lockb", "pyproject.toml", "setup.py", "setup.cfg", "Cargo.toml", "pom.xml", "build.gradle",
		"build.gradle.kts", "packages.lock.json":
		return true
	}
	isRequirements, _ := path.Match("requirements*.txt", name)
	return isRequirements || path.Ext(name) == ".lock" || path.Ext(name) == ".lockfile"
}
