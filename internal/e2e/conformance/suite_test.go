//go:build linux

// Package conformance tests that every engine has the same behaviour, through the
// real binary. To add an engine, add a file that calls registerEngine.
//
// Scripts in the sandbox use only BusyBox commands. A test that needs more
// names a feature, and is skipped only on an engine that says it lacks that one.
package conformance

import (
	"os"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// feature is something that an engine, or its test image, may lack.
type feature string

const (
	gitInImage  feature = "git in the image"
	curlInImage feature = "curl in the image"
	hostImage   feature = "the host image"
	hostPaths   feature = "mounts of host paths"
	// visibleProcesses means that the sandbox's processes appear in the test's /proc.
	visibleProcesses feature = "processes that the host can see"
	// An engine that lacks one of these must refuse a run that sets it.
	memoryLimit  feature = "a memory limit"
	cpuLimit     feature = "a CPU limit"
	processLimit feature = "a process limit"
	diskLimit    feature = "a disk limit"
)

// engineSpec describes an engine under test.
type engineSpec struct {
	name string
	// variant distinguishes several configurations of one engine.
	variant string
	// eachUser runs every test both as root and as an ordinary user.
	eachUser bool
	// configure, if set, starts what the engine needs and adds to env.Variables, for
	// example DOCKER_HOST and CORDON_IMAGE.
	configure func(t *testing.T, w *testkit.Env)
	// listMissingFeatures maps each feature that is unavailable to env.UID to the reason.
	listMissingFeatures func(w *testkit.Env) map[feature]string
	// listLeakedResources lists the resources that remain after all sandboxes of env have exited.
	listLeakedResources func(w *testkit.Env) []string
}

var engines []engineSpec

func registerEngine(e engineSpec) { engines = append(engines, e) }

// runOnEngines runs a test on every engine that has the features.
func runOnEngines(t *testing.T, test func(*testing.T, *engineEnv), requiredFeatures ...feature) {
	t.Helper()
	runMatrix(t, false, test, requiredFeatures)
}

// runOnEnginesAsEachUser is like runOnEngines, for a test whose outcome depends on the user.
func runOnEnginesAsEachUser(t *testing.T, test func(*testing.T, *engineEnv), requiredFeatures ...feature) {
	t.Helper()
	runMatrix(t, true, test, requiredFeatures)
}

func runMatrix(t *testing.T, eachUser bool, test func(*testing.T, *engineEnv), requiredFeatures []feature) {
	t.Parallel()
	for _, e := range engines {
		run := func(t *testing.T, base *testkit.Env) {
			t.Parallel()
			test(t, e.newEnv(t, base, requiredFeatures))
		}
		t.Run(e.name+e.variant, func(t *testing.T) {
			if eachUser || e.eachUser {
				t.Parallel()
				testkit.RunAsEachUser(t, run)
			} else {
				run(t, testkit.NewFor(t, os.Getuid()))
			}
		})
	}
}

func (e engineSpec) newEnv(t *testing.T, base *testkit.Env, requiredFeatures []feature) *engineEnv {
	env := &engineEnv{Env: base, engine: e, missingFeatures: e.listMissingFeatures(base)}
	for _, f := range requiredFeatures {
		if reason, missing := env.missingFeatures[f]; missing {
			t.Skipf("%s lacks %s: %s", e.name, f, reason)
		}
	}
	env.Variables = append(env.Variables, "CORDON_ENGINE="+e.name)
	if e.configure != nil {
		e.configure(t, base)
	}
	t.Cleanup(func() {
		if t.Failed() || t.Skipped() {
			return
		}
		if leaked := e.listLeakedResources(base); len(leaked) > 0 {
			t.Errorf("leaked resources: %q", leaked)
		}
	})
	return env
}
