package store

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

// rowSize is fixed so that a run's row is rewritten in place.
const rowSize = 256

// Summarize returns the run's row in the index.
func (r *Record) Summarize() api.RunSummary {
	result := &r.Result
	row := api.RunSummary{
		ID:          result.ID,
		Name:        result.Name,
		State:       result.State,
		Review:      result.Review,
		Reason:      result.Reason,
		Finalized:   r.Finalized,
		Started:     result.Started,
		ChangeCount: len(result.Changes),
		CommitCount: len(result.Commits),
		TokenCount:  result.Usage.InputTokens + result.Usage.OutputTokens,
		Title:       textutil.FormatCommand(result.Command),
	}
	if agent := r.Request.Agent; agent != nil && agent.Prompt != "" && len(result.Command) > 0 {
		prompt := result.Command[len(result.Command)-1] // unlike agent.Prompt, it is redacted
		row.Title = agent.Name + ": " + strings.Join(strings.Fields(textutil.Truncate(prompt, rowSize)), " ")
	}
	if result.Ended != nil {
		row.Ended = *result.Ended
	}
	for _, denial := range result.Denied {
		row.DenialCount += denial.Count
	}
	return row
}

// newUnreadableRow lists a run whose record cannot be read as pending, so that gc keeps what it may need.
func newUnreadableRow(id int) api.RunSummary {
	return api.RunSummary{
		ID: id, State: api.StateFailed, Review: api.ReviewPending, Reason: api.ReasonSandboxFailed,
		Started: time.Now(), Title: "(its record cannot be read)",
	}
}

// encodeRow writes tab-separated fields, cutting the title to fit.
func encodeRow(row api.RunSummary) []byte {
	var duration time.Duration
	if !row.Ended.IsZero() {
		duration = row.Ended.Sub(row.Started)
	}
	line := fmt.Sprintf("%s\t%s\t%s\t%t\t%d\t%d\t%d\t%d\t%d\t%d\t%s\t%s",
		row.State, row.Review, row.Reason, row.Finalized, row.Started.UnixMilli(), duration.Milliseconds(),
		row.ChangeCount, row.CommitCount, row.DenialCount, row.TokenCount,
		row.Name, textutil.EscapeLine(textutil.Truncate(row.Title, rowSize)))
	encoded := bytes.Repeat([]byte{'\t'}, rowSize)
	copy(encoded, strings.ToValidUTF8(line[:min(len(line), rowSize-2)], ""))
	encoded[rowSize-1] = '\n'
	return encoded
}

// decodeRow reports false for the blank row of a deleted run.
func decodeRow(id int, line string) (api.RunSummary, bool) {
	nextField := func() (value string) {
		value, line, _ = strings.Cut(line, "\t")
		return value
	}
	nextNumber := func() int {
		value, _ := strconv.Atoi(nextField())
		return value
	}
	row := api.RunSummary{ID: id}
	row.State = api.State(nextField())
	row.Review = api.Review(nextField())
	row.Reason = api.Reason(nextField())
	row.Finalized = nextField() == "true"
	row.Started = time.UnixMilli(int64(nextNumber()))
	duration := time.Duration(nextNumber()) * time.Millisecond
	if row.State.Ended() {
		row.Ended = row.Started.Add(duration)
	}
	row.ChangeCount = nextNumber()
	row.CommitCount = nextNumber()
	row.DenialCount = nextNumber()
	row.TokenCount = int64(nextNumber())
	row.Name = nextField()
	row.Title = nextField()
	return row, row.Review != ""
}
