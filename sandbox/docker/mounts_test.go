package docker

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/testkit"
)

func TestMountLayoutCoversMaskedPathsAndReplacedFiles(t *testing.T) {
	t.Parallel()
	source := t.TempDir()
	testkit.Must(t, os.Mkdir(source+"/state", 0o700))
	testkit.Must(t, os.WriteFile(source+"/key", nil, 0o600))
	testkit.Must(t, os.WriteFile(source+"/npmrc", nil, 0o600))
	plan := &engine.Plan{
		Sandbox: engine.SandboxRef{ID: "id", Dir: filepath.Join(t.TempDir(), "sandbox")},
		Work:    engine.OverlayMount{Path: "/work", LowerDirs: []engine.LowerDir{{Dir: "/snapshot"}}},
		Home:    engine.OverlayMount{Path: "/home"},
		Spec: &specs.Spec{Mounts: []specs.Mount{
			{Type: engine.MountBind, Source: source, Destination: "/data"},
			{Type: engine.MountScratch, Destination: "/tmp"},
		}},
		Files:       []engine.File{{Path: "/data/npmrc"}, {Path: "/data/absent"}, {Path: "/etc/hosts"}},
		MaskedPaths: []string{source + "/state", source + "/key"},
	}
	layout, err := buildMountLayout(plan)
	testkit.Must(t, err)

	var binds []string
	for _, bind := range layout.bindMounts {
		binds = append(binds, bind.Source+":"+bind.Target)
	}
	expectedBinds := []string{os.DevNull + ":/data/key", plan.Sandbox.Dir + "/0:/data/npmrc"}
	if !slices.Equal(binds, expectedBinds) {
		t.Errorf("bind mounts = %q, expected %q", binds, expectedBinds)
	}
	if len(layout.tmpfsOptions) != 1 || layout.tmpfsOptions["/data/state"] != "ro,mode=000" {
		t.Errorf("tmpfs mounts = %q, expected only an inaccessible /data/state", layout.tmpfsOptions)
	}
	expectedVolumes := []string{"id-work", "id-work-view", "id-home", "id-2", "id-2-view"}
	if volumes := layout.listVolumes(); !slices.Equal(volumes, expectedVolumes) {
		t.Errorf("volumes = %q, expected %q", volumes, expectedVolumes)
	}

	plan.Spec.Mounts[0].Source = source + "/state"
	if _, err := buildMountLayout(plan); err == nil {
		t.Error("a masked path was accepted as a mount source")
	}
}

func TestOverlayOptionsEscapeSeparators(t *testing.T) {
	t.Parallel()
	const expected = `lowerdir=/a\,upperdir=x:/b\:c,upperdir=/u\\,workdir=/w,userxattr,volatile`
	if actual := formatOverlayOptions([]string{"/a,upperdir=x", "/b:c"}, `/u\`, "/w"); actual != expected {
		t.Errorf("options = %s, expected %s", actual, expected)
	}
}
