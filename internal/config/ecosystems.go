package config

import (
	"encoding/json"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/yamlconf"
)

// ecosystem is a package manager, with the preset and the commands that Init suggests for it.
type ecosystem struct {
	markerFile, preset string
	setup, verify      string
}

const pipInstall = "python3 -m venv .venv && .venv/bin/pip install "

// knownEcosystems lists lock files before their manifests, because the first match for a preset wins.
var knownEcosystems = []ecosystem{
	{"go.mod", "go", "", "go test ./..."},
	{"pnpm-lock.yaml", "npm", "pnpm install --frozen-lockfile", "pnpm test"},
	{"yarn.lock", "npm", "yarn install --frozen-lockfile", "yarn test"},
	{"bun.lock", "npm", "bun install --frozen-lockfile", "bun run test"},
	{"bun.lockb", "npm", "bun install --frozen-lockfile", "bun run test"},
	{"package-lock.json", "npm", "npm ci", "npm test"},
	{"package.json", "npm", "npm install --no-package-lock", "npm test"},
	{"uv.lock", "pip", "uv sync --frozen", "uv run pytest"},
	{"poetry.lock", "pip", "poetry install", "poetry run pytest"},
	{"Pipfile.lock", "pip", "pipenv sync --dev", "pipenv run pytest"},
	{"requirements.txt", "pip", pipInstall + "-r requirements.txt", ".venv/bin/python -m pytest"},
	{"pyproject.toml", "pip", pipInstall + "-e .", ".venv/bin/python -m pytest"},
	{"Cargo.lock", "cargo", "", "cargo test --locked"},
	{"Cargo.toml", "cargo", "", "cargo test"},
	{"pom.xml", "maven", "", "mvn -B test"},
	{"build.gradle", "maven", "", "gradle test"},
	{"build.gradle.kts", "maven", "", "gradle test"},
}

// detectEcosystems returns one ecosystem for each preset that workTree needs. One that is found only in a
// subdirectory, as in a monorepo, has no commands.
func detectEcosystems(workTree fs.FS) []ecosystem {
	var detected []ecosystem
	seenPresets := map[string]bool{}
	for _, dir := range listProjectDirs(workTree) {
		for _, e := range knownEcosystems {
			e.markerFile = path.Join(dir, e.markerFile)
			if _, err := fs.Stat(workTree, e.markerFile); err != nil || seenPresets[e.preset] {
				continue
			}
			if dir != "." {
				e = ecosystem{markerFile: e.markerFile, preset: e.preset}
			} else if e.preset == "npm" && !hasTestScript(workTree) {
				e.verify = ""
			}
			seenPresets[e.preset] = true
			detected = append(detected, e)
		}
	}
	return detected
}

// listProjectDirs returns the root of workTree and two levels of subdirectories, breadth first.
func listProjectDirs(workTree fs.FS) []string {
	dirs := []string{"."}
	excludedNames := []string{"node_modules", "vendor", "third_party", "testdata", "target", "venv"}
	for i := 0; i < len(dirs) && !strings.Contains(dirs[i], "/"); i++ {
		entries, _ := fs.ReadDir(workTree, dirs[i]) // an unreadable directory is treated as empty
		for _, entry := range entries {
			name := entry.Name()
			if entry.IsDir() && name[0] != '.' && !slices.Contains(excludedNames, name) {
				dirs = append(dirs, path.Join(dirs[i], name))
			}
		}
	}
	return dirs
}

// hasTestScript reports whether package.json has a test script other than the placeholder of `npm init`.
func hasTestScript(workTree fs.FS) bool {
	var manifest struct{ Scripts struct{ Test string } }
	data, _ := fs.ReadFile(workTree, "package.json") // a missing or invalid file has no script
	_ = json.Unmarshal([]byte(yamlconf.DecodeText(data)), &manifest)
	return manifest.Scripts.Test != "" && !strings.Contains(manifest.Scripts.Test, "no test specified")
}
