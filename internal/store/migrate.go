package store

import (
	"strings"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/sandbox/api"
)

// storedRecord is a record of any format, as it is decoded.
type storedRecord struct {
	Record
	// Sandbox is the one sandbox that a record of format 1 could name.
	Sandbox *struct {
		Box       engine.SandboxRef `json:"box"`
		Engine    string            `json:"engine"`
		HoldsWork bool              `json:"holds_work"`
	} `json:"sandbox"`
}

// migrate returns the record in the current format.
func (s *storedRecord) migrate() *Record {
	record := &s.Record
	if record.Format == currentFormat {
		return record
	}
	record.Format = currentFormat
	for _, note := range record.Result.Notes {
		if cause, found := strings.CutPrefix(note, "The audit trail is incomplete: "); found {
			record.Result.AuditError = cause
		}
	}
	if s.Sandbox == nil {
		return record
	}
	sandbox := &Sandbox{Ref: s.Sandbox.Box, Engine: s.Sandbox.Engine, Role: RoleTask, State: SandboxCollected}
	if s.Sandbox.HoldsWork {
		sandbox.State = SandboxStarted
		// Format 1 let a run be marked as merged before its changes were collected.
		if record.Result.Review == api.ReviewMerged {
			record.Result.Review, record.MergedPaths = api.ReviewPending, nil
		}
	}
	record.Sandboxes = []*Sandbox{sandbox}
	return record
}
