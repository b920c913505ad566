//go:build linux

// Package bench compares Cordon with similar tools. `make bench` runs it, as root.
// It prints ratios and fails on none: only measurements from one run can be compared.
package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// measurement is one row of the results. Lower is better, and a target of 0 means no target.
type measurement struct {
	description      string
	cordon, baseline float64
	unit             string
	target           float64
}

var measurements []measurement

func (f measurement) ratio() float64       { return f.cordon / f.baseline }
func (f measurement) isTargetMissed() bool { return f.target > 0 && f.ratio() > f.target }

func (f measurement) String() string {
	target := "none"
	if f.target > 0 {
		target = fmt.Sprintf("%.3g", f.target)
	}
	if f.isTargetMissed() {
		target += ", **missed**"
	}
	amount := func(value float64) string {
		if value >= 100 {
			return fmt.Sprintf("%.0f %s", value, f.unit)
		}
		return strings.TrimSpace(fmt.Sprintf("%.3g %s", value, f.unit))
	}
	return fmt.Sprintf("| %s | %s | %s | %.3g | %s |", f.description, amount(f.cordon), amount(f.baseline), f.ratio(),
		target)
}

// recordMeasurement prints a measurement, and rewrites the table and the plot in BENCH_OUTPUT.
func recordMeasurement(b *testing.B, f measurement) {
	fmt.Println(f)
	measurements = append(measurements, f)
	dir := os.Getenv("BENCH_OUTPUT")
	if dir == "" {
		return
	}
	table := "| what, and what it is compared with | Cordon | the other | ratio | target |\n|---|---|---|---|---|\n"
	for _, f := range measurements {
		table += f.String() + "\n"
	}
	testkit.Must(b, os.WriteFile(filepath.Join(dir, "performance.md"), []byte(table), 0o644))
	testkit.Must(b, os.WriteFile(filepath.Join(dir, "performance.svg"), []byte(renderPlot(measurements)), 0o644))
}

// trial runs an operation once and returns a sample, in milliseconds unless the measurement has another unit.
type trial func() float64

func newTimedTrial(work func()) trial {
	return func() float64 {
		startTime := time.Now()
		work()
		return time.Since(startTime).Seconds() * 1000
	}
}

func newCommandTrial(env *testkit.Env, program string, args ...string) trial {
	return newTimedTrial(func() { env.Run(env.Command(program, args...)).AssertExitCode(0) })
}

func newCordonTrial(env *testkit.Env, args ...string) trial {
	return newCommandTrial(env, testkit.Binary(), args...)
}

func newShellTrial(env *testkit.Env, script string) trial {
	return newTimedTrial(func() { env.Sh(script) })
}

// withSetup returns a trial that runs script, untimed, before t.
func (t trial) withSetup(env *testkit.Env, script string) trial {
	return func() float64 {
		env.Sh(script)
		return t()
	}
}

// measureMedians interleaves the trials, after one warm-up round, and returns the median of each.
func measureMedians(rounds int, trials ...trial) []float64 {
	samples := make([][]float64, len(trials))
	for range rounds + 1 {
		for i, trial := range trials {
			samples[i] = append(samples[i], trial())
		}
	}
	medians := make([]float64, len(trials))
	for i := range samples {
		medians[i] = slices.Sorted(slices.Values(samples[i][1:]))[rounds/2]
	}
	return medians
}

func compareTrials(b *testing.B, description string, target float64, rounds int, cordonTrial, baselineTrial trial) {
	m := measureMedians(rounds, cordonTrial, baselineTrial)
	recordMeasurement(b, measurement{description, m[0], m[1], "ms", target})
}

func parseNumber(b *testing.B, text string) float64 {
	value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	testkit.Must(b, err)
	return value
}
