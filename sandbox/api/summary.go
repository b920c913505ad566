package api

import "time"

// RunSummary describes a run in a list. Listing summaries reads one file, however many runs there are.
type RunSummary struct {
	ID     int
	Name   string
	State  State
	Review Review
	Reason Reason
	// Finalized is true once the run has ended, its sandboxes are removed and its result files are written.
	Finalized   bool
	Started     time.Time
	Ended       time.Time // zero until then
	ChangeCount int
	CommitCount int
	DenialCount int
	TokenCount  int64
	// Title is the start of the command or the prompt, safe to print.
	Title string
}
