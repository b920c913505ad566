package main

import (
	"encoding/json"
	"strings"
	"testing"
)

// encodeEvents converts lines of the form "action|test|output" to the JSON events of one package.
func encodeEvents(t *testing.T, lines []string) string {
	var encoded strings.Builder
	for _, line := range lines {
		fields := strings.Split(line+"||", "|")
		e := event{Package: "pkg", Action: fields[0], Test: fields[1], Output: fields[2] + "\n"}
		if err := json.NewEncoder(&encoded).Encode(e); err != nil {
			t.Fatal(err)
		}
	}
	return encoded.String()
}

func TestReport(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name      string
		events    []string
		total     string
		substring string
		isSuccess bool
	}{
		{"pass", []string{"pass|A", "pass"}, "1 passed, 0 failed, 0 skipped", "pkg (", true},
		{"no tests", []string{"pass"}, "0 passed, 0 failed, 0 skipped", "", false},
		{
			"parent of skipped subtests",
			[]string{
				"output|A/x|  a.go:1: requires root", "output|A/x|--- SKIP: A/x", "skip|A/x",
				"output|A/y/z|  b.go:2: requires root", "skip|A/y/z", "pass|A", "pass",
			},
			"0 passed, 0 failed, 2 skipped", "2  requires root\n", true,
		},
		{
			"failed subtest", []string{"output|A/x|mismatch", "fail|A/x", "pass|A/y", "fail|A", "fail"},
			"1 passed, 1 failed, 0 skipped", "mismatch", false,
		},
		{"failed parent", []string{"pass|A/x", "fail|A", "fail"}, "1 passed, 1 failed, 0 skipped", "pkg A\n", false},
		{"failed TestMain", []string{"output||setup error", "fail"}, "0 passed, 1 failed, 0 skipped", "setup error", false},
		{"unfinished test", []string{"run|A", "output|A|panic", "fail"}, "0 passed, 1 failed, 0 skipped", "panic", false},
		{"truncated input", []string{"pass|A"}, "1 passed, 1 failed, 0 skipped", "", false},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			var output strings.Builder
			r := newReport(&output)
			if err := r.readEvents(strings.NewReader(encodeEvents(t, test.events))); err != nil {
				t.Fatal(err)
			}
			r.printSummary()
			actual := output.String()
			if !strings.HasSuffix(actual, "\n"+test.total+"\n") || !strings.Contains(actual, test.substring) {
				t.Errorf("expected %q and the last line %q in:\n%s", test.substring, test.total, actual)
			}
			if r.isSuccess() != test.isSuccess {
				t.Errorf("isSuccess() = %t, expected %t", r.isSuccess(), test.isSuccess)
			}
		})
	}
}
