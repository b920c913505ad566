package docker

import (
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/system"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/policy"
)

func TestOnlyRequiredLimitsThatAreUnenforcedFail(t *testing.T) {
	t.Parallel()
	gVisor := system.Runtime{Path: "/usr/bin/runsc"}
	for name, test := range map[string]struct {
		unenforced        []string
		runtime           system.Runtime
		required          policy.Limits
		expectedNoteCount int
		expectedError     string
	}{
		"all enforced":    {required: policy.Limits{Memory: 1, CPUs: 1, Pids: 1}},
		"defaults":        {unenforced: []string{cpuLimit, memoryLimit}, expectedNoteCount: 1},
		"required CPU":    {unenforced: []string{cpuLimit}, required: policy.Limits{CPUs: 1}, expectedError: cpuLimit},
		"gVisor default":  {runtime: gVisor, required: policy.Limits{Memory: 1}, expectedNoteCount: 1},
		"gVisor required": {runtime: gVisor, required: policy.Limits{Pids: 1}, expectedError: "gVisor"},
		"ignored cgroups": {
			runtime:  system.Runtime{Args: []string{"--ignore-cgroups"}},
			required: policy.Limits{Memory: 1}, expectedError: "ignore cgroups",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			limits := unenforcedLimits{names: test.unenforced}.withRuntime("custom", test.runtime)
			notes, err := limits.checkRequired(test.required)
			if (err != nil) != (test.expectedError != "") || err != nil && !strings.Contains(err.Error(), test.expectedError) {
				t.Errorf("error = %v, expected %q", err, test.expectedError)
			}
			if len(notes) != test.expectedNoteCount {
				t.Errorf("notes = %q, expected %d", notes, test.expectedNoteCount)
			}
		})
	}
}

func TestConvertResourcesOmitsUnenforcedLimits(t *testing.T) {
	t.Parallel()
	limits := &specs.LinuxResources{
		Memory: &specs.LinuxMemory{Limit: new(int64(5)), Swap: new(int64(6))},
		Pids:   &specs.LinuxPids{Limit: new(int64(7))},
	}
	all := convertResources(limits, nil)
	if all.Memory != 5 || all.MemorySwap != 6 || *all.PidsLimit != 7+engine.GuestThreadCount {
		t.Errorf("resources = %+v, expected the memory and process limits", all)
	}
	if none := convertResources(limits, []string{memoryLimit, processLimit}); none.Memory != 0 || none.PidsLimit != nil {
		t.Errorf("resources = %+v, expected no limits", none)
	}
}

func TestConvertSystemInfo(t *testing.T) {
	t.Parallel()
	info, err := convertSystemInfo(system.Info{OSType: "linux", Architecture: "aarch64", MemoryLimit: true})
	expectedLimits := []string{cpuLimit, processLimit}
	if err != nil || info.Platform != "linux/arm64" || !slices.Equal(info.UnenforcedLimits, expectedLimits) {
		t.Errorf("info = %+v, %v; expected linux/arm64 without %q", info, err, expectedLimits)
	}
	if _, err := convertSystemInfo(system.Info{OSType: "windows"}); err == nil {
		t.Error("a daemon for Windows containers was accepted")
	}
}
