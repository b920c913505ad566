package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// event is a line of `go test -json`. See `go doc test2json`.
type event struct {
	Action, Package, Test, Output string
	Elapsed                       float64
}

type counts struct{ passed, failed, skipped int }

func (c counts) String() string {
	return fmt.Sprintf("%d passed, %d failed, %d skipped", c.passed, c.failed, c.skipped)
}

// testState is what is known about one test, or about a package's output outside its tests.
type testState struct {
	// outcome is "pass", "fail" or "skip". It is empty if the test binary exited before the test ended.
	outcome string
	output  []string
}

// report counts tests that have no subtests, so that a test whose subtests were all skipped is not a pass.
// A test with subtests counts only when it is skipped, or fails although none of them did.
type report struct {
	out io.Writer
	// running maps each unfinished package to its tests by name. The name "" is the package itself.
	running     map[string]map[string]*testState
	total       counts
	skipReasons map[string]int
	failures    []string
}

func newReport(out io.Writer) *report {
	return &report{out: out, running: map[string]map[string]*testState{}, skipReasons: map[string]int{}}
}

func (r *report) isSuccess() bool { return r.total.failed == 0 && r.total != counts{} }

// readEvents processes input until EOF. It copies lines that are not events to the output.
func (r *report) readEvents(input io.Reader) error {
	scanner := bufio.NewScanner(input)
	scanner.Buffer(nil, 64<<20)
	for scanner.Scan() {
		var e event
		if err := json.Unmarshal(scanner.Bytes(), &e); err != nil {
			fmt.Fprintln(r.out, scanner.Text())
			continue
		}
		r.handleEvent(e)
	}
	for _, name := range slices.Sorted(maps.Keys(r.running)) {
		r.finishPackage(event{Action: "fail", Package: name})
	}
	if err := scanner.Err(); err != nil {
		return fmt.Errorf("read test events: %w", err)
	}
	return nil
}

func (r *report) handleEvent(e event) {
	if e.Package == "" { // compiler output
		fmt.Fprint(r.out, e.Output)
		return
	}
	if r.running[e.Package] == nil {
		r.running[e.Package] = map[string]*testState{"": {}}
	}
	tests := r.running[e.Package]
	if tests[e.Test] == nil {
		tests[e.Test] = &testState{}
	}
	switch e.Action {
	case "output":
		if !strings.HasPrefix(e.Output, "=== ") {
			tests[e.Test].output = append(tests[e.Test].output, e.Output)
		}
	case "pass", "fail", "skip":
		tests[e.Test].outcome = e.Action
		if e.Test == "" {
			r.finishPackage(e)
		}
	}
}

func (r *report) finishPackage(e event) {
	tests := r.running[e.Package]
	delete(r.running, e.Package)
	packageOutput := strings.Join(tests[""].output, "")
	delete(tests, "")

	hasSubtest, hasFailedSubtest := map[string]bool{}, map[string]bool{}
	for name, test := range tests {
		for index, character := range name {
			if character == '/' {
				hasSubtest[name[:index]] = true
				hasFailedSubtest[name[:index]] = hasFailedSubtest[name[:index]] || test.isFailed()
			}
		}
	}
	var count counts
	for _, name := range slices.Sorted(maps.Keys(tests)) {
		switch test := tests[name]; {
		case test.isFailed():
			fmt.Fprint(r.out, strings.Join(test.output, ""))
			if !hasFailedSubtest[name] {
				count.failed++
				r.failures = append(r.failures, e.Package+" "+name)
			}
		case test.outcome == "skip":
			count.skipped++
			r.skipReasons[test.getSkipReason()]++
		case !hasSubtest[name]:
			count.passed++
		}
	}
	if e.Action == "fail" {
		fmt.Fprint(r.out, packageOutput)
		if count.failed == 0 { // a compile error, or a failure in TestMain
			count.failed++
			r.failures = append(r.failures, e.Package)
		}
	}
	if count != (counts{}) {
		fmt.Fprintf(r.out, "%s (%.1fs): %s\n", e.Package, e.Elapsed, count)
	}
	r.total.passed += count.passed
	r.total.failed += count.failed
	r.total.skipped += count.skipped
}

func (t *testState) isFailed() bool { return t.outcome == "fail" || t.outcome == "" }

var logPrefix = regexp.MustCompile(`^\S+\.go:\d+: `)

// getSkipReason returns the last line that the test logged, without its source position.
func (t *testState) getSkipReason() string {
	for _, line := range slices.Backward(t.output) {
		line = strings.TrimSpace(line)
		if line != "" && !strings.HasPrefix(line, "--- SKIP") {
			return logPrefix.ReplaceAllString(line, "")
		}
	}
	return "no reason given"
}

func (r *report) printSummary() {
	if len(r.skipReasons) > 0 {
		fmt.Fprintln(r.out, "\nSkipped tests, by reason:")
	}
	reasons := slices.SortedFunc(maps.Keys(r.skipReasons), func(a, b string) int {
		return cmp.Or(r.skipReasons[b]-r.skipReasons[a], cmp.Compare(a, b))
	})
	for _, reason := range reasons {
		fmt.Fprintf(r.out, "%6d  %s\n", r.skipReasons[reason], reason)
	}
	if len(r.failures) > 0 {
		fmt.Fprintf(r.out, "\nFailed tests:\n  %s\n", strings.Join(r.failures, "\n  "))
	}
	fmt.Fprintf(r.out, "\n%s\n", r.total)
}
