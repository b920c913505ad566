package engineutil

import (
	"slices"
	"testing"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/cordon/cordon/internal/engine"
)

func newTestPlan() *engine.Plan {
	return &engine.Plan{
		Home:  engine.OverlayMount{Path: "/home/u"},
		Work:  engine.OverlayMount{Path: "/home/u/src/repo", ReadOnly: []string{".cordon"}},
		Files: []engine.File{{Path: "/home/u/.config/tool"}, {Path: "/home/u/sdk/generated"}},
		Spec: &specs.Spec{Process: &specs.Process{}, Mounts: []specs.Mount{
			{Type: engine.MountBind, Source: "/host/sdk", Destination: "/home/u/sdk"},
			{Type: engine.MountScratch, Destination: "/home/u/sdk/cache"},
			{Type: engine.MountTmpfs, Destination: "/tmp"},
		}},
	}
}

func TestInitConfigWritesNothingInBindMounts(t *testing.T) {
	config := NewInitConfig(newTestPlan())
	var files []string
	for _, file := range config.Files {
		files = append(files, file.Path)
	}
	for _, test := range []struct{ actual, expected []string }{
		{files, []string{engine.GuestPath, "/home/u/.config/tool"}},
		{config.OwnedDirs, []string{"/home/u", "/home/u/src/repo", "/home/u/src", "/home/u/.config"}},
		{config.ScratchDirs, []string{"/home/u/sdk/cache", "/tmp"}},
		{config.ReadOnlyPaths, []string{"/home/u/src/repo/.cordon"}},
	} {
		if !slices.Equal(test.actual, test.expected) {
			t.Errorf("got %q, expected %q", test.actual, test.expected)
		}
	}
}

func TestFindEnclosingMount(t *testing.T) {
	for path, expected := range map[string]string{
		"/tmp/file":              "",
		"/home/u/sdk2":           "",
		"/home/u/sdk/bin":        "/home/u/sdk",
		"/home/u/sdk/cache":      "/home/u/sdk",
		"/home/u/sdk/cache/file": "/home/u/sdk/cache",
	} {
		if actual := FindEnclosingMount(newTestPlan(), path).Destination; actual != expected {
			t.Errorf("%s: got %q, expected %q", path, actual, expected)
		}
	}
}
