package testkit

import (
	"debug/buildinfo"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
)

// coverageDirVariable names a world-writable directory for the counters of a cordon built with -cover.
const coverageDirVariable = "TEST_CORDON_COVERAGE_DIR"

// IsRaceEnabledBinary reports whether the cordon under test was built with -race.
var IsRaceEnabledBinary = sync.OnceValue(func() bool {
	info, err := buildinfo.ReadFile(Binary())
	return err == nil && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
})

// configureInstrumentation adds the variables that a cordon built with -cover or -race reads.
// They do not reach the guest, whose environment the engine defines.
func (e *Env) configureInstrumentation() {
	if dir := os.Getenv(coverageDirVariable); dir != "" {
		e.Variables = append(e.Variables, "GOCOVERDIR="+dir)
	}
	if !IsRaceEnabledBinary() {
		return
	}
	// Reports go to files, because no test sees the stderr or exit code of a detached or killed supervisor.
	reportPrefix := filepath.Join(e.Root, "race-report")
	e.Variables = append(e.Variables, "GORACE=atexit_sleep_ms=0 log_path="+reportPrefix)
	e.T.Cleanup(func() {
		paths, err := filepath.Glob(reportPrefix + ".*")
		Must(e.T, err)
		for _, path := range paths {
			e.T.Errorf("data race in cordon:\n%s", e.Read(path))
		}
	})
}
