//go:build linux

// Package project tests the project itself: its layout, its docs and its schemas, and real projects inside.
package project

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

const module = "github.com/cordon/cordon/"

// layers is the table in docs/architecture.md. A package belongs to the longest name that it lies under.
var layers = [][]string{
	{"cmd/cordon", "cmd/cordon-guest"},
	{"internal/cli"},
	{"internal/batch", "internal/shim", "internal/mcp"},
	{"sandbox"},
	{"internal/runner"},
	{"internal/supervisor"},
	{"internal/review"},
	{"internal/config"},
	{"internal/policyload"},
	{"sandbox/native", "sandbox/docker", "sandbox/kube", "internal/worktree"},
	{
		"images", "internal/hostimage", "internal/workspace", "internal/gateway", "internal/agent", "internal/guest",
		"internal/report", "internal/receipt", "internal/bundle", "internal/setup", "internal/trust", "internal/notify",
	},
	{"internal/store"},
	{"internal/engine", "internal/changeset"},
	{"internal/wire"},
	{"internal/layer"},
	{"sandbox/api"},
	{"policy"},
	{"internal/git", "internal/yamlconf", "internal/credentials"},
	{"internal/srcloc", "internal/quantity"},
	{
		"internal/fsutil", "internal/textutil", "internal/termutil", "internal/reexec", "internal/environ",
		"internal/seccomp", "internal/codec",
	},
}

// findComponent returns the name in layers that the package at path belongs to, and the index of its layer.
func findComponent(path string) (component string, layerIndex int) {
	for index, names := range layers {
		for _, name := range names {
			if (path == name || strings.HasPrefix(path, name+"/")) && len(name) > len(component) {
				component, layerIndex = name, index
			}
		}
	}
	return component, layerIndex
}

// listImports returns the direct imports of each package of the product, by its path in the module.
func listImports(t *testing.T) map[string][]string {
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...").Output()
	testkit.Must(t, err)
	imports := map[string][]string{}
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		importer := strings.TrimPrefix(paths[0], module)
		isUnder := func(dir string) bool { return strings.HasPrefix(importer, dir) }
		if !slices.ContainsFunc([]string{"internal/e2e", "internal/testkit", "internal/bench"}, isUnder) {
			imports[importer] = paths[1:]
		}
	}
	if len(imports["sandbox"]) == 0 {
		t.Fatalf("go list did not show the package sandbox:\n%s", listing)
	}
	return imports
}

func TestImportsPointDownTheLayers(t *testing.T) {
	t.Parallel()
	for importer, paths := range listImports(t) {
		component, layerIndex := findComponent(importer)
		if component == "" {
			t.Errorf("%s is in no layer", importer)
		}
		for _, path := range paths {
			imported, isInModule := strings.CutPrefix(path, module)
			other, otherIndex := findComponent(imported)
			if isInModule && other != component && otherIndex <= layerIndex {
				t.Errorf("%s imports %s, which is not below it", importer, imported)
			}
		}
	}
}

func TestPublicDataPackagesDoNoIOAndParseNoYAML(t *testing.T) {
	t.Parallel()
	imports := listImports(t)
	for _, importer := range []string{"sandbox/api", "policy"} {
		for _, path := range imports[importer] {
			if slices.Contains([]string{"os", "os/exec", "net/http"}, path) || strings.Contains(path, "yaml") {
				t.Errorf("%s imports %s", importer, path)
			}
		}
	}
}
