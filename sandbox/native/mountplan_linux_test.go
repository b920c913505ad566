package native

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	specs "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/policy"
)

// newTestPlan returns a plan and a host directory with a masked subdirectory, a symlink to that, and a FIFO.
func newTestPlan(t *testing.T) (plan *engine.Plan, hostDir string) {
	t.Helper()
	hostDir = resolveSymlinks(t.TempDir())
	err := errors.Join(
		os.Mkdir(hostDir+"/masked", 0o755), os.Symlink("masked", hostDir+"/link"), unix.Mkfifo(hostDir+"/fifo", 0o600))
	if err != nil {
		t.Fatal(err)
	}
	plan = newProbePlan("/state", policy.Limits{})
	plan.Spec.Mounts = nil
	plan.MaskedPaths = []string{hostDir + "/masked"}
	plan.Files = []engine.File{{Path: "/lib", Target: "usr/lib"}, {Path: "/etc/hosts"}}
	return plan, hostDir
}

func TestMountTreeValidatesMounts(t *testing.T) {
	plan, hostDir := newTestPlan(t)
	for _, test := range []struct{ source, destination, errorText string }{
		{hostDir, "/data", ""},
		{hostDir, "/dev/shm", ""},
		{hostDir, "/proc/x", "reserved"},
		{hostDir, "/data/..", "reserved"},
		{hostDir, "/etc/hosts/x", "conflicts with /etc/hosts"},
		{hostDir + "/masked", "/data", "is masked"},
		{hostDir + "/link", "/data", "is masked"},
		{hostDir + "/fifo", "/data", "a pipe"},
		{hostDir + "/missing", "/data", "no such file"},
		{"/proc", "/data", "processes and devices"},
	} {
		plan.Spec.Mounts = []specs.Mount{{Type: engine.MountBind, Source: test.source, Destination: test.destination}}
		_, err := buildMountTree(plan, nil)
		if (err == nil) != (test.errorText == "") || err != nil && !strings.Contains(err.Error(), test.errorText) {
			t.Errorf("%+v: got %v", test, err)
		}
	}
}

func TestMountPlan(t *testing.T) {
	plan, hostDir := newTestPlan(t)
	plan.Work.ReadOnly = []string{".cordon"}
	plan.Spec.Mounts = []specs.Mount{{Type: engine.MountBind, Source: hostDir, Destination: "/lib/tool"}}
	root, err := buildMountTree(plan, nil)
	if err != nil {
		t.Fatal(err)
	}
	for useMountFDs, hostOp := range map[bool]opcode{false: opBindMount, true: opReceiveMount} {
		mounts := newMountPlan(plan, root, useMountFDs)
		mounts.addFinalSteps(0)
		for name, matches := range map[string]func(step) bool{
			"read-only overlay at the symlink's target": func(s step) bool {
				return s.source == "overlay" && s.path == "root/usr/lib/tool" && s.flags&unix.MS_RDONLY != 0
			},
			"volatile work overlay": func(s step) bool {
				return s.path == "root/work" && strings.HasPrefix(s.data, "volatile,upperdir=state/work,")
			},
			"whiteout":       func(s step) bool { return s.op == opWhiteout && strings.HasSuffix(s.path, "/masked") },
			"read-only path": func(s step) bool { return s.op == opRemountReadOnly && s.path == "root/work/.cordon" },
			"unmapped source": func(s step) bool {
				return s.op == hostOp && s.source == hostDir && s.idMap == noIDMap
			},
			"idmapped sources": func(s step) bool { return s.source == "/state/lower" && s.idMap == idMapRequired },
		} {
			if !slices.ContainsFunc(mounts.steps, matches) {
				t.Errorf("useMountFDs %t: missing step: %s", useMountFDs, name)
			}
		}
		if last := mounts.steps[len(mounts.steps)-1]; last.op != opConfine {
			t.Errorf("the last step is %+v, expected opConfine", last)
		}
	}
}

func TestStepsRoundTrip(t *testing.T) {
	expected := []step{{op: opMount, path: "a", source: "b", data: "\xff", flags: 1 << 40, optional: true}, {}}
	actual, err := decodeSteps(bytes.NewReader(encodeSteps(expected)))
	if err != nil || !slices.Equal(actual, expected) {
		t.Errorf("got %+v, %v, expected %+v", actual, err, expected)
	}
}
