package runner

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cordon/cordon/sandbox/api"
)

func TestOnlyASelectedEngineCanFailDoctor(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		setting, workingEngines, expectedStatuses string
		expectedCode                              int
	}{
		{"auto", "native", "[ok unavailable unavailable]", api.ExitOK},
		{"", "docker", "[unavailable ok unavailable]", api.ExitOK},
		{"auto", "kube", "[failed failed ok]", api.ExitEnvironment},
		{"Docker", "native", "[ok failed unavailable]", api.ExitEnvironment},
		{"kube", "kube", "[unavailable unavailable ok]", api.ExitOK},
	} {
		var engines []EngineDiagnosis
		for _, name := range []string{"native", "docker", "kube"} {
			engine := EngineDiagnosis{Name: name, Checks: []api.CheckResult{{Status: api.CheckFailed}}}
			if strings.Contains(test.workingEngines, name) {
				engine.Works = true
				engine.Checks[0].Status = api.CheckPassed
			}
			engines = append(engines, engine)
		}
		code := api.ExitCode(applyEngineSetting(engines, test.setting))
		var statuses []api.CheckStatus
		for _, engine := range engines {
			statuses = append(statuses, engine.Checks[0].Status)
		}
		if code != test.expectedCode || fmt.Sprint(statuses) != test.expectedStatuses {
			t.Errorf("%+v: got exit %d and %v", test, code, statuses)
		}
	}
}
