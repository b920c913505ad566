package mcp

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/cordon/cordon/internal/report"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox"
	"github.com/cordon/cordon/sandbox/api"
)

// The limits of one response, which becomes part of a model's context.
const (
	maxOutputSize   = 16 << 10
	maxDiffPageSize = 48 << 10
	maxListedRuns   = 50
)

type runStatus struct {
	Run      int        `json:"run"`
	State    api.State  `json:"state"`
	Review   api.Review `json:"review"`
	ExitCode *int       `json:"exit_code,omitempty"`
	Reason   api.Reason `json:"reason,omitempty"`
	Report   string     `json:"report"`
	Output   string     `json:"output" jsonschema:"the last part of the workload's output"`
}

func (s *server) buildStatus(ctx context.Context, result *api.Result) (runStatus, error) {
	output := textutil.NewTailBuffer(maxOutputSize)
	if err := s.client.WriteLogs(ctx, strconv.Itoa(result.ID), output, false); err != nil {
		return runStatus{}, err
	}
	return runStatus{
		Run: result.ID, State: result.State, Review: result.Review, ExitCode: result.ExitCode, Reason: result.Reason,
		Report: report.RenderPlainText(result), Output: textutil.EscapeBlock(string(output.Bytes())),
	}, nil
}

type getRunInput struct {
	Run  string `json:"run,omitempty" jsonschema:"the run's number or name; default: the latest run"`
	Wait uint32 `json:"wait_seconds,omitempty" jsonschema:"the maximum time to wait for the run to end"`
}

func (s *server) getRun(ctx context.Context, input getRunInput) (runStatus, error) {
	result, err := s.client.Get(ctx, input.Run)
	if err != nil {
		return runStatus{}, err
	}
	if input.Wait == 0 || result.State.Ended() {
		return s.buildStatus(ctx, result)
	}
	run := strconv.Itoa(result.ID)
	waitContext, cancel := context.WithTimeout(ctx, time.Duration(input.Wait)*time.Second)
	defer cancel()
	// Following the log blocks until the run ends or the timeout expires. The status tells which happened.
	_ = s.client.WriteLogs(waitContext, run, io.Discard, true)
	return s.getRun(ctx, getRunInput{Run: run})
}

type runList struct {
	Runs  []runListEntry `json:"runs" jsonschema:"newest first"`
	Total int            `json:"total"`
}

type runListEntry struct {
	Run    int        `json:"run"`
	Name   string     `json:"name,omitempty"`
	State  api.State  `json:"state"`
	Review api.Review `json:"review"`
	Task   string     `json:"task"`
}

func (s *server) listRuns(ctx context.Context, _ struct{}) (runList, error) {
	summaries, err := s.client.ListSummaries(ctx)
	return newRunList(summaries), err
}

// newRunList converts the last maxListedRuns of summaries, which are sorted oldest first.
func newRunList(summaries []api.RunSummary) runList {
	list := runList{Runs: []runListEntry{}, Total: len(summaries)}
	for _, summary := range slices.Backward(summaries[max(0, len(summaries)-maxListedRuns):]) {
		list.Runs = append(list.Runs, runListEntry{
			Run: summary.ID, Name: summary.Name, State: summary.State, Review: summary.Review, Task: summary.Title,
		})
	}
	return list
}

type getDiffInput struct {
	Run    string `json:"run,omitempty" jsonschema:"the run's number or name; default: the latest run"`
	Stat   bool   `json:"stat,omitempty" jsonschema:"only list the changed files with their line counts"`
	Offset uint32 `json:"offset,omitempty" jsonschema:"the next_offset of the previous page"`
}

type diffPage struct {
	Diff       string `json:"diff"`
	NextOffset int    `json:"next_offset,omitempty" jsonschema:"set if there is another page"`
}

func (s *server) getDiff(ctx context.Context, input getDiffInput) (diffPage, error) {
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() {
		writer.CloseWithError(s.client.Diff(ctx, input.Run, writer, sandbox.DiffOptions{Stat: input.Stat}))
	}()
	return readDiffPage(reader, int(input.Offset), maxDiffPageSize)
}

// readDiffPage returns up to pageSize bytes of diff, starting at offset. A page ends at a line break. If one line
// exceeds pageSize, it ends between two characters, because JSON encoding would replace a partial UTF-8 sequence.
func readDiffPage(diff io.Reader, offset, pageSize int) (diffPage, error) {
	if _, err := io.CopyN(io.Discard, diff, int64(offset)); err != nil && !errors.Is(err, io.EOF) {
		return diffPage{}, err
	}
	data, err := io.ReadAll(io.LimitReader(diff, int64(pageSize)+1))
	if err != nil || len(data) <= pageSize {
		return diffPage{Diff: string(data)}, err
	}
	end := bytes.LastIndexByte(data[:pageSize], '\n') + 1
	if end == 0 {
		end = pageSize
		for end > pageSize-utf8.UTFMax && !utf8.RuneStart(data[end]) {
			end--
		}
	}
	return diffPage{Diff: string(data[:end]), NextOffset: offset + end}, nil
}
