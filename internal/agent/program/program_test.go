package program

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// createExecutables returns the resolved path of a new directory that contains files.
func createExecutables(t *testing.T, files map[string]string) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	requireNoError(t, err)
	for name, content := range files {
		path := filepath.Join(dir, name)
		requireNoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		requireNoError(t, os.WriteFile(path, []byte(content), 0o700))
	}
	return dir
}

func TestLookupSkipsShimsAndRelativeDirectories(t *testing.T) {
	dir := createExecutables(
		t,
		map[string]string{"shim/tool": "#!/bin/sh\n" + ShimMarker, "repo/tool": "", "bin/tool": ""},
	)
	t.Chdir(dir)
	t.Setenv("PATH", "repo:"+dir+"/shim:"+dir+"/bin")
	if path := LookPath("tool"); path != dir+"/bin/tool" {
		t.Errorf("found %q, expected bin/tool", path)
	}
}

func TestWrapperScriptResolvesToItsTarget(t *testing.T) {
	t.Parallel()
	dir := createExecutables(t, map[string]string{
		"wrapper":                  "#!/bin/sh\n  exec node \"$basedir/node_modules/tool/cli.js\" \"$@\"\n",
		"script":                   "#!/bin/sh\nexec other \"$@\"\n",
		"node_modules/tool/cli.js": "",
	})
	for name, expected := range map[string]string{"wrapper": "node_modules/tool/cli.js", "script": "script"} {
		if path, err := resolveExecutable(filepath.Join(dir, name)); path != filepath.Join(dir, expected) {
			t.Errorf("%s resolved to %q (%v), expected %s", name, path, err, expected)
		}
	}
}

func TestBundleContainsOnlyTheProgramAndItsDependencies(t *testing.T) {
	t.Parallel()
	dir := createExecutables(t, map[string]string{
		"node_modules/@scope/tool/cli.js":       "#!/usr/bin/env node\n",
		"node_modules/@scope/tool/package.json": `{"dependencies":{"a":"1","../outside":"1","missing":"1"}}`,
		"node_modules/a/package.json":           `{"optionalDependencies":{"@scope/tool":"1"}}`,
		"node_modules/unrelated/index.js":       "",
		"node_modules/tool-x64/bin/tool":        "\x7fELF",
		"node_modules/tool-x64/marker":          "",
		"outside/secret":                        "",
	})
	const glob = "tool-{{arch}}/bin/tool"
	packages := []string{"node_modules/@scope/tool", "node_modules/a"}
	for _, test := range []struct {
		spec               Spec
		expectedEntryPoint string
		expectedPaths      []string
	}{
		{Spec{}, "node_modules/@scope/tool/cli.js", packages},
		{Spec{BinaryGlob: "missing"}, "node_modules/@scope/tool/cli.js", packages},
		{Spec{BinaryGlob: glob}, "bin/tool", []string{"bin/tool"}},
		{Spec{BinaryGlob: glob, MarkerFile: "marker"}, "package/bin/tool", []string{"package"}},
	} {
		b := test.spec.newBundle(dir+"/node_modules/@scope/tool/cli.js", "x64")
		paths := slices.Sorted(maps.Keys(b.hostPaths))
		if b.entryPoint != test.expectedEntryPoint || !slices.Equal(paths, test.expectedPaths) {
			t.Errorf("%+v: entry point is %q, and paths are %q", test.spec, b.entryPoint, paths)
		}
		if _, err := os.Stat(b.getHostPath(b.entryPoint)); err != nil {
			t.Errorf("%+v: %v", test.spec, err)
		}
	}
}

func TestCachedCopyIsReusedUntilTheProgramChanges(t *testing.T) {
	t.Parallel()
	executable := createExecutables(t, map[string]string{"tool": "old"}) + "/tool"
	b := Spec{}.newBundle(executable, "x64")
	cacheDir := t.TempDir()
	for _, update := range []string{"", "", "newer"} {
		if update != "" {
			requireNoError(t, os.WriteFile(executable, []byte(update), 0o700))
		}
		lowerDir, err := b.copyToCache(cacheDir)
		requireNoError(t, err)
		expected, _ := os.ReadFile(executable)
		copied, err := os.ReadFile(filepath.Join(lowerDir.Dir, copiedBundleDir, "bin/tool"))
		if !slices.Equal(copied, expected) {
			t.Errorf("the copy contains %q (%v), expected %q", copied, err, expected)
		}
	}
	if entries, _ := os.ReadDir(cacheDir); len(entries) != 2 {
		t.Errorf("cache entries are %v, expected one for each version", entries)
	}
}
