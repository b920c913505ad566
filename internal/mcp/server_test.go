package mcp

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/sandbox/api"
)

func TestTaskCannotWeakenTheSettings(t *testing.T) {
	t.Parallel()
	s := &server{applySettings: func(request *api.Request) error {
		request.Timeout = time.Minute
		request.Verify = []string{"lint"}
		return nil
	}}
	for _, test := range []struct {
		input    runTaskInput
		expected string
	}{
		{runTaskInput{Command: "x"}, "1m0s [lint]"},
		{runTaskInput{Command: "x", Timeout: 600, Verify: []string{"test"}}, "1m0s [lint test]"},
		{runTaskInput{Prompt: "x", Agent: "claude", Timeout: 5}, "5s [lint]"},
		{runTaskInput{}, "either a command"},
		{runTaskInput{Command: "x", Prompt: "x"}, "either a command"},
		{runTaskInput{Command: "x", Agent: "claude"}, "either a command"},
		{runTaskInput{Prompt: "x"}, "no agent"},
	} {
		request, err := s.buildRequest(test.input)
		actual := fmt.Sprint(request.Timeout, request.Verify)
		if err != nil {
			actual = err.Error()
		}
		if !strings.Contains(actual, test.expected) {
			t.Errorf("%+v: got %s", test, actual)
		}
	}
}

func TestDiffPagesAreValidUTF8AndCoverTheDiff(t *testing.T) {
	t.Parallel()
	diff := "short\n" + strings.Repeat("a€😀", 20) + "\nlast line\n"
	for pageSize := 4; pageSize < len(diff)+2; pageSize++ {
		var joined string
		for offset := 0; offset > 0 || joined == ""; {
			page, err := readDiffPage(strings.NewReader(diff), offset, pageSize)
			if err != nil || page.Diff == "" || len(page.Diff) > pageSize || strings.ToValidUTF8(page.Diff, "") != page.Diff {
				t.Fatalf("page size %d, offset %d: got %+v, %v", pageSize, offset, page, err)
			}
			joined += page.Diff
			offset = page.NextOffset
		}
		if joined != diff {
			t.Errorf("page size %d: got %q", pageSize, joined)
		}
	}
}

func TestRunListHoldsTheNewestRuns(t *testing.T) {
	t.Parallel()
	summaries := make([]api.RunSummary, maxListedRuns+1)
	summaries[maxListedRuns].ID = 7
	list := newRunList(summaries)
	if list.Total != len(summaries) || len(list.Runs) != maxListedRuns || list.Runs[0].Run != 7 {
		t.Errorf("got %+v", list)
	}
}
