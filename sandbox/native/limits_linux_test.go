package native

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/cordon/cordon/policy"
)

func TestParseCgroupHierarchy(t *testing.T) {
	mounts := mountTable{
		{FSType: "cgroup2", Root: "/", Mountpoint: "/v2"},
		{FSType: "cgroup", Root: "/docker", Mountpoint: "/v1", VFSOptions: "rw,cpu,cpuacct"},
	}
	for procCgroup, expected := range map[string]cgroupHierarchy{
		"0::/user/a:b":                  {map[controller]string{}, "/v2/user/a:b", "/v2"},
		"2:cpu,cpuacct:/docker/x\n0::/": {map[controller]string{cpuController: "/v1/x"}, "", "/v2"},
		"3:memory:/not-mounted":         {map[controller]string{memoryController: ""}, "", ""},
	} {
		if actual := parseCgroupHierarchy(procCgroup, mounts); !reflect.DeepEqual(actual, expected) {
			t.Errorf("%q: got %+v, expected %+v", procCgroup, actual, expected)
		}
	}
}

func TestOnlyRequiredLimitsPreventTheStart(t *testing.T) {
	memory, pids := policy.Limits{Memory: 1 << 30}, policy.Limits{Pids: 10}
	for _, test := range []struct {
		name    string
		limiter limiter
		isError bool
	}{
		{"default without a cgroup", limiter{requested: memory}, false},
		{"required without a cgroup", limiter{requested: memory, required: memory}, true},
		{"met", limiter{requested: memory, required: memory, cgroups: map[controller]string{"memory": "/"}}, false},
		{"pids falls back to RLIMIT_NPROC", limiter{requested: pids, required: pids}, false},
	} {
		if err := test.limiter.checkRequired(); (err != nil) != test.isError {
			t.Errorf("%s: got %v", test.name, err)
		}
	}
}

func TestScopePropertiesHaveSystemdTypes(t *testing.T) {
	l := limiter{requested: policy.Limits{Memory: 4096, CPUs: 0.5}}
	var actual []string
	for _, p := range l.buildScopeProperties(1, 2) {
		actual = append(actual, fmt.Sprintf("%s %s %v", p.Name, p.Value.Signature(), p.Value.Value()))
	}
	expected := []string{
		"PIDs au [1 2]", "CollectMode s inactive-or-failed",
		"MemoryMax t 4096", "MemorySwapMax t 0", "CPUQuotaPerSecUSec t 500000",
	}
	if !slices.Equal(actual, expected) {
		t.Errorf("got %q, expected %q", actual, expected)
	}
}
