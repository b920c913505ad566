package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/sandbox/api"
)

// currentFormat is the version of a stored record. migrate.go reads the earlier ones.
const currentFormat = 2

// ErrDamaged matches the error for a record that is not valid JSON.
var ErrDamaged = errors.New("the record is damaged")

// Record is all that is stored about one run.
type Record struct {
	Format  int         `json:"format"`
	Result  api.Result  `json:"result"`
	Request api.Request `json:"request"`
	// Subdir is where the workload starts, relative to the work tree's root.
	Subdir string `json:"subfolder,omitempty"`
	// Changes is nil until the first collection, and again once gc has freed it.
	Changes *changeset.Changes `json:"changes,omitempty"`
	// MergedPaths are the paths of Changes that have reached the checkout. "." stands for all.
	MergedPaths []string `json:"landed,omitempty"`
	// MergedTo is the branch that received the changes in place of the checkout.
	MergedTo string `json:"merged_to,omitempty"`
	// Sandboxes lists the run's sandboxes, oldest first.
	Sandboxes []*Sandbox `json:"sandboxes,omitempty"`
	// Finalized is true once the run has ended, its sandboxes are removed and its result files are written.
	Finalized bool `json:"settled"`
}

// Load reads the current record of run id, without waiting for its lock.
func (s *Store) Load(id int) (*Record, error) {
	recordPath := s.Path(id, recordFile)
	data, err := os.ReadFile(recordPath)
	if err != nil {
		return nil, err
	}
	var stored storedRecord
	err = json.Unmarshal(data, &stored)
	if stored.Format > currentFormat {
		return nil, api.NewMissingDependencyError(fmt.Sprintf("run %d was stored by a newer Cordon", id), "Upgrade Cordon.")
	}
	if err != nil {
		return nil, &api.Error{
			Reason: api.ReasonSandboxFailed,
			Cause:  fmt.Sprintf("the record of run %d is damaged: %s: %v", id, recordPath, err),
			Fix: fmt.Sprintf("Its patch, if it had one, is %s. `cordon discard %d --yes` deletes the run.",
				s.Path(id, PatchFile), id),
			Err: ErrDamaged,
		}
	}
	record := stored.migrate()
	record.Request.MarkStored()
	s.rebasePaths(record)
	return record, nil
}

// LoadWithChanges returns the records of those runs in ids that still exist and have a changeset.
func (s *Store) LoadWithChanges(ids []int) ([]*Record, error) {
	var records []*Record
	for _, id := range ids {
		record, err := s.Load(id)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if err == nil && record.Changes != nil {
			records = append(records, record)
		}
	}
	return records, nil
}

// HasChanges reports whether the record has a changeset that is not empty.
func (r *Record) HasChanges() bool { return r.Changes != nil && !r.Changes.IsEmpty() }

// IsMergedIntoCheckout is false for a run that was merged only with --branch, which leaves the checkout unchanged.
func (r *Record) IsMergedIntoCheckout() bool {
	return r.Result.Review == api.ReviewMerged && (r.MergedTo == "" || slices.Contains(r.MergedPaths, "."))
}

// ListLineage returns the IDs of the run's ancestors and then its own.
func (r *Record) ListLineage() []int { return append(slices.Clone(r.Result.From), r.Result.ID) }

// GetReusableRequest returns the run's request without the options that were given for that one run.
func (r *Record) GetReusableRequest() api.Request {
	request := r.Request
	request.Apply = false
	request.Trust = false
	request.Terminal = false
	return request
}

// SetOutcome ends result with outcome, which is nil for success.
func SetOutcome(result *api.Result, outcome error) {
	explained := api.Explain(outcome)
	result.Reason = explained.Reason
	result.Cause = explained.Cause
	result.Fix = explained.Fix
	result.Question = ""
	result.ExitCode = new(api.ExitCode(outcome))
	if result.Ended == nil {
		result.Ended = new(time.Now().UTC())
	}
	switch explained.Reason {
	case api.ReasonOK:
		result.State = api.StateDone
	case api.ReasonBlocked:
		result.State = api.StateBlocked
	case api.ReasonInterrupted:
		result.State = api.StateInterrupted
	default:
		result.State = api.StateFailed
	}
}

// FillLists makes the lists that the result's schema requires encode as [] and not as null.
func FillLists(result *api.Result) {
	fillList(&result.Command)
	fillList(&result.Changes)
	fillList(&result.Commits)
	fillList(&result.Denied)
}

func fillList[Item any](list *[]Item) {
	if *list == nil {
		*list = []Item{}
	}
}
