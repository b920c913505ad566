package engine

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/policy"
)

func TestOnlyAbsentStateMeansThatTheSandboxIsNotFound(t *testing.T) {
	t.Parallel()
	ref := SandboxRef{Dir: filepath.Join(t.TempDir(), "sandbox")}
	if _, err := LoadState[string](ref); !errors.Is(err, ErrSandboxNotFound) {
		t.Errorf("error for absent state = %v, expected ErrSandboxNotFound", err)
	}
	testkit.Must(t, SaveState(ref, "saved"))
	if state, err := LoadState[string](ref); state != "saved" || err != nil {
		t.Errorf("state = %q, %v; expected the saved value", state, err)
	}
	testkit.Must(t, os.WriteFile(filepath.Join(ref.Dir, "place.json"), []byte("{"), 0o600))
	if _, err := LoadState[string](ref); err == nil || errors.Is(err, ErrSandboxNotFound) {
		t.Errorf("error for corrupt state = %v, expected a decoding error", err)
	}
}

func TestGuestCrashIsAttributedToARequiredProcessLimit(t *testing.T) {
	t.Parallel()
	resources := &specs.LinuxResources{Pids: &specs.LinuxPids{Limit: new(int64(5))}}
	spec := &specs.Spec{Linux: &specs.Linux{Resources: resources}}
	for _, test := range []struct {
		limits           policy.Limits
		stderr, expected string
	}{
		{policy.Limits{Pids: 5}, "failed to create new OS thread", "limit of 5 processes"},
		{policy.Limits{}, "failed to create new OS thread", "unexpectedly"},
		{policy.Limits{Pids: 5}, "panic", "unexpectedly: panic"},
	} {
		plan := &Plan{Spec: spec, RequiredLimits: test.limits}
		if err := plan.NewGuestCrashError(test.stderr); err == nil || !strings.Contains(err.Error(), test.expected) {
			t.Errorf("error = %v for %+v", err, test)
		}
	}
	if err := new(Plan).NewGuestCrashError(""); err != nil {
		t.Errorf("error without stderr output = %v, expected nil", err)
	}
}
