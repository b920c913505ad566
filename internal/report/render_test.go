package report

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/sandbox/api"
)

// newFilledResult returns a failed run's result with s in every field that a workload or a user controls.
func newFilledResult(s string) *api.Result {
	started := time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC)
	return &api.Result{
		ID: 7, Name: s, State: api.StateFailed, Review: api.ReviewPending, ExitCode: new(1), Cause: s, Fix: s,
		Command: []string{s}, Billing: s, Engine: s, Image: s, Summary: s, Question: s, Notes: []string{s},
		Started: started, Ended: new(started.Add(1234 * time.Millisecond)), Attempts: 1,
		Checks:  []api.Check{{Command: s, ExitCode: 1, Output: s}},
		Changes: []api.Change{{Path: s, OldPath: s, Kind: api.Renamed, Flagged: true, FlagReason: s, Insertions: 2}},
		Commits: []api.Commit{{ID: "0123456789abcdef", Subject: s, Branch: s, Flagged: []string{s}}},
		LeftOut: []api.LeftOut{{Path: s, Why: s, Fix: s}},
		Denied:  []api.Denial{{Kind: s, Target: s, Count: 2, Rule: s, Fix: s}},
	}
}

// stripMarkdownCode returns markdown without its code spans and fenced blocks. As in
// CommonMark, a sequence of backticks is closed by the next one of the same length.
func stripMarkdownCode(markdown string) string {
	var out strings.Builder
	var openFence string
	for _, token := range regexp.MustCompile("`+|[^`]+").FindAllString(markdown, -1) {
		switch {
		case token == openFence:
			openFence = ""
			out.WriteString(" ")
		case openFence != "":
		case token[0] == '`':
			openFence = token
		default:
			out.WriteString(token)
		}
	}
	return out.String() + openFence
}

func TestUntrustedTextStaysTextInEveryFormat(t *testing.T) {
	for _, payload := range []string{
		"<script>x</script>", `"><script>`, "[a](//x.test)", "@mention", "https://x.test", "www.x.test",
		"https:/`/x.test", "www``.x.test", "`a` <script> `", "```\n<script>\n```", "a\n::set-output x",
		"\x1b]0;title\a\x1b[2J", "a\rb", "a\u202eb", "\xff\x9b",
	} {
		t.Run(payload, func(t *testing.T) {
			result := newFilledResult(payload)
			diff := Excerpt{Text: "diff --git " + payload + "\n@@ " + payload + "\n+" + payload + "\n"}
			var timeline Timeline
			timeline.Add(api.Event{Kind: payload, Target: payload, Decision: payload, Why: payload, Rule: payload})
			activeMarkdown := []string{"<script", "[a]", "@mention", "://", "www.", "`"}
			for _, tc := range []struct {
				format, output string
				forbidden      []string
			}{
				{"Markdown", stripMarkdownCode(RenderMarkdown(result, diff)), activeMarkdown},
				{"capped Markdown", stripMarkdownCode(RenderCappedMarkdown(result, diff, MinCappedBytes)), activeMarkdown},
				{"raw Markdown", RenderMarkdown(result, diff), nil},
				{"HTML", RenderHTML(result, diff, &timeline), []string{"<script"}},
				{"plain text", RenderPlainText(result), []string{"\n::"}},
				{"summary", strings.Join(RenderSummary(result, payload), " "), []string{"\n"}},
			} {
				for _, forbidden := range append(tc.forbidden, "\x1b", "\a", "\r", "\u202e", "\xff") {
					if strings.Contains(tc.output, forbidden) {
						t.Errorf("%s contains %q:\n%q", tc.format, forbidden, tc.output)
					}
				}
			}
		})
	}
}

func TestMarkdownInlineText(t *testing.T) {
	for input, expected := range map[string]string{
		"plain words":       "plain words",
		"run `a b` now":     "run `a b` now",
		"see a_b and #1 ok": "see `a_b` and `#1` ok",
		"`a`*b*":            "`a` `*b*` ",
		"unpaired ` tick":   "unpaired  tick",
	} {
		if actual := (markdownFormatter{}).inline(input); actual != expected {
			t.Errorf("inline(%q) = %q, expected %q", input, actual, expected)
		}
	}
}

func TestSummaryLines(t *testing.T) {
	succeeded := &api.Result{ID: 1, State: api.StateDone, Reason: api.ReasonOK, Review: api.ReviewNone}
	denied := *succeeded
	denied.Denied = slices.Repeat([]api.Denial{{Target: "a"}}, maxSummaryItems+2)
	for name, tc := range map[string]struct {
		result   *api.Result
		expected string
	}{
		"no changes":   {succeeded, "run 1 succeeded\nno changes"},
		"many denials": {&denied, "run 1 succeeded\nno changes\ndenied: a.\ndenied: a.\ndenied: a.\ndenied: 2 more"},
		"paused": {
			&api.Result{ID: 2, State: api.StatePaused}, "run 2 is paused\nnext: cordon resume 2  |  cordon stop 2",
		},
		"failed with changes": {newFilledResult("x"), `run 7 (x) failed after 1.2s: x. x
1 file changed (+2 -0), 1 commit; pending your review
flagged: x (x)
denied: x. x
left out: x (` + "`cordon show 7`" + ` says why)
next: cordon diff 7  |  cordon merge 7  |  cordon discard 7
report: result.md`},
	} {
		if actual := strings.Join(RenderSummary(tc.result, "result.md"), "\n"); actual != tc.expected {
			t.Errorf("%s: summary = %q, expected %q", name, actual, tc.expected)
		}
	}
}

func TestCappedReportFitsAndKeepsTotalsAndFlaggedFiles(t *testing.T) {
	result := newFilledResult("x")
	result.Cause = strings.Repeat("cause ", 1000)
	result.Summary = strings.Repeat("é```\n", 2000)
	result.Checks[0].Output = result.Summary
	result.Changes = append(slices.Repeat([]api.Change{{Path: "ordinary"}}, 499), result.Changes...)
	diff := Excerpt{Text: strings.Repeat("+line\n", 5000)}
	for _, maxBytes := range []int{MinCappedBytes, 10_000, 65_000} {
		report := RenderCappedMarkdown(result, diff, maxBytes)
		if len(report) > maxBytes || strings.Contains(stripMarkdownCode(report), "`") {
			t.Errorf("the report for %d bytes has %d bytes or an unclosed code block", maxBytes, len(report))
		}
		for _, expected := range []string{"Cause: cause", "500 files changed", "FLAGGED `x`"} {
			if !strings.Contains(report, expected) {
				t.Errorf("the report for %d bytes does not contain %q", maxBytes, expected)
			}
		}
	}
}

func TestTimelineMergesRepeatsAndReservesSpaceForDenials(t *testing.T) {
	var timeline Timeline
	for i := range maxTimelineEntries + 5 {
		timeline.Add(api.Event{Decision: api.Allowed, Target: []string{"a", "b"}[i%2] + "-allowed"})
	}
	for range 3 {
		timeline.Add(api.Event{Decision: api.Denied, Target: "late"})
	}
	last := timeline.entries[len(timeline.entries)-1]
	if len(timeline.entries) != maxTimelineEntries+1 || last.Target != "late" || last.count != 3 {
		t.Errorf("timeline has %d entries and ends in %+v, expected 3 merged denials", len(timeline.entries), last)
	}
}

func TestReadExcerpt(t *testing.T) {
	const binaryPatch = "diff --git a b\nGIT binary patch\nliteral 1\nxyz\n\ndiff --git c d\n+e\n"
	for _, tc := range []struct {
		patch    string
		limit    int
		expected Excerpt
	}{
		{"a\nb", 3, Excerpt{Text: "a\nb"}},
		{"a\nbcd\n", 5, Excerpt{Text: "a\n", Truncated: true}},
		{binaryPatch, 100, Excerpt{Text: "diff --git a b\nBinary files differ\ndiff --git c d\n+e\n"}},
	} {
		path := filepath.Join(t.TempDir(), "patch")
		if missing, err := ReadExcerpt(path, tc.limit); err != nil || missing != (Excerpt{}) {
			t.Errorf("a missing patch gave %+v, %v, expected an empty excerpt", missing, err)
		}
		if err := os.WriteFile(path, []byte(tc.patch), 0o600); err != nil {
			t.Fatal(err)
		}
		if actual, err := ReadExcerpt(path, tc.limit); err != nil || actual != tc.expected {
			t.Errorf("excerpt of %q = %+v, %v, expected %+v", tc.patch, actual, err, tc.expected)
		}
	}
}

func TestLineWriterRendersTheSameAtEverySplit(t *testing.T) {
	for _, tc := range []struct {
		render          Renderer
		input, expected string
	}{
		{RenderLogLine, "\x1b[31mred\x1b[m\r\n10%\r100%\n\x1b]0;title\aé\x00", "red\n100%\né\\x00\n"},
		{RenderDiffLine, "+a\x1b[2J\r\n b\rc\n", "\x1b[32m+a\\x1b[2J\x1b[m\n b\\rc\n"},
	} {
		for split := range len(tc.input) {
			var out strings.Builder
			writer := NewLineWriter(&out, tc.render, true)
			_, _ = writer.Write([]byte(tc.input[:split]))
			_, _ = writer.Write([]byte(tc.input[split:]))
			if err := writer.Close(); err != nil || out.String() != tc.expected {
				t.Fatalf("%q split at %d gave %q, %v, expected %q", tc.input, split, out.String(), err, tc.expected)
			}
		}
	}
}

func TestRunCounts(t *testing.T) {
	runs := []api.RunSummary{
		{State: api.StateDone, Review: api.ReviewMerged}, {State: api.StateFailed, Review: api.ReviewPending},
		{State: api.StateQueued}, {State: api.StateRunning}, {State: api.StateNeedsInput},
	}
	for runCount, expected := range map[int]string{1: "idle", 5: "1 needs input, 2 running, 1 pending"} {
		if actual := CountRuns(runs[:runCount]).String(); actual != expected {
			t.Errorf("counts of %d runs = %q, expected %q", runCount, actual, expected)
		}
	}
}
